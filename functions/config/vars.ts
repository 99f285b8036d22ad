import { DateTime } from "luxon";
import * as z from "zod";

const PLACEHOLDER = /\{\{\s*(run_date|scheduled_at)\s*(?:([+-])\s*(\d{1,5})\s*(d|days?|w|weeks?)\s*)?\}\}/g;
// Jinja with a call in it, such as {{ ref('x') }}, is meant for dbt and passes through.
const MISTYPED_PLACEHOLDER = /\{\{[^(){}]*\}\}/;

export interface RunTime {
  run_date: string;
  scheduled_at: string;
}

export function fillPlaceholders(template: string, time: RunTime): string {
  return template.replace(PLACEHOLDER, (_, name: keyof RunTime, sign?: string, amount = "0", unit = "d") => {
    const days = Number(amount) * (unit.startsWith("w") ? 7 : 1) * (sign === "-" ? -1 : 1);
    const moved = DateTime.fromISO(time[name], { zone: "utc" }).plus({ days });
    return String(name === "run_date" ? moved.toISODate() : moved.toISO({ suppressMilliseconds: true }));
  });
}

/** Fills the placeholders in every string, at any depth. */
export function fillVars<T>(vars: Record<string, T>, time: RunTime): Record<string, T> {
  return JSON.parse(JSON.stringify(vars), (_, value) =>
    typeof value === "string" ? fillPlaceholders(value, time) : value,
  );
}

export function withPlaceholders<Schema extends z.ZodType>(schema: Schema): Schema {
  return schema.superRefine((value, context) => {
    const mistyped = MISTYPED_PLACEHOLDER.exec(JSON.stringify(value).replace(PLACEHOLDER, ""));
    if (!mistyped) return;
    context.addIssue(
      `${mistyped[0]} is not a placeholder. Accepted: {{ run_date }}, {{ run_date - 7d }}, {{ run_date + 1w }}, {{ scheduled_at }}.`,
    );
  });
}

export const varsSchema = z.record(z.string(), withPlaceholders(z.unknown()));
