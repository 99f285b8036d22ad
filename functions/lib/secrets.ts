import { createReadStream } from "node:fs";
import type { Env } from "./env.ts";

const SECRET_NAME =
  /^DBT_ENV_SECRET|(TOKEN|API_KEY|WEBHOOK_URL|PASSWORD|SECRET|PRIVATE_KEY|SECRET_ACCESS_KEY)$/;
// Masking a short value, such as the password "postgres", would garble ordinary text and give the value away.
const MIN_SECRET_LENGTH = 9;

export type Redact = (text: string) => string;

const unchanged: Redact = (text) => text;

/** Masks each of these secrets, also as it reads inside JSON. */
export function masker(secrets: string[]): Redact {
  const forms = secrets.filter(Boolean).flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)]);
  if (forms.length === 0) return unchanged;
  const longestFirst = [...new Set(forms)].sort((a, b) => b.length - a.length);
  return (text) => longestFirst.reduce((masked, secret) => masked.replaceAll(secret, "*****"), text);
}

/** Masks the value of every secret in the environment. */
export function redactor(env: Env): Redact {
  // A secret that was made with `echo` ends in a line break, and is used without it.
  const values = Object.entries(env).map(([name, value = ""]) =>
    SECRET_NAME.test(name) ? value.trim() : "",
  );
  return masker(values.filter((value) => value.length >= MIN_SECRET_LENGTH));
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
