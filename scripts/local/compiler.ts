import { setFlagsFromString } from "node:v8";

/** For a process that mostly waits for dbt: optimizing its code would cost more CPU time than it ever saves. */
export function spareTheCompiler(): void {
  setFlagsFromString("--no-opt");
}
