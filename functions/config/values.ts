// The kinds of value that sunup.yml, scenarios and commands share, accepted as people write them.
import { homedir } from "node:os";
import { DateTime, IANAZone } from "luxon";
import * as z from "zod";

export interface Duration {
  ms: number;
}

const UNITS: [RegExp, number][] = [
  [/^(ms|millis(econds?)?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
  [/^(w|weeks?)$/, 604_800_000],
];

export function parseDuration(text: string): Duration | undefined {
  const compact = text
    .toLowerCase()
    .replace(/(?<=[a-z])[\s,]+|\s+(?=[a-z])/g, "")
    .trim();
  if (compact === "0") return { ms: 0 };
  if (!/^(\d+(\.\d+)?[a-z]+)+$/.test(compact)) return undefined;
  let ms = 0;
  for (const [, amount, unit = ""] of compact.matchAll(/([\d.]+)([a-z]+)/g)) {
    ms += Number(amount) * (UNITS.find(([pattern]) => pattern.test(unit))?.[1] ?? Number.NaN);
  }
  return Number.isFinite(ms) ? { ms: Math.round(ms) } : undefined;
}

/** A string that `parse` turns into a value, or else is refused with the reason that `explain` gives. */
export function parsedText<T>(
  parse: (text: string) => T | undefined,
  explain: (text: string) => string,
): z.ZodType<T, string | number> {
  return z
    .union([z.string(), z.number()], {
      error: ({ input }) => (input === undefined ? undefined : explain(JSON.stringify(input))),
    })
    .transform((value, context) => {
      const text = String(value).trim();
      const parsed = parse(text);
      if (parsed !== undefined) return parsed;
      context.addIssue({ code: "custom", message: explain(text) });
      return z.NEVER;
    });
}

export function matching(pattern: RegExp, expected: string): z.ZodType<string, string | number> {
  return parsedText(
    (value) => (pattern.test(value) ? value : undefined),
    (value) => `"${value}" is not ${expected}.`,
  );
}

export const duration = parsedText(
  parseDuration,
  (text) => `"${text}" is not a duration. Write a number with a unit, such as 30s, 10m, 1h30m or 7d.`,
);

export const positiveDuration = duration.refine(({ ms }) => ms > 0, "must be longer than zero, such as 30s.");

/** Year first, as `YYYY-MM-DD`. Midnight with no offset is how a spreadsheet writes a plain date. */
export const calendarDate = parsedText(
  (text) => {
    const parts =
      /^(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})(?:[T ]00:00(?::00)?)?$/.exec(text) ??
      /^(\d{4})(\d\d)(\d\d)$/.exec(text);
    if (!parts) return undefined;
    return DateTime.utc(Number(parts[1]), Number(parts[2]), Number(parts[3])).toISODate() ?? undefined;
  },
  (text) =>
    /^\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}$/.test(text)
      ? `"${text}" has the year last, which is ambiguous: day and month come in either order. Write YYYY-MM-DD, such as 2026-01-31.`
      : `"${text}" is not a date. Write YYYY-MM-DD, such as 2026-01-31.`,
);

/** An instant, as ISO 8601 in UTC. It must name its offset, or it would mean a different scheduled time on each machine. */
export const instant = parsedText(
  (text) => {
    // BigQuery and git print a space before the offset.
    const iso = text
      .replace(/ ?UTC$/i, "Z")
      .replace(/ (?=[+-])/, "")
      .replace(" ", "T");
    if (!/\dT\d.*(Z|[+-]\d\d(:?\d\d)?)$/i.test(iso)) return undefined;
    return DateTime.fromISO(iso, { zone: "utc" }).toISO() ?? undefined;
  },
  (text) => `"${text}" is not a time with an offset. Write it like 2026-01-31T09:00:00Z.`,
);

/** As `HH:mm`. */
export const timeOfDay = parsedText(
  (text) => {
    const compact = text.replace(/\s+/g, "");
    const times = ["H:mm", "H:mm:ss", "h:mma", "ha"].map((format) =>
      DateTime.fromFormat(compact, format, { zone: "utc", locale: "en-US" }),
    );
    return times.find((time) => time.isValid)?.toFormat("HH:mm");
  },
  (text) => `"${text}" is not a time of day. Write it like 14:00.`,
);

/** Node takes these, but BST is Bangladesh to it, and EST has no summer time. */
const ABBREVIATION_OR_OFFSET = /^(?!UTC|GMT|[CEW]ET)([a-z]{3}$|[+-])/i;

function parseTimeZone(text: string): string | undefined {
  if (ABBREVIATION_OR_OFFSET.test(text) || !IANAZone.isValidZone(text)) return undefined;
  // Node ignores case, but the name also goes to Cloud Scheduler and the warehouse.
  const known = new Intl.DateTimeFormat("en-US", { timeZone: text }).resolvedOptions().timeZone;
  return known.toLowerCase() === text.toLowerCase() ? known : text;
}

export const timeZone = parsedText(
  parseTimeZone,
  (text) => `"${text}" is not a time zone's full name. Write an IANA name, such as UTC or Europe/Berlin.`,
);

/** One of a few words, in any case and with `_` or a space for `-`. */
export function oneOf<const Words extends readonly [string, ...string[]]>(
  words: Words,
): z.ZodType<Words[number], unknown> {
  const normalise = (value: unknown): unknown =>
    typeof value === "string" ? value.trim().toLowerCase().replace(/[_ ]/g, "-") : value;
  return z.preprocess(normalise, z.enum(words));
}

export const WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"] as const;
const WEEKDAY_NAMES = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

export const weekday = parsedText(
  (text) =>
    WEEKDAYS[WEEKDAY_NAMES.findIndex((day) => text.length >= 3 && day.startsWith(text.toLowerCase()))],
  (text) => `"${text}" is not a day of the week. Accepted: ${WEEKDAYS.join(", ")}.`,
);

/** A list, where a single item may stand without brackets. */
export function listOf<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[], unknown> {
  return z
    .preprocess((value) => (value === undefined || Array.isArray(value) ? value : [value]), z.array(item))
    .meta({ singleItemAllowed: true });
}

/** Text, also where YAML read it as a number or a boolean. */
export const scalarText = z.union([z.string(), z.number(), z.boolean()]).transform(String);

export const text = z.string().trim().min(1, "must not be empty.");

/** On the user's machine, where ~/ is their home folder as in a shell. */
export const localPath = text.transform((path) => path.replace(/^~(?=\/)/, homedir));

/** True or false, also as yes, no, on and off, which dbt's own YAML accepts. */
export const flag = z.union([z.boolean(), z.stringbool()], { error: "must be true or false." });

/** A whole number, also in quotes. */
export function wholeNumber(min: number, max: number): z.ZodType<number, string | number> {
  return parsedText(
    (digits) => (/^\d+$/.test(digits) && +digits >= min && +digits <= max ? +digits : undefined),
    (digits) => `"${digits}" is not a whole number from ${min} to ${max}.`,
  );
}

/** Names become store keys, labels and parts of cloud resource names. */
export const name = matching(
  /^[A-Za-z][\w-]{0,62}$/,
  "a name. Use up to 63 letters, digits, _ and -, starting with a letter",
);

export const unquote = (identifier: string): string => identifier.replace(/[`"]/g, "");

/** Stored without quotes; each warehouse adds its own. */
export const tableName = parsedText(
  (table) => (/^[^.\\\n]+(\.[^.\\\n]+){0,2}$/.test(unquote(table)) ? unquote(table) : undefined),
  (table) => `"${table}" is not a table. Write schema.table or database.schema.table.`,
);

export const columnName = parsedText(
  (column) => (/^[^\\\n]+$/.test(unquote(column)) ? unquote(column) : undefined),
  (column) => `"${column}" is not a column name.`,
);

export const httpUrl = z
  .url({ protocol: /^https?$/, error: "must be an address that starts with https:// or http://." })
  .transform((url) => url.replace(/\/+$/, ""));
