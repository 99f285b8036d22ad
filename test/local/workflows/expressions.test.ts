import { expect, test } from "vitest";
import { run } from "./support.ts";

const input = { n: 3, half: 0.5, m: { b: 1, a: { deep: true } }, items: ["x", "y"], nothing: null };
const evaluate = async (text) => (await run([{ return: `\${${text}}` }], { input })).result;
const tagsOf = async (text) => {
  const step = {
    try: { return: `\${${text}}` },
    except: { as: "e", steps: [{ caught: { return: "${e.tags}" } }] },
  };
  return (await run([step], { input })).result;
};

test.each([
  ["1 + 2 * 3 - -1", 8],
  ["[7 // 2, -7 // 2, 7 % 4, 7 / 2]", [3, -4, 3, 3.5]],
  [
    "[get_type(4 / 2), get_type(4 // 2), get_type(input.n), get_type(1 + 1.0)]",
    ["double", "integer", "integer", "double"],
  ],
  [`"a\\n" + 'b' + string(1) + string(true)`, "a\nb1true"],
  ["1 == 1.0 and input.m != null and not(2 < 1) or false", true],
  [`["b" in input.m, "z" in input.items, "constructor" in input.m]`, [true, false, false]],
  [`[input.items[1], input["m"].a.deep]`, ["y", true]],
  [`[map.get(input, ["m", "a", "deep"]), map.get(input.n, "k"), map.get(input, "k")]`, [true, null, null]],
  ["[default(input.nothing, 1), default(false, 1), if(null, 1, 2)]", [1, false, 2]],
  [`[keys(input.m), len(input.m), len("né"), len([])]`, [["a", "b"], 2, 2, 0]],
  [`[int("12"), int(-2.7), double("0.5"), math.min(1, 0.5), math.max(1, 0.5)]`, [12, -2, 0.5, 0.5, 1]],
  ["list.concat(input.items, [1])", ["x", "y", [1]]],
  ["json.encode_to_string(map.merge(input.m, input.m.a))", '{"b":1,"a":{"deep":true},"deep":true}'],
  [`[sys.get_env("REGION"), sys.get_env("X"), sys.get_env("X", "d"), sys.now()]`, ["eu", null, "d", 1000.5]],
])("%s", async (text, expected) => {
  expect(await evaluate(text)).toEqual(expected);
});

test.each([
  ["input.missing", "KeyError"],
  ["default(input.missing, 1)", "KeyError"],
  ["if(true, 1, input.missing)", "KeyError"],
  ["true and input.missing", "KeyError"],
  ["input.items[2]", "IndexError"],
  ["input.items[2 / 2]", "TypeError"],
  ["1 // 0", "ZeroDivisionError"],
  [`"a" < "b"`, "TypeError"],
  [`"1" == 1`, "TypeError"],
  ["true + 1", "TypeError"],
  [`not "b" in input.m`, "TypeError"],
  [`"k" in null`, "TypeError"],
  ["1 and true", "TypeError"],
  [`string("a")`, "TypeError"],
  [`sys.get_env("X", 1)`, "TypeError"],
  [`int("1x")`, "ValueError"],
])("%s raises %s", async (text, tag) => {
  expect(await tagsOf(text)).toContain(tag);
});

test.each([
  [`"n=" + 1`, "convert with string()"],
  ["false and input.missing", "short-circuited"],
  ["input.nothing == null or input.nothing.k", "short-circuited"],
  ["-7 % 2", "sign of %"],
  ["input.items == []", "comparing lists"],
])("%s is refused, even inside try", async (text, message) => {
  await expect(tagsOf(text)).rejects.toThrow(message);
});
