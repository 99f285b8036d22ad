// Turns a form into a command. Only the named fields pass, so nobody can act in another's name.
import type { Reply } from "../commands/command.ts";
import { UsageError } from "../lib/errors.ts";
import { type RequestContext, requestedRun } from "./request-context.ts";

const RUN_FIELDS: Record<string, string[]> = {
  run: [],
  rerun: ["step"],
  release: ["source", "reason"],
  cancel: ["reason"],
};

async function fieldsOf(http: RequestContext, names: string[]): Promise<Record<string, string>> {
  const form = new URLSearchParams(await http.req.text());
  return Object.fromEntries(names.map((name) => [name, form.get(name)?.trim()]).filter(([, value]) => value));
}

function answer(http: RequestContext, { message, blocked }: Reply, location?: string): Response {
  return http.json({ message: http.var.services.redact(message), ok: !blocked, location });
}

export async function actOnRun(http: RequestContext): Promise<Response> {
  const { job, scheduled_at } = (await requestedRun(http)).run;
  const command = http.req.param("command") ?? "";
  const fields = await fieldsOf(http, RUN_FIELDS[command] ?? []);
  return answer(http, await http.var.send({ command, job, scheduled_at, ...fields }));
}

export async function actOnDrift(http: RequestContext): Promise<Response> {
  const fields = await fieldsOf(http, ["action", "model", "diff"]);
  if (fields.model && !fields.diff) throw new UsageError("The form does not say which diff was shown.");
  return answer(http, await http.var.send({ command: "drift", ...fields }));
}

/** Words as they are typed at a prompt. Quotes group them, and nothing is expanded. */
export function splitWords(line: string): string[] {
  if (/[“”‘’]/.test(line.replace(/"[^"]*"|'[^']*'/g, "")))
    throw new UsageError("The command has curly quotes. Use straight ones.");
  const pieces = line.replace(/\\\r?\n/g, " ").match(/(?:"(?:\\.|[^"\\])*"|'[^']*'|[^\s"'])+|["']/gs) ?? [];
  return pieces.map((piece) => {
    if (piece === '"' || piece === "'")
      throw new UsageError(`The command has a ${piece} that is never closed.`);
    return piece.replace(
      /"((?:\\.|[^"\\])*)"|'([^']*)'/gs,
      (_, double?: string, single = "") => double?.replace(/\\(["\\])/g, "$1") ?? single,
    );
  });
}

export async function startManualRun(http: RequestContext): Promise<Response> {
  const { args = "", ...rest } = await fieldsOf(http, ["args", "override", "downstream"]);
  const reply = await http.var.send({ command: "dbt", args: splitWords(args), ...rest });
  return answer(http, reply, !reply.blocked && reply.data?.id ? `/dbt/${reply.data.id}` : undefined);
}
