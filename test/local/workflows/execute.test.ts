import { expect, test, vi } from "vitest";
import { WorkflowError } from "../../../cli/local/workflows/error.ts";
import { block, run, testHost } from "./support.ts";

const caught = (body) => ({ try: body, except: { as: "e", ...block([{ return: "${e}" }], "c") } });
const post = (args = {}) => ({ call: "http.post", args: { url: "https://f.test/a", ...args } });
const flat = (retries) => ({
  predicate: "${always}",
  max_retries: retries,
  backoff: { initial_delay: 0.5, max_delay: 0.5, multiplier: 1 },
});
const always = { always: { params: ["e"], steps: [{ yes: { return: true } }] } };
const parallel = (shared, ...bodies) => ({
  parallel: {
    shared,
    branches: bodies.map((steps, index) => ({ [`b${index}`]: block(steps, `b${index}_`) })),
  },
});

test("assignments run in order, and copy", async () => {
  const assign = [{ a: { k: [1] } }, { b: "${a}" }, { "b.k[0]": 2 }, { 'b["n" + "ew"]': "${b.k}" }];
  expect((await run([{ assign }, { return: "${[a, b]}" }])).result).toEqual([
    { k: [1] },
    { k: [2], new: [2] },
  ]);
});

test("loops include both ends, and honour continue and break", async () => {
  const body = [
    {
      switch: [
        { condition: "${n == 2}", next: "continue" },
        { condition: "${n == input}", next: "break" },
      ],
    },
    { assign: [{ seen: "${list.concat(seen, [i, n])}" }] },
  ];
  const steps = [
    { assign: [{ seen: [] }] },
    { for: { value: "n", index: "i", range: [1, 4], ...block(body, "l") } },
    { return: "${seen}" },
  ];
  expect((await run(steps, { input: 9 })).result).toEqual([
    [0, 1],
    [2, 3],
    [3, 4],
  ]);
  expect((await run(steps, { input: 3 })).result).toEqual([[0, 1]]);
});

test("a jump leaves nested steps, and each branch taken is reported", async () => {
  const visit = vi.fn();
  const inner = [
    {
      switch: [
        { condition: false, return: 1 },
        { condition: true, next: "last" },
      ],
    },
  ];
  const { result } = await run([block(inner, "n"), { return: 2 }, ["last", { next: "end" }], { return: 3 }], {
    host: testHost({ visit }),
  });
  expect(result).toBeNull();
  expect(visit.mock.calls.flat()).toEqual(["main.s0", "main.n0", "main.n0:case2", "main.last"]);
});

test("a subworkflow takes defaults, and recursion stops", async () => {
  const subworkflows = {
    add: { params: ["a", { b: 10 }], steps: [{ sum: { return: "${a + b}" } }] },
    again: block([{ call: "again" }], "r"),
  };
  expect(
    (await run([{ call: "add", args: { a: 1 }, result: "r" }, { return: "${r}" }], { subworkflows })).result,
  ).toBe(11);
  expect((await run([caught({ call: "again" })], { subworkflows })).result).toMatchObject({
    tags: ["RecursionError"],
  });
});

test.each([
  [503, [1000, 1250, 1562.5, 1953.125, 2441.40625]],
  [500, []],
])("the default policy on HTTP %i", async (code, sleeps) => {
  const host = testHost({ post: async () => ({ code, body: { why: "x" } }) });
  const { result } = await run([{ ...caught(post()), retry: "${http.default_retry}" }], { host });
  expect(result).toMatchObject({ tags: ["HttpError"], code, body: { why: "x" } });
  expect(host.sleeps).toEqual(sleeps);
});

test("a call costs 3 steps inside try, and 6 with a retry", async () => {
  const codes = [200, 503, 200];
  const host = testHost({ post: async () => ({ code: codes.shift(), body: null }) });
  const steps = [{ try: post(), retry: "${http.default_retry}" }];
  expect((await run(steps, { host })).billedSteps).toBe(3);
  expect((await run(steps, { host })).billedSteps).toBe(6);
});

test("polls by retry, with a policy from expressions", async () => {
  let polls = 0;
  const host = testHost({ post: async () => ({ code: 200, body: ++polls > 1200 }) });
  const attempt = block(
    [{ ...post(), result: "r" }, { switch: [{ condition: "${not r.body}", raise: "late" }] }],
    "p",
  );
  const steps = [{ try: attempt, retry: flat("${input}") }, { return: "${r.body}" }];
  expect((await run(steps, { host, input: 1200, subworkflows: always })).result).toBe(true);
  expect(host.sleeps).toEqual(Array(1200).fill(500));
});

test("what a failed attempt set can't be read", async () => {
  const attempt = block([{ assign: [{ n: "${n + 1}" }] }, { raise: "no" }], "p");
  await expect(
    run([{ assign: [{ n: 0 }] }, { try: attempt, retry: flat(1) }], { subworkflows: always }),
  ).rejects.toThrow(/main.p0: n is left over/);
});

test("siblings finish before a branch's error is raised", async () => {
  const log = vi.fn();
  const slow = [
    { call: "sys.sleep", args: { seconds: 5 } },
    { call: "sys.log", args: { text: "done", severity: "INFO" } },
  ];
  const { result } = await run([caught(parallel([], [{ raise: { why: 1 } }], slow))], {
    host: testHost({ log }),
  });
  expect(result).toMatchObject({
    tags: ["UnhandledBranchError", "RuntimeError"],
    branches: [{ id: "b0", error: { payload: { why: 1 } } }],
  });
  expect(log).toHaveBeenCalledWith("INFO", "done");
});

test("branches write what is shared", async () => {
  const steps = [
    { assign: [{ m: {} }] },
    parallel(["m"], [{ assign: [{ "m.a": 1 }] }], [{ assign: [{ "m.b": 2 }] }]),
    { return: "${m}" },
  ];
  expect((await run(steps)).result).toEqual({ a: 1, b: 2 });
});

test("requests reach the host as plain JSON", async () => {
  const host = testHost({
    post: vi.fn(async () => ({ code: 200, body: null })),
    runJob: vi.fn(async () => ({})),
  });
  const name = "projects/p/locations/l/jobs/j";
  const job = (container) => ({
    call: "googleapis.run.v2.projects.locations.jobs.run",
    args: { name, body: { overrides: { containerOverrides: [container], timeout: "60s" } } },
  });
  await run(
    [
      post({ body: { n: 1 }, auth: { type: "OIDC" } }),
      job({ args: ["a"], env: [{ name: "K", value: "v" }] }),
    ],
    { host },
  );
  expect(host.post).toHaveBeenCalledWith({
    url: "https://f.test/a",
    body: { n: 1 },
    timeoutSeconds: 300,
    audience: "https://f.test/a",
  });
  expect(host.runJob).toHaveBeenCalledWith({
    name,
    args: ["a"],
    env: { K: "v" },
    taskTimeoutSeconds: 60,
    timeoutSeconds: 1800,
  });
  await expect(run([job({ args: [1] })])).rejects.toThrow("must be strings");
  await expect(run([job({ image: "x" })])).rejects.toThrow('"image" is not supported');
  expect((await run([caught(post({ timeout: 1801 }))])).result).toMatchObject({ tags: ["ValueError"] });
});

test.each([
  ["100,000 steps", block([["spin", { next: "spin" }]], "t"), null],
  [
    "512 KB",
    { assign: [..."abcdefghijklmnopqrstuvwxyz"].map((letter) => ({ [`v${letter}`]: "${input}" })) },
    "x".repeat(30_000),
  ],
  ["256 KB", { assign: [{ text: `\${${Array(9).fill("input").join(" + ")}}` }] }, "x".repeat(30_000)],
  ["32 KB", { return: 1 }, "x".repeat(33_000)],
])("the limit of %s can't be caught", async (limit, body, input) => {
  await expect(run([caught(body)], { input })).rejects.toMatchObject({
    payload: { tags: ["ResourceLimitError"], message: expect.stringContaining(limit) },
  });
});

test("only a WorkflowError from the host can be caught", async () => {
  const failing = (error) => ({ host: testHost({ post: () => Promise.reject(error) }) });
  const steps = [caught(parallel([], [post()], [post()]))];
  await expect(run(steps, failing(new Error("bug")))).rejects.toThrow("bug");
  const { result } = await run([caught(post())], failing(WorkflowError.tagged("TimeoutError", "slow")));
  expect(result).toEqual({ message: "slow", tags: ["TimeoutError"] });
});

test("cancelling runs no handler and doesn't wait for the call", async () => {
  const controller = new AbortController();
  const hang = () => new Promise<never>(() => controller.abort(new Error("stop")));
  await expect(
    run([caught(post())], { host: testHost({ signal: controller.signal, post: hang }) }),
  ).rejects.toThrow("stop");
});
