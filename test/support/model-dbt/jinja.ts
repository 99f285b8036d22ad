// Jinja through nunjucks, which reads the same syntax as far as these projects use it.
import nunjucks from "nunjucks";

/** What dbt reports with a "Compilation Error" header. */
export class CompilationError extends Error {}

export interface MacroSource {
  name: string;
  macro_sql: string;
}

const environment = new nunjucks.Environment(null, { autoescape: false });
const templates = new Map<string, nunjucks.Template>();

export function macrosCalledBy<Macro extends MacroSource>(code: string, macros: Macro[]): Macro[] {
  const tags = code.replace(/\{%-?\s*macro\s+\w+/, "{%").match(/\{\{.*?\}\}|\{%.*?%\}/gs) ?? [];
  const called = new Set(tags.join(" ").match(/\w+(?=\s*\()/g));
  return macros.filter(({ name }) => called.has(name));
}

export function render(code: string, context: object, macros: MacroSource[] = []): string {
  if (!/\{[{%#]/.test(code)) return code;
  const reached = new Set(macrosCalledBy(code, macros));
  for (const macro of reached)
    for (const other of macrosCalledBy(macro.macro_sql, macros)) reached.add(other);
  const source = [...[...reached].map(({ macro_sql }) => macro_sql), code]
    .join("")
    .replace(/(\{%-?)\s*do\s/g, "$1 set _ = ");
  try {
    const template = templates.get(source) ?? new nunjucks.Template(source, environment, undefined, true);
    templates.set(source, template);
    return template.render({ True: true, False: false, None: null, ...context });
  } catch (error) {
    throw new CompilationError((error as Error).message.replace(/^\(unknown path\).*\n\s*(Error: )?/, ""));
  }
}

/** var(), env_var() and the rest that every file of a project can use. */
export function baseContext(vars: Record<string, unknown>, env: Record<string, string | undefined>): object {
  const fail = (message: string): never => {
    throw new Error(message);
  };
  const lookUp =
    (values: Record<string, unknown>, missing: string) =>
    (name: string, ...fallback: unknown[]): unknown =>
      values[name] ?? (fallback.length > 0 ? fallback[0] : fail(missing.replace("NAME", name)));
  return {
    var: lookUp(vars, "Required var 'NAME' not found in config"),
    env_var: lookUp(env, "Env var required but not provided: 'NAME'"),
    exceptions: { raise_compiler_error: fail },
    log: () => "",
    // Enough for a macro whose whole body is one return() of text.
    return: (value: unknown) => value,
  };
}
