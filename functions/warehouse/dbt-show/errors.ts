// dbt passes on only the text of a warehouse's error, so that is all there is to judge it by.
import { classifyFailure } from "../../dbt/failure-class.ts";
import { shorten } from "../../lib/text.ts";
import { WarehouseError } from "../../ports/warehouse.ts";

const MISSING = new RegExp(
  [
    String.raw`\b(?:relation|table|view|object|schema)(?: with name)? \S+ (?:does not exist|doesn't exist|not found)`,
    "table or view (?:not found|does not exist)|no such table|invalid object name",
    String.raw`\b(?:TABLE_OR_VIEW_NOT_FOUND|TABLE_NOT_FOUND|SCHEMA_NOT_FOUND|UNKNOWN_TABLE|ORA-00942)\b`,
  ].join("|"),
  "i",
);
const OF_A_COLUMN = /\bcolumn \S+ of (?:relation|table)/i;
/** The server is down or busy, or the fault is in data that is still arriving. */
const MAY_PASS =
  /timed? ?out|timeout|could not connect|can't connect|starting up|shutting down|too many (?:clients|connections)|database is locked|unreachable|unavailable|divi\w+ by zero/i;

export function showError(title: string, text: string): WarehouseError {
  const detail = text
    .replace(/^\s*(?:(?:Runtime|Database) Error(?: in .*)?\s+)+/, "")
    .replace(/\s*\n\s*LINE \d+:.*/s, "");
  const message = `${title}: ${shorten(detail.replace(/\s+/g, " ").trim(), 1000)}`;
  if (MISSING.test(message) && !OF_A_COLUMN.test(message)) return new WarehouseError("missing", message);
  // A name in quotes says nothing of the cause.
  const mayPass =
    MAY_PASS.test(detail.replace(/"[^"]*"|'\w+'|`[^`]*`/g, "")) ||
    classifyFailure(detail).class === "transient";
  return new WarehouseError("other", message, { isPermanent: !mayPass });
}
