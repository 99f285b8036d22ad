import { execFileSync } from "node:child_process";

// The command line and the job run as child processes, so tests need them built from the current source.
export default function build() {
  execFileSync(process.execPath, ["scripts/build.mjs"], { stdio: "inherit" });
}
