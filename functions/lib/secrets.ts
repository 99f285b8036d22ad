// Which values are secrets, and masking them in text.
import { createReadStream, existsSync, readFileSync } from "node:fs";
import type { Env } from "./env.ts";
import { formsOf, isSecretName, MIN_SECRET_LENGTH, passwordIn, type SecretForm } from "./secret-forms.ts";

export const MASK = "*****";

/** Lists the config's secret variables and files, with commas between them, for code that has no config at hand. */
export const SECRETS_VARIABLE = "SUNUP_SECRETS";

export interface Secret {
  name: string;
  value: string;
}

export interface Redact {
  (text: string): string;
  /** Masks with a label that names the secret, such as `*****[STRIPE_KEY]`. */
  labelled?(text: string): string;
  /** Puts the secrets back into JSON whose strings `labelled` has masked. */
  restoreJson?(json: string): string;
  /** What dbt masks in its own output, however short. */
  maskedByDbt?: Secret[];
}

interface NamedForm extends SecretForm {
  name: string;
  index: number;
}

/** `offset` is where in its form the match starts. */
interface SecretMatch {
  start: number;
  end: number;
  form: NamedForm;
  offset: number;
}

/** So much of a random word is masked alone, since other programs cut long text anywhere. */
const MIN_PIECE_LENGTH = 12;
const ANCHOR_LENGTH = 8;
const LABEL = /\*{5}\[([^\s\]"]+)(?: (\d+):(\d+):(\d+))?\]/g;

function* positionsOf(needle: string, text: string): Generator<number> {
  for (let at = text.indexOf(needle); at >= 0; at = text.indexOf(needle, at + 1)) yield at;
}

function* matchesOf(form: NamedForm, text: string): Generator<SecretMatch> {
  const whole = form.text;
  if (!form.isRandom) {
    for (const start of positionsOf(whole, text)) yield { start, end: start + whole.length, form, offset: 0 };
    return;
  }
  // Every piece that is long enough holds one of these anchors.
  for (let from = 0; from + ANCHOR_LENGTH <= whole.length; from += MIN_PIECE_LENGTH - ANCHOR_LENGTH + 1) {
    for (const at of positionsOf(whole.slice(from, from + ANCHOR_LENGTH), text)) {
      const shift = at - from;
      let [offset, to] = [from, from + ANCHOR_LENGTH];
      while (offset > 0 && text[shift + offset - 1] === whole[offset - 1]) offset--;
      while (to < whole.length && text[shift + to] === whole[to]) to++;
      if (to - offset >= MIN_PIECE_LENGTH) yield { start: shift + offset, end: shift + to, form, offset };
    }
  }
}

function replaceMatches(text: string, forms: NamedForm[], maskOf: (match: SecretMatch) => string): string {
  const matches = forms.flatMap((form) => [...matchesOf(form, text)]);
  let [masked, done] = ["", 0];
  for (const match of matches.sort((a, b) => a.start - b.start || b.end - a.end)) {
    if (match.end <= done) continue;
    const start = Math.max(match.start, done);
    masked +=
      text.slice(done, start) + maskOf({ ...match, start, offset: match.offset + start - match.start });
    done = match.end;
  }
  return masked + text.slice(done);
}

function labelOf({ form, offset, start, end }: SecretMatch): string {
  const isWhole = form.index === 0 && end - start === form.text.length;
  return `${MASK}[${form.name}${isWhole ? "" : ` ${form.index}:${offset}:${offset + end - start}`}]`;
}

export function replaceLabels(text: string, mask: string): string {
  return text.replace(LABEL, mask);
}

function redactOf(secrets: Secret[]): Redact {
  if (secrets.length === 0) return (text) => text;
  let known: NamedForm[] | undefined;
  const forms = (): NamedForm[] =>
    (known ??= secrets.flatMap(({ name, value }) =>
      formsOf(value).map((form, index) => ({ ...form, name, index })),
    ));
  return Object.assign((text: string) => replaceMatches(text, forms(), () => MASK), {
    labelled: (text: string) => replaceMatches(text, forms(), labelOf),
    restoreJson: (json: string) =>
      json.replace(LABEL, (label, name, index = 0, from = 0, to = Infinity) => {
        const form = forms().find((each) => each.name === name && each.index === Number(index));
        return form ? JSON.stringify(form.text.slice(Number(from), Number(to))).slice(1, -1) : label;
      }),
  });
}

/** Masks each of these values, however short. */
export function masker(values: string[]): Redact {
  return redactOf(values.filter(Boolean).map((value) => ({ name: "secret", value })));
}

/** What a config hands over as secret. A place is a variable's name, or a file's absolute path. */
export interface DeclaredSecrets {
  places: string[];
  /** Those that are written out in it. */
  values: Secret[];
}

/** Masks the declared secrets, and every variable whose name or value says that it holds one. */
export function redactor(env: Env, declared: DeclaredSecrets = { places: [], values: [] }): Redact {
  const places = new Set([...declared.places, ...(env[SECRETS_VARIABLE]?.split(",") ?? [])]);
  const variables = Object.entries(env).map(([name, value = ""]) => ({
    name,
    value: places.has(name) || isSecretName(name) ? value : (passwordIn(value) ?? ""),
  }));
  const files = [...places]
    .filter((place) => place.startsWith("/") && existsSync(place))
    .map((name) => ({ name, value: readFileSync(name, "utf8") }));
  const all = [...declared.values, ...variables, ...files];
  // A secret that was made with `echo` ends in a line break, and is used without it.
  const trimmed = all.map(({ name, value }) => ({ name, value: value.trim() }));
  return Object.assign(redactOf(trimmed.filter(({ value }) => value.length >= MIN_SECRET_LENGTH)), {
    maskedByDbt: [...variables, ...declared.values].filter(
      ({ name, value }) => name.startsWith("DBT_ENV_SECRET") && value.trim(),
    ),
  });
}

/** No secret is longer: it is Secret Manager's limit. */
const OVERLAP_LENGTH = 64 * 1024;

/** Reads in pieces, since a manifest can be hundreds of megabytes. */
export async function holdsSecret(path: string, redact: Redact): Promise<boolean> {
  if (!redact.labelled) return false;
  let text = "";
  for await (const piece of createReadStream(path, { encoding: "utf8", highWaterMark: 4 * OVERLAP_LENGTH })) {
    text = text.slice(-OVERLAP_LENGTH) + piece;
    if (redact(text) !== text) return true;
  }
  return false;
}
