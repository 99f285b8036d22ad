// The part of dbt's Jinja that profiles use.
import nunjucks from "nunjucks";
import { parse } from "yaml";

export interface JinjaInputs {
  env: Record<string, string | undefined>;
  vars?: Record<string, unknown>;
}

/** A problem never quotes the template or a value, since either can be a secret. */
export type Rendered = { value: unknown } | { problem: string };

const CONVERSIONS: Record<string, (text: string) => unknown> = {
  as_text: (text) => text,
  as_number: (text) => (text.trim() === "" || Number.isNaN(Number(text)) ? undefined : Number(text)),
  as_bool: (text) => (/^(true|false)$/i.test(text) ? /^true$/i.test(text) : undefined),
  as_native: (text) => {
    try {
      return parse(text, { logLevel: "error" }) ?? text;
    } catch {
      return text;
    }
  },
};

export function renderJinja(template: string, { env, vars = {} }: JinjaInputs): Rendered {
  if (!/\{[{%#]/.test(template)) return { value: template };
  let problem = "uses Jinja that sunup cannot render";
  let convert = (text: string): unknown => text;

  const lookUpIn =
    (values: Record<string, unknown>, noun: string) =>
    (name: string, fallback?: unknown): unknown => {
      const given = Object.hasOwn(values, name) ? values[name] : undefined;
      const value = given ?? (isKeywordArguments(fallback) ? fallback.default : fallback);
      if (value !== undefined && value !== null) return value;
      problem = `needs the ${noun} ${name}, which is not set`;
      throw new Error(problem);
    };

  const jinja = new nunjucks.Environment([], { autoescape: false, throwOnUndefined: true });
  for (const [filter, conversion] of Object.entries(CONVERSIONS)) {
    jinja.addFilter(filter, (value: unknown) => {
      // As in dbt, these filters give a type only to an expression that is the whole value.
      if (/^\{\{(?:(?!\}\}).)*\}\}\n?$/s.test(template)) convert = conversion;
      return typeof value === "object" ? JSON.stringify(value) : value;
    });
  }
  jinja.addFilter("tojson", (value: unknown) => JSON.stringify(value));

  try {
    const text = jinja.renderString(template.replace(/\n$/, ""), {
      env_var: lookUpIn(env, "environment variable"),
      var: lookUpIn(vars, "var"),
      fromjson: JSON.parse,
      True: true,
      False: false,
      None: null,
    });
    const value = convert(text);
    return value === undefined ? { problem: "is not of the type that its filter asks for" } : { value };
  } catch {
    return { problem };
  }
}

function isKeywordArguments(value: unknown): value is { default?: unknown } {
  return typeof value === "object" && value !== null && "__keywords" in value;
}
