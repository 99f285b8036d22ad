// Jinja expressions over text, whole numbers and booleans, with Python's meaning. It refuses all others.
export interface JinjaInputs {
  env: Record<string, string | undefined>;
  vars?: Record<string, unknown>;
}

export const NEEDS_DBT = "uses Jinja that sunup cannot render";

export class NotRenderedError extends Error {
  constructor(problem = NEEDS_DBT) {
    super(problem);
  }
}

type Scalar = string | number | boolean;
/** Reading and evaluating are apart, since a branch that is not taken may name a variable that is not set. */
type JinjaExpression = () => Scalar | TypedText;

const WHOLE_NUMBER = /^(0|-?[1-9]\d{0,14})$/;
const TOKEN = /'[^'\\]*'|"[^"\\]*"|\w+|[=!]=|\S/g;
const CONSTANTS: Record<string, boolean> = { True: true, true: true, False: false, false: false };

function refuse(): never {
  throw new NotRenderedError();
}

/** What as_text, as_number, as_bool and as_native give. */
export class TypedText {
  readonly text: string;
  readonly filter: string;

  constructor(text: string, filter: string) {
    this.text = text;
    this.filter = filter;
  }

  /** dbt reads it as a Python literal. */
  convert(): unknown {
    const { text, filter } = this;
    if (filter === "as_text") return text;
    if (filter !== "as_bool" && WHOLE_NUMBER.test(text)) return Number(text);
    if (filter !== "as_number" && /^(True|False)$/.test(text)) return text === "True";
    if (filter !== "as_native" || /\\/.test(text)) return refuse();
    if (/^(?!None$)[a-z][\w-]*$/i.test(text)) return text;
    // JSON of texts and small whole numbers is the same in Python.
    if (!/^[[{](?:[\d\s,:[\]{}]|"[^"]*")*$/.test(text) || /\d{16}/.test(text.replace(/"[^"]*"/g, "")))
      refuse();
    try {
      return JSON.parse(text);
    } catch {
      return refuse();
    }
  }
}

function scalar(value: unknown): Scalar {
  const isScalar = typeof value === "string" || typeof value === "boolean" || Number.isSafeInteger(value);
  return isScalar ? (value as Scalar) : refuse();
}

const asText = (value: Scalar): string =>
  typeof value === "boolean" ? (value ? "True" : "False") : String(value);
const onlyText = (value: unknown): string => (typeof value === "string" ? value : refuse());
/** Python and JavaScript differ on the case of some letters, and on what is white space. */
const ascii = (text: string): string => (/^[ -~\t\n]*$/.test(text) ? text : refuse());

function changeText(name: string, text: string, args: Scalar[]): string {
  if (name === "replace" && args.length === 2 && args[0] !== "")
    return text.split(onlyText(args[0])).join(onlyText(args[1]));
  if (args.length > 0) refuse();
  if (name === "lower") return ascii(text).toLowerCase();
  if (name === "upper") return ascii(text).toUpperCase();
  return name === "strip" ? ascii(text).trim() : refuse();
}

function applyFilter(name: string, value: Scalar, args: Scalar[]): Scalar | TypedText {
  const text = asText(value);
  if (["lower", "upper", "replace", "trim"].includes(name))
    return changeText(name === "trim" ? "strip" : name, text, args);
  if (args.length > 0) refuse();
  if (name === "string") return text;
  if (name === "int" && WHOLE_NUMBER.test(text)) return Number(text);
  return /^as_(text|number|bool|native)$/.test(name) ? new TypedText(text, name) : refuse();
}

function lookUp(kind: string, [key, fallback, ...more]: Scalar[], { env, vars = {} }: JinjaInputs): Scalar {
  const name = more.length > 0 ? refuse() : onlyText(key);
  const given = kind === "var" ? (Object.hasOwn(vars, name) ? vars[name] : undefined) : env[name];
  if (given === undefined && fallback === undefined) {
    const noun = kind === "var" ? "var" : "environment variable";
    throw new NotRenderedError(`needs the ${noun} ${name}, which is not set`);
  }
  if (given === undefined) return scalar(fallback);
  if (kind === "env_var" && name.startsWith("DBT_ENV_SECRET"))
    return `$$$DBT_SECRET_START$$$${name}$$$DBT_SECRET_END$$$`;
  // dbt renders a var's own Jinja.
  return kind === "var" && /\{[{%#]|[\r\n]/.test(String(given)) ? refuse() : scalar(given);
}

/** The functions below go from the loosest operator to the tightest, as Jinja's grammar does. */
export function readExpression(code: string, inputs: JinjaInputs): JinjaExpression {
  const tokens: string[] = code.match(TOKEN) ?? [];
  const next = (): string => tokens.shift() ?? refuse();
  const take = (token: string): boolean => tokens[0] === token && next() === token;
  const values = (args: JinjaExpression[]): Scalar[] => args.map((arg) => scalar(arg()));

  function conditional(): JinjaExpression {
    const value = either();
    if (!take("if")) return value;
    const test = either();
    const otherwise = take("else") ? conditional() : refuse();
    return () => (scalar(test()) ? value() : otherwise());
  }

  function either(): JinjaExpression {
    const left = both();
    if (!take("or")) return left;
    const right = either();
    return () => scalar(left()) || right();
  }

  function both(): JinjaExpression {
    const left = comparison();
    if (!take("and")) return left;
    const right = both();
    return () => scalar(left()) && right();
  }

  function comparison(): JinjaExpression {
    if (take("not")) {
      const negated = comparison();
      return () => !scalar(negated());
    }
    const left = joined();
    if (tokens[0] !== "==" && tokens[0] !== "!=") return left;
    const [wantsEqual, right] = [next() === "==", joined()];
    // In Python, True equals 1.
    const comparable = (value: Scalar): Scalar => (typeof value === "boolean" ? Number(value) : value);
    return () => (comparable(scalar(left())) === comparable(scalar(right()))) === wantsEqual;
  }

  function joined(): JinjaExpression {
    const left = filtered();
    if (tokens[0] !== "~" && tokens[0] !== "+") return left;
    const [textOf, right] = [next() === "~" ? asText : onlyText, joined()];
    return () => values([left, right]).map(textOf).join("");
  }

  function argumentList(takesDefault = false): JinjaExpression[] {
    const args: JinjaExpression[] = [];
    if (!take("(")) refuse();
    while (!take(")")) {
      if (args.length > 0 && !take(",")) refuse();
      if (takesDefault && args.length === 1 && take("default") && !take("=")) refuse();
      args.push(conditional());
    }
    return args;
  }

  function filtered(): JinjaExpression {
    let value = primary();
    while (take(".")) {
      const [subject, name, args] = [value, next(), argumentList()];
      value = () => changeText(name, onlyText(subject()), values(args));
    }
    while (take("|")) {
      const [subject, name, args] = [value, next(), tokens[0] === "(" ? argumentList() : []];
      value = () => applyFilter(name, scalar(subject()), values(args));
    }
    return value;
  }

  function primary(): JinjaExpression {
    const token = next();
    if (/^(['"]).*\1$/s.test(token)) return () => token.slice(1, -1);
    if (WHOLE_NUMBER.test(token)) return () => Number(token);
    if (Object.hasOwn(CONSTANTS, token)) return () => scalar(CONSTANTS[token]);
    if (token === "env_var" || token === "var") {
      const args = argumentList(true);
      return () => lookUp(token, values(args), inputs);
    }
    const inner = token === "(" ? conditional() : refuse();
    return take(")") ? inner : refuse();
  }

  const expression = conditional();
  return tokens.length > 0 ? refuse() : expression;
}
