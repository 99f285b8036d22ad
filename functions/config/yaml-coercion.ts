// Where YAML would silently read something other than what the writer meant.
import { type Document, isMap, isPair, isScalar, isSeq, type Node, type Scalar, visit } from "yaml";

/** What is under these keys is the user's own data, and is passed on. */
const DATA_KEYS = ["vars", "args", "body"];
/** What is under these is text, however much it looks like a number. */
const TEXT_KEYS = ["env", "headers", "run", "python"];

const DBT_TRUE = /^(yes|Yes|YES|on|On|ON)$/;
const DBT_FALSE = /^(no|No|NO|off|Off|OFF)$/;

const keysAbove = (parents: readonly unknown[]): string[] =>
  parents.filter(isPair).map(({ key }) => String(key));

const isData = (keys: string[]): boolean => keys.some((key) => DATA_KEYS.includes(key));

function dataValue({ value, source = "" }: Scalar): unknown {
  // dbt's own YAML reads these as booleans. As text, "no" would be true in Jinja.
  if (DBT_TRUE.test(source) || DBT_FALSE.test(source)) return DBT_TRUE.test(source);
  // As a number, an id would lose its leading zeros or its last digits.
  return /^\d+$/.test(source) && String(value) !== source ? source : value;
}

/** Changes the document in place, and calls `refuse` where the meaning can't be told. */
export function readAsMeant(document: Document, refuse: (node: Node, message: string) => never): void {
  visit(document, {
    Alias(_, alias, parents) {
      const target = alias.resolve(document);
      if (!target) refuse(alias, "put quotes around a value that starts with *.");
      if (target && parents.includes(target)) refuse(alias, `*${alias.source} stands inside itself.`);
    },
    Pair(_, { key, value }, parents) {
      if (isMap(key)) refuse(key, "put quotes around a value that starts with {{.");
      if (!isScalar(value) || value.value !== null) return undefined;
      const keys = keysAbove(parents);
      // The schema tells whoever wrote `channel: #data` to add quotes.
      const isBareChannel =
        keys.includes("slack") && key?.toString() !== "owners" && /^\S/.test(value.comment ?? "");
      // A key with nothing under it, as when its lines are commented out, is a key left out.
      return isData(keys) || isBareChannel ? undefined : visit.REMOVE;
    },
    Scalar(place, scalar, parents) {
      if (place === "key" || scalar.type !== "PLAIN" || scalar.value === null) return;
      const keys = keysAbove(parents);
      const isDbtArgument = keys.at(-1) === "dbt" && isSeq(parents.at(-1));
      if (isData(keys)) scalar.value = dataValue(scalar);
      else if (isDbtArgument || keys.some((key) => TEXT_KEYS.includes(key))) scalar.value = scalar.source;
    },
  });
}
