// A workflow that leans on each behaviour of Google's engine that sunup's interpreter assumes. It calls nothing.
import { stringify } from "yaml";

const EXPRESSIONS: Record<string, string> = {
  arithmetic: "[7 // 2, 7 % 4, 7 / 2, 1 + 2 * 3]",
  number_types: "[get_type(4 / 2), get_type(4 // 2), get_type(one + 0.5), get_type(sys.now())]",
  conversions: '[string(12), string(true), int("12"), int(2.7), double("0.5")]',
  comparisons: '[one == 1.0, data != null, not("z" in data), "a" in ["a"]]',
  defaults: '[default(map.get(data, "z"), 5), default(false, 5), if(null, 1, 2), map.get(one, "a")]',
  collections:
    '[keys(data), len(data), list.concat([1], [2]), map.get(data, ["b", "c"]), map.merge(data, data.b)]',
  json: "json.encode_to_string([1, true, null])",
  extremes: "[math.min(one, 2), math.max(one, 2.5)]",
  unset_variable: '[sys.get_env("SUNUP_NOT_SET"), sys.get_env("SUNUP_NOT_SET", "d")]',
};

/** Each raises, and the answer is whether the error has this tag. */
const ERRORS: Record<string, [string, string]> = {
  missing_key: ["data.z", "KeyError"],
  if_evaluates_both_arms: ["if(true, 1, data.z)", "KeyError"],
  bad_index: ["data.a[5]", "IndexError"],
  zero_divisor: ["one / (one - 1)", "ZeroDivisionError"],
};

const answer = (name: string, expression: string): object => ({
  assign: [{ [`found.${name}`]: `\${${expression}}` }],
});

const catching = (name: string, body: object, expression: string): object => ({
  [name]: { try: body, except: { as: "e", steps: [{ [`${name}_caught`]: answer(name, expression) }] } },
});

const failingBranches = [
  { fails: { steps: [{ fail: { raise: { why: "test" } } }] } },
  { passes: { steps: [{ pass: { next: "continue" } }] } },
];
const sharingBranches = ["left", "right"].map((name) => ({
  [name]: { steps: [{ [`set_${name}`]: answer(`shared_${name}`, "true") }] },
}));

export function conformanceWorkflow(): string {
  const steps = [
    { start: { assign: [{ found: { range: [] } }, { one: 1 }, { data: { b: { c: 2 }, a: [1] } }] } },
    ...Object.entries(EXPRESSIONS).map(([name, expression]) =>
      catching(name, answer(name, expression), "e.message"),
    ),
    ...Object.entries(ERRORS).map(([name, [expression, tag]]) =>
      catching(name, answer(name, expression), `"${tag}" in e.tags`),
    ),
    {
      loop: {
        for: { value: "n", range: [1, 3], steps: [{ add: answer("range", "list.concat(found.range, n)") }] },
      },
    },
    catching("raised_map_has_no_tags", { raise: { why: "test" } }, "e"),
    catching(
      "branch_error",
      { steps: [{ fan_out: { parallel: { branches: failingBranches } } }] },
      '["UnhandledBranchError" in e.tags, len(e.branches), e.branches[0].error.payload]',
    ),
    { share: { parallel: { shared: ["found"], branches: sharingBranches } } },
    { mark: { assign: [{ started: "${sys.now()}" }] } },
    catching(
      "retry_gives_the_last_error",
      { steps: [{ poll: { call: "never_ready", args: { retries: 2 } } }] },
      "e",
    ),
    // Two retries, two seconds apart. A third would make it six.
    { measure: answer("flat_retry_waits", "(sys.now() - started) >= 4 and (sys.now() - started) < 6") },
    { finish: { return: "${found}" } },
  ];
  const retry = {
    predicate: "${always}",
    max_retries: "${retries}",
    backoff: { initial_delay: 2, max_delay: 2, multiplier: 1 },
  };
  return stringify(
    {
      main: { steps },
      never_ready: {
        params: ["retries"],
        steps: [{ attempt: { try: { steps: [{ not_yet: { raise: "not ready" } }] }, retry } }],
      },
      always: { params: ["e"], steps: [{ agree: { return: true } }] },
    },
    { lineWidth: 0 },
  );
}
