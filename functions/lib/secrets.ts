import { createReadStream } from "node:fs";
import type { Env } from "./env.ts";

const SECRET_NAME =
  /^DBT_ENV_SECRET|(TOKEN|API_KEY|WEBHOOK_URL|PASSWORD|SECRET|PRIVATE_KEY|SECRET_ACCESS_KEY)$/;
// Masking a short value, such as the password "postgres", would garble ordinary text and give the value away.
const MIN_SECRET_LENGTH = 9;

export type Redact = (text: string) => string;

const unchanged: Redact = (text) => text;

/** Masks the value of every secret in the environment, also as it reads inside JSON. */
export function redactor(env: Env): Redact {
  const secrets = Object.entries(env).flatMap(([name, stored = ""]) => {
    // A secret that was made with `echo` ends in a line break, and is used without it.
    const value = stored.trim();
    return SECRET_NAME.test(name) && value.length >= MIN_SECRET_LENGTH
      ? [value, JSON.stringify(value).slice(1, -1)]
      : [];
  });
  if (secrets.length === 0) return unchanged;
  const longestFirst = [...new Set(secrets)].sort((a, b) => b.length - a.length);
  return (text) => longestFirst.reduce((masked, secret) => masked.replaceAll(secret, "*****"), text);
}

/** No secret is longer: it is Secret Manager's limit. */
const OVERLAP_LENGTH = 64 * 1024;

/** Reads in pieces, since a manifest can be hundreds of megabytes. */
export async function holdsSecret(path: string, redact: Redact): Promise<boolean> {
  if (redact === unchanged) return false;
  let text = "";
  for await (const piece of createReadStream(path, { encoding: "utf8", highWaterMark: 4 * OVERLAP_LENGTH })) {
    text = text.slice(-OVERLAP_LENGTH) + piece;
    if (redact(text) !== text) return true;
  }
  return false;
}
