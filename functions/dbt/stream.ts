// dbt's JSON log lines, which can be blank, cut off, or not JSON at all.
import { stripVTControlCharacters } from "node:util";

export interface DbtEventData {
  exc?: string;
  msg?: string;
  unique_id?: string;
  spec_raw?: string;
  description?: string;
  status?: string;
  keyboard_interrupt?: boolean;
  node_info?: { unique_id?: string; node_status?: string; resource_type?: string };
  run_result?: {
    status?: string;
    message?: string;
    thread?: string;
    execution_time?: number;
    num_failures?: number;
    adapter_response?: Record<string, unknown>;
  };
}

export interface DbtEvent {
  /** dbt's event name, such as NodeFinished; empty for a line that is no event. */
  name: string;
  level: "debug" | "info" | "warn" | "error";
  message: string;
  time?: string;
  invocationId?: string;
  node?: string;
  data: DbtEventData;
}

const textOf = (value: unknown): string | undefined =>
  typeof value === "string" && value ? value : undefined;

function parseJson(line: string): { info?: Record<string, unknown>; data?: DbtEventData } | undefined {
  try {
    return line.startsWith("{") ? JSON.parse(line) : undefined;
  } catch {
    return undefined;
  }
}

/** Undefined for a blank line. */
export function parseLine(line: string): DbtEvent | undefined {
  if (line.trim() === "") return undefined;
  const { info, data } = parseJson(line) ?? {};
  const name = textOf(info?.name);
  if (!info || !name) return { name: "", level: "info", message: stripVTControlCharacters(line), data: {} };
  const { level } = info;
  return {
    name,
    level: level === "info" || level === "warn" || level === "error" ? level : "debug",
    message: stripVTControlCharacters(textOf(info.msg) ?? ""),
    time: textOf(info.ts),
    invocationId: textOf(info.invocation_id),
    node: textOf(data?.node_info?.unique_id) ?? textOf(data?.unique_id),
    data: data ?? {},
  };
}

/** The unique id in a line of `dbt ls --output json`. */
export function listedId(event: DbtEvent): string | undefined {
  return /^\{\s*"unique_id":/.test(event.message) ? JSON.parse(event.message).unique_id : undefined;
}
