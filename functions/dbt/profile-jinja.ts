// The part of a profile's Jinja whose result is certain without Python. Anything else is a problem, never a guess.
import {
  type JinjaInputs,
  NotRenderedError,
  readExpression,
  TypedText,
} from "./environment/jinja-expression.ts";

export type { JinjaInputs };

/** A problem never quotes the template or a value, since either can be a secret. */
export type Rendered = { value: unknown } | { problem: string };

const TAG = /(\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\})/s;
/** dbt renders with a stand-in for each secret, and puts the value in afterwards. */
const SECRET = /^([^$]*)\$\$\$DBT_SECRET_START\$\$\$(DBT_ENV_SECRET\w*)\$\$\$DBT_SECRET_END\$\$\$([^$]*)$/;

/** What the template prints, piece by piece. */
function outputOf(template: string, inputs: JinjaInputs): unknown[] {
  const output: unknown[] = [];
  const branches: { isOn: boolean; isDecided: boolean }[] = [];
  const parts = template.split(TAG);
  const isOn = (): boolean => branches.every((branch) => branch.isOn);
  for (const [index, part] of parts.entries()) {
    if (index % 2 === 0) {
      if (/\{[{%#]/.test(part)) throw new NotRenderedError();
      const start = /-..$/.test(parts[index - 1] ?? "") ? part.trimStart() : part;
      const text = /^..-/.test(parts[index + 1] ?? "") ? start.trimEnd() : start;
      if (text && isOn()) output.push(text);
      continue;
    }
    const code = part.slice(2, -2).replace(/^-|-$/g, "");
    if (part.startsWith("{{") && isOn()) {
      const value = readExpression(code, inputs)();
      // Jinja turns a constant into text as it compiles, and what it counts as constant is not certain.
      if (typeof value !== "string" && !(value instanceof TypedText) && !/var\s*\(/.test(code))
        throw new NotRenderedError();
      output.push(value);
    }
    if (!part.startsWith("{%")) continue;
    const [, word, condition = ""] = /^\s*(?:(if|elif)\b(.+)|else\s*|endif\s*)$/s.exec(code) ?? [];
    const last = word === "if" ? { isOn: false, isDecided: !isOn() } : branches.pop();
    if (!last || (!word && !/^\s*(else|endif)\s*$/.test(code))) throw new NotRenderedError();
    if (code.trim() === "endif") continue;
    const isTaken = !last.isDecided && (!word || readExpression(`not (${condition})`, inputs)() === false);
    branches.push({ isOn: isTaken, isDecided: last.isDecided || isTaken });
  }
  if (branches.length > 0) throw new NotRenderedError();
  return output;
}

function textOf(piece: unknown): string {
  if (piece instanceof TypedText) return piece.text;
  if (typeof piece === "boolean") return piece ? "True" : "False";
  return String(piece);
}

function withSecret(value: unknown, { env }: JinjaInputs): unknown {
  if (!/DBT_(ENV_)?SECRET/i.test(JSON.stringify(value))) return value;
  const [, before, name = "", after] = SECRET.exec(String(value)) ?? [];
  if (typeof value !== "string" || env[name] === undefined) throw new NotRenderedError();
  return `${before}${env[name]}${after}`;
}

export function renderJinja(template: string, inputs: JinjaInputs): Rendered {
  try {
    const output = outputOf(template.replace(/\r\n?/g, "\n").replace(/\n$/, ""), inputs);
    // Only an expression that is the whole value keeps its type.
    const whole = output.length === 1 ? output[0] : output.map(textOf).join("");
    return { value: withSecret(whole instanceof TypedText ? whole.convert() : whole, inputs) };
  } catch (error) {
    if (error instanceof NotRenderedError) return { problem: error.message };
    throw error;
  }
}
