// A function's variables are fixed when its instance starts, but a mounted secret is fetched on each read.
// Functions get their secrets as files, so that rotating one needs no deploy.
import { readFile } from "node:fs/promises";
import type { Env } from "../lib/env.ts";

/** Lists the variables whose values are mounted, with commas between them. */
export const MOUNTED_SECRETS_VARIABLE = "SUNUP_MOUNTED_SECRETS";

export function mountedSecretPath(variable: string): string {
  return `/sunup-secrets/${variable}/value`;
}

/** The variables with each secret's present value. Call it for every request. */
export async function withMountedSecrets(
  variables: Env,
  read: (path: string, encoding: "utf8") => Promise<string> = readFile,
): Promise<Env> {
  const names = variables[MOUNTED_SECRETS_VARIABLE]?.split(",").filter(Boolean) ?? [];
  const secrets = names.map(async (name) => [name, await read(mountedSecretPath(name), "utf8")]);
  return { ...variables, ...Object.fromEntries(await Promise.all(secrets)) };
}
