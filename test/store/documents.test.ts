import { expect, test } from "vitest";
import * as z from "zod";
import {
  defineFormat,
  readDocument,
  requireDocument,
  UnreadableStateError,
  updateDocument,
} from "../../functions/store/documents.ts";
import { memoryStore } from "../support/memory-store.ts";

const KEY = "wait.json";
const shape = { waits_ms: z.array(z.number()) };
const fromSeconds = ({ seconds, ...rest }) => ({ ...rest, ms: z.number().parse(seconds) * 1000 });
const fromOneWait = ({ ms, ...rest }) => ({ ...rest, waits_ms: [ms] });
const format = defineFormat(3, shape, { 1: fromSeconds, 2: fromOneWait });

async function storeWith(document) {
  const store = memoryStore();
  await store.write(KEY, JSON.stringify(document));
  return store;
}

test.each([
  { version: 1, seconds: 2 },
  { version: 2, ms: 2000 },
  { version: 3, waits_ms: [2000] },
])(
  "version $version is read as the current one, with its unknown keys, and is not rewritten",
  async (older) => {
    const store = await storeWith({ ...older, note: "kept" });
    const before = await store.read(KEY);
    expect(await readDocument(store, KEY, format)).toEqual({ version: 3, waits_ms: [2000], note: "kept" });
    expect(await store.read(KEY)).toEqual(before);
  },
);

test("an update writes the current version only when it changes something", async () => {
  const store = await storeWith({ version: 1, seconds: 2 });
  const before = await store.read(KEY);
  await updateDocument(store, KEY, format, () => undefined);
  await updateDocument(store, KEY, format, (current) => current);
  await updateDocument(store, KEY, format, () => ({ waits_ms: [2000] }));
  expect(await store.read(KEY)).toEqual(before);

  await updateDocument(store, KEY, format, (current) => {
    current.waits_ms.push(5);
    return current;
  });
  expect(JSON.parse((await store.read(KEY)).text)).toEqual({ version: 3, waits_ms: [2000, 5] });
});

test("an update that an older job's write overtakes migrates that write", async () => {
  const store = await storeWith({ version: 1, seconds: 2 });
  let tries = 0;
  await updateDocument(store, KEY, format, async ({ waits_ms }) => {
    if (tries++ === 0) await store.write(KEY, JSON.stringify({ version: 1, seconds: 7 }));
    return { waits_ms: [...waits_ms, 5] };
  });
  expect(JSON.parse((await store.read(KEY)).text)).toEqual({ version: 3, waits_ms: [7000, 5] });
});

test.each([
  [{ version: 4 }, format, "has version 4, from a newer sunup; this one reads 3. Upgrade sunup."],
  [
    { version: 1, seconds: 2 },
    defineFormat(3, shape, { 1: fromSeconds }),
    "has version 1, from an older sunup; this one reads 3, and has no migration from version 2.",
  ],
  [{ version: 1, seconds: "two" }, format, "could not be migrated from version 1 ("],
  [{ version: 2, ms: "two" }, format, "is not valid at waits_ms[0] after its migration from version 2."],
  [{ version: 3, waits_ms: ["two"] }, format, "is damaged at waits_ms[0]."],
  ...[{}, null, [], { version: "1" }, { version: 0 }, { version: 1.5 }].map((document) => [
    document,
    format,
    "is damaged: it has no version.",
  ]),
])("%j is refused with its cause, and left as it is", async (document, reader, problem) => {
  const store = await storeWith(document);
  const error = await updateDocument(store, KEY, reader, () => ({ waits_ms: [] })).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UnreadableStateError);
  expect(error.message).toContain(`${KEY} ${problem}`);
  expect((await store.read(KEY)).text).toBe(JSON.stringify(document));
});

test("a required document is the caller's own copy, and a missing one is named", async () => {
  const store = await storeWith({ version: 3, waits_ms: [1] });
  (await requireDocument(store, KEY, format)).waits_ms.push(2);
  expect((await requireDocument(store, KEY, format)).waits_ms).toEqual([1]);
  await expect(requireDocument(store, "gone.json", format)).rejects.toThrow("gone.json is missing");
});
