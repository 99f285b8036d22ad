import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { UsageError } from "../lib/errors.ts";
import { suggestion } from "../lib/text.ts";

export interface Problem {
  path: PropertyKey[];
  message: string;
}

const KINDS: Record<string, string> = {
  object: "a map of keys",
  record: "a map of keys",
  array: "a list",
  string: "text",
};

function describeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return "is required.";
  if (issue.code === "invalid_type") return `must be ${KINDS[issue.expected] ?? `a ${issue.expected}`}.`;
  if (issue.code === "invalid_value") {
    return `${JSON.stringify(issue.input)} is not accepted. Accepted: ${issue.values.join(", ")}.`;
  }
  if (issue.code === "unrecognized_keys" && issue.inst instanceof z.ZodObject) {
    const accepted = Object.keys(issue.inst.shape);
    const others = issue.keys.length > 1 ? ` (and so is ${issue.keys.slice(1).join(", ")})` : "";
    return `unknown key${others}.${suggestion(issue.keys[0] ?? "", accepted, 3)} Accepted: ${accepted.join(", ")}.`;
  }
  return undefined;
}

/** Validates input, and words each fault for the person who wrote it. */
export function findProblems<T>(
  schema: z.ZodType<T>,
  input: unknown,
): { value: T } | { problems: Problem[] } {
  const parsed = schema.safeParse(input, { error: describeIssue });
  if (parsed.success) return { value: parsed.data };
  return {
    problems: parsed.error.issues.map((issue) => ({
      path: issue.code === "unrecognized_keys" ? [...issue.path, ...issue.keys.slice(0, 1)] : issue.path,
      message: issue.message,
    })),
  };
}

export function pathText(path: PropertyKey[]): string {
  return toDotPath(path);
}

/** For input with no lines to point at, such as a flag or a message. */
export function parseInput<T>(what: string, schema: z.ZodType<T>, input: unknown): T {
  const parsed = findProblems(schema, input);
  if ("value" in parsed) return parsed.value;
  const lines = parsed.problems.map(({ path, message }) =>
    [what, pathText(path), message].filter(Boolean).join(": "),
  );
  throw new UsageError(lines.join("\n"));
}
