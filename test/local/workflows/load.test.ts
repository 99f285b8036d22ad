import { expect, test } from "vitest";
import { loadWorkflow } from "../../../cli/local/workflows/load.ts";
import { block, source } from "./support.ts";

const set = { assign: [{ x: 1 }] };
const loop = (steps) => ({ for: { value: "n", in: [1], ...block(steps, "l") } });
const parallel = (steps, { prefix = "b", shared = [] as string[], size = 2 } = {}) => ({
  parallel: {
    shared,
    branches: Array.from({ length: size }, (_, n) => ({
      [prefix + n]: block(n ? [{ next: "continue" }] : steps, `${prefix}${n}_`),
    })),
  },
});
const handled = (steps) => ({ try: { raise: "x" }, except: { as: "e", ...block(steps, "h") } });

test("lists every step, case and handler", () => {
  const { branches } = loadWorkflow(source([{ switch: [{ condition: true, next: "end" }] }, handled([set])]));
  expect(branches).toEqual(["main.s0", "main.s0:case1", "main.s1", "main.s1:except", "main.h0"]);
});

test("a refusal names the line and the step", () => {
  expect(() => loadWorkflow("main:\n  steps:\n    - fetch:\n        call: http.get\n")).toThrow(
    "line 3, step main.fetch: call: http.get is not supported",
  );
});

test.each([
  ["interpolation inside text", [{ return: "day ${input}" }]],
  ["interpolation inside text", [{ return: "${input} and ${input}" }]],
  ["map literal", [{ return: '${{"a": 1}}' }]],
  ["limit of 400", [{ return: `\${"${"x".repeat(399)}"}` }]],
  ["128 KB", [{ return: "x".repeat(140_000) }]],
  ["text.split is not supported", [{ return: '${text.split("a", "b")}' }]],
  ["needs a call step", [{ return: "${sys.sleep(1)}" }]],
  ["takes 2 arguments", [{ return: "${default(1)}" }]],
  ['"headers" is not supported', [{ call: "http.post", args: { url: "u", headers: {} } }]],
  ['needs "url"', [{ call: "http.post" }]],
  ['"return" is not supported', [{ ...set, return: 1 }]],
  ["at most 50", [{ assign: Array(51).fill({ x: 1 }) }]],
  ["used twice", [["a", set], block([["a", set]], "n")]],
  ["x is not in scope", [loop([set]), { return: "${x}" }]],
  ["x is not in scope", [handled([set]), { return: "${x}" }]],
  ["x is not in scope", [parallel([set]), { return: "${x}" }]],
  ["listed in shared", [set, parallel([set])]],
  ["listed in shared", [set, parallel([parallel([set], { prefix: "c", shared: ["x"] })])]],
  ["return is not allowed", [parallel([{ return: 1 }])]],
  ["next: end can't be reached", [parallel([{ next: "end" }])]],
  ["next: s1 can't be reached", [loop([{ next: "s1" }]), set]],
  ["next: n0 can't be reached", [{ next: "n0" }, block([set], "n")]],
  ["at least 2", [parallel([set], { size: 1 })]],
  ["at most 10", [parallel([set], { size: 11 })]],
  ["at most 2 deep", [parallel([parallel([parallel([set], { prefix: "d" })], { prefix: "c" })])]],
  ["directly under try", [{ try: loop([set]), retry: "${http.default_retry}" }]],
  ["retry policy", [{ try: set, retry: "${http.default_retry_non_idempotent}" }]],
])("refuses: %s", (message, steps) => {
  expect(() => loadWorkflow(source(steps))).toThrow(message);
});
