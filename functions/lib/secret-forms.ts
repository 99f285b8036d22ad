// The ways in which a secret's value turns up in other programs' output.
import { unescape as fromUrl } from "node:querystring";

/** Masking a shorter value, such as "prod" or "5432", would garble ordinary text and give the value away. */
export const MIN_SECRET_LENGTH = 6;

const SECRET_NAME =
  /^DBT_ENV_SECRET|(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|APIKEY|WEBHOOK_URL|_KEY|_PASS|_PWD|_PAT|_DSN)$/i;

export const isSecretName = (name: string): boolean => SECRET_NAME.test(name);

const hex = (code: number, digits: number): string => code.toString(16).padStart(digits, "0");
const inJson = (text: string): string => JSON.stringify(text).slice(1, -1);
const inPythonJson = (text: string): string =>
  inJson(text).replace(/[\u007f-\uffff]/g, (letter) => `\\u${hex(letter.charCodeAt(0), 4)}`);
const inRepr = (text: string): string => inJson(text).replaceAll('\\"', '"');
const inBytesRepr = (text: string): string =>
  inRepr(text).replace(/[\u0080-\u{10ffff}]/gu, (letter) =>
    [...Buffer.from(letter)].map((byte) => `\\x${hex(byte, 2)}`).join(""),
  );
const inPythonUrl = (text: string): string =>
  encodeURIComponent(text).replace(/[!'()*]/g, (sign) => `%${hex(sign.charCodeAt(0), 2).toUpperCase()}`);

const ENCODINGS: ((text: string) => string)[] = [
  inJson,
  inPythonJson,
  (text) => inJson(inJson(text)),
  (text) => inPythonJson(inPythonJson(text)),
  inRepr,
  (text) => inRepr(text).replaceAll("'", "\\'"),
  inBytesRepr,
  (text) => text.replaceAll("'", "''"),
  (text) => text.replaceAll("'", "'\\''"),
  encodeURI,
  encodeURIComponent,
  inPythonUrl,
  (text) => inPythonUrl(text).replaceAll("%2F", "/"),
  (text) => inPythonUrl(text).replaceAll("%20", "+"),
  (text) => Buffer.from(text).toString("base64").replace(/=+$/, ""),
];

/** Within a longer text, as in Basic authentication, Base64 writes a value in one of three ways. */
function withinBase64(text: string): string[] {
  const bytes = Buffer.from(text);
  return [0, 1, 2].map((shift) =>
    Buffer.concat([Buffer.alloc(shift), bytes])
      .toString("base64")
      .slice(Math.ceil((shift * 4) / 3), Math.floor(((shift + bytes.length) * 4) / 3)),
  );
}

/** The password of an address such as postgres://user:password@host or `host=h password=p`, as written there. */
export function passwordIn(value: string): string | undefined {
  const inAddress = /^[\w+.-]+:\/\/[^\s/:@]*:([^\s/]+)@/.exec(value)?.[1];
  const asSetting = /(?:^|[\s;?&])password\s*=\s*(?:'([^']+)'|"([^"]+)"|([^\s;&]+))/i.exec(value);
  return inAddress ?? asSetting?.slice(1).join("");
}

/** The keys within a JSON key file. Undefined for any other text. */
function keysIn(value: string): string[] | undefined {
  if (!value.startsWith("{")) return undefined;
  const keys: string[] = [];
  try {
    JSON.parse(value, (name, field) => {
      if (typeof field === "string" && isSecretName(`_${name}`)) keys.push(field.trim());
      return field;
    });
    return keys;
  } catch {
    return undefined;
  }
}

export interface SecretForm {
  text: string;
  /** It looks random, so that a piece of it is no ordinary text either. */
  isRandom: boolean;
}

/** The value itself comes first. Each line counts alone, since output is read line by line, and dbt indents it. */
export function formsOf(value: string): SecretForm[] {
  const cores = keysIn(value) ?? [value];
  const parts = [...cores, ...[value, ...cores].flatMap((text) => text.split(/[\r\n]+/)), passwordIn(value)]
    .map((part = "") => part.trim().toWellFormed())
    .filter((part) => part.length >= MIN_SECRET_LENGTH);
  const random = cores
    .flatMap((core) => core.match(/[\w+=-]{16,}/g) ?? [])
    .filter((word) => /\d|[a-z][A-Z]/.test(word));
  const encoded = [...new Set([value.toWellFormed(), ...parts])].flatMap((part) => [
    part,
    ...ENCODINGS.map((encode) => encode(part)),
  ]);
  const decoded = parts.map((part) => fromUrl(part)).filter((part) => part.length >= MIN_SECRET_LENGTH);
  const further = [...decoded, ...decoded.map(inJson), ...parts.flatMap(withinBase64)];
  return [...new Set([...encoded, ...random, ...further])].map((text) => ({
    text,
    isRandom: random.includes(text),
  }));
}
