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

async function fieldsOf(request: RequestContext, names: string[]): Promise<Record<string, string>> {
  const form = new URLSearchParams(await request.req.text());
  return Object.fromEntries(names.map((name) => [name, form.get(name)?.trim()]).filter(([, value]) => value));
}

function answer(request: RequestContext, { message, blocked }: Reply, location?: string): Response {
  return request.json({ message: request.var.services.redact(message), ok: !blocked, location });
}

export async function actOnRun(request: RequestContext): Promise<Response> {
  const { job, scheduled_at } = (await requestedRun(request)).run;
  const command = request.req.param("command") ?? "";
  const fields = await fieldsOf(request, RUN_FIELDS[command] ?? []);
  return answer(request, await request.var.send({ command, job, scheduled_at, ...fields }));
}

export async function actOnDrift(request: RequestContext): Promise<Response> {
  const fields = await fieldsOf(request, ["action", "model", "diff"]);
  if (fields.model && !fields.diff) throw new UsageError("The form does not say which diff was shown.");
  return answer(request, await request.var.send({ command: "drift", ...fields }));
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

export async function startManualRun(request: RequestContext): Promise<Response> {
  const { args = "", ...rest } = await fieldsOf(request, ["args", "override", "downstream"]);
  const reply = await request.var.send({ command: "dbt", args: splitWords(args), ...rest });
  return answer(request, reply, !reply.blocked && reply.data?.id ? `/dbt/${reply.data.id}` : undefined);
}
