import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { Ajv } from "ajv";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { jobSettings } from "../../functions/config/job-settings.ts";
import { configSchema } from "../../functions/config/schema.ts";
import { calendarDate, instant, parseDuration, timeZone } from "../../functions/config/values.ts";
import { fillVars } from "../../functions/config/vars.ts";
import { parseYamlFile, yamlFileText } from "../../functions/config/yaml-file.ts";
import { UsageError } from "../../functions/lib/errors.ts";
import { configJsonSchema } from "../../scripts/reference/json-schema.ts";
import { keyTables } from "../../scripts/reference/key-tables.ts";

const read = (source) => parseYamlFile("sunup.yml", source, configSchema).value;
const BASE = "dbt:\n  project_dir: .\n";
const source = (more) =>
  `${BASE}late_sources:\n  - name: p\n    holds: source:a.b\n    ready_when: select true\n${more}`;

const CLEAN = `${BASE}  select: [marts]
schedule: { ready_by: "14:00" }
on_failure: build-unaffected
retry: { attempts: 2, backoff: 600s }
late_sources:
  - name: p
    holds: ["source:a.b"]
    expected_days: [mon]
    poll: { give_up_after: 90m }
    sentinel: { table: reports.runs, date_column: day }
`;
const AS_TYPED = `${BASE}  select: marts
  vars:
schedule:
  ready_by: 14:00
on_failure: Build_Unaffected
retry: { attempts: "2", backoff: 10 min }
gates:
  # - name: later
late_sources:
  - name: p
    holds: source:a.b+
    expected_days: Mon
    poll: { give_up_after: 1h30m }
    sentinel: { table: "\`reports.runs\`", date_column: "\`day\`" }
`;

describe("sunup.yml", () => {
  test.each([
    ["as people type it", AS_TYPED],
    [
      "with no-break spaces and bare carriage returns",
      AS_TYPED.replace(/^ +|: /gm, (gap) => gap.replaceAll(" ", "\u00a0")).replaceAll("\n", "\r"),
    ],
    ["with a byte-order mark and Windows line ends", `\uFEFF${AS_TYPED.replaceAll("\n", "\r\n")}`],
    [
      "with backticks that YAML itself would refuse",
      AS_TYPED.replace(/sentinel: .*/, "sentinel:\n      table: `reports.runs`\n      date_column: `day`"),
    ],
  ])("means the same %s", (_, typed) => {
    expect(read(typed)).toEqual(read(CLEAN));
  });

  test.each([
    [`${BASE}shedule: {}`, /sunup.yml:3: shedule: unknown key. Did you mean schedule\? Accepted: dbt, /],
    [`${BASE}retry:\n  backoff: 30`, /:4: retry.backoff: "30" is not a duration.*30s/],
    [`${BASE}retry:\n  backoff: 3 months`, /:4: retry.backoff: "3 months" is not a duration/],
    [`${BASE}schedule:\n  cron: 0 9 * *`, /:4: schedule.cron: .*five fields/],
    [`${BASE}schedule:\n  cron: 0 9 30 2 *`, /:4: schedule.cron: .*ever fires/],
    [`${BASE}schedule:\n  time_zone: Mars/Olympus`, /:4: .*IANA/],
    [`${BASE}retention: 1d`, /:3: retention: must be at least 7d, or 0/],
    [`${BASE}schedule:\n  time_zone: BST`, /:4: .*"BST" is not a time zone's full name/],
    [`${BASE}schedule:\n  cron: */5 * * * *`, /:4: .*put quotes around a value that .*starts with \*/],
    [`${BASE}  select: *_daily`, /:3: put quotes around a value that starts with \*/],
    [`${BASE}  vars: &a { b: *a }`, /:3: \*a stands inside itself/],
    [`${BASE}slack:\n  channel: #data\n`, /:4: slack.channel: .*bare #/],
    [
      `${BASE}slack:\n  owners:\n    Finance: #finance\n    Ops: "#ops"`,
      /:5: slack.owners.Finance: .*bare #/,
    ],
    [`${BASE}cleanup:\n  orphans: { schemas: a, older_than: 6m }`, /:4: .*minutes or months/],
    [`${BASE}steps: [${"{ name: a, when: on-failure, run: x },".repeat(51)}]`, /:3: steps: .*at most 50/],
    [`${BASE}on_failure: stop`, /:3: on_failure: "stop" is not accepted. Accepted: halt, build-unaffected/],
    [`${BASE}  vars:\n    day: {{ run_date }}`, /:4: put quotes/],
    [`${BASE}  vars:\n    day: "{{ rundate }}"`, /:4: dbt.vars.day: \{\{ rundate \}\} is not a placeholder/],
    [`${BASE}  select: a\n  selector: b`, /:4: dbt.selector: dbt ignores select/],
    [`${BASE}  project_dir: again`, /:3: not valid YAML/],
    [`${BASE}retry: { transient: "(" }`, /:3: .*not a regular expression/],
    [`\`\`\`yaml\n${BASE}\`\`\``, /:1: remove the ``` lines/],
    ["", /sunup.yml:1: dbt: is required/],
    [source("    poll: { every: 1s }"), /:7: late_sources\[0\].poll: .*72,000 polls/],
    [source("    loaded_at: true"), /:4: .*exactly one readiness check/],
    [source("gates: { name: P, ready_when: x }"), /:7: .*already taken/],
    [`${BASE}jobs:\n  - { name: h, cron: 0 * * * *, steps: doc }`, /:4: .*Did you mean docs/],
    [`${BASE}steps:\n  - { name: docs, when: after-build, run: x }`, /:4: .*already taken/],
    [`${BASE}#${"x".repeat(300_000)}`, /limit of 256 KB/],
  ])("names the place and the cause of fault %#", (text, message) => {
    expect(() => read(text)).toThrow(UsageError);
    expect(() => read(text)).toThrow(message);
  });

  test("text keeps its digits, and a var means what it would in dbt_project.yml", () => {
    const { dbt, steps, cloud } = read(`${BASE}  env: { VERSION: 1.10, ACCOUNT: 012345678901, LOUD: True }
  vars: { strict: no, on: [yes], quoted: "no", zip: 01234, id: 12345678901234567891, rate: 1.50, none: null }
steps:
  - { name: a, when: on-failure, run: [pin, 1.10] }
  - { name: b, when: on-failure, dbt: [seed, 007] }
  - { name: c, when: on-failure, dbt: load, args: { force: off, since: null } }
cloud: { project: my-project, image: { python: 3.10 } }`);
    expect(dbt.env).toEqual({ VERSION: "1.10", ACCOUNT: "012345678901", LOUD: "True" });
    expect(dbt.vars).toEqual({
      ...{ strict: false, on: [true], quoted: "no", zip: "01234" },
      ...{ id: "12345678901234567891", rate: 1.5, none: null },
    });
    expect(steps).toMatchObject([
      { run: ["pin", "1.10"] },
      { dbt: ["seed", "007"] },
      { args: { force: false, since: null } },
    ]);
    expect(cloud?.image.python).toBe("3.10");
  });

  test("the copy in the image means the same as the original", () => {
    const raw = { dbt: { project_dir: ".", vars: { country: "NO", zip: "01234", strict: false } } };
    expect(parseYamlFile("sunup.yml", yamlFileText(raw), configSchema).raw).toEqual(raw);
  });

  test("~/ is the home folder, an anchor can be reused, and a commented-out channel is left out", () => {
    const config = read(`${BASE}  profiles_dir: ~/.dbt
  vars: &shared { a: 1 }
jobs: { name: h, cron: 0 * * * *, vars: { <<: *shared, b: 2 } }
slack:
  channel: # "#data"
`);
    expect(config.dbt.profiles_dir).toBe(`${homedir()}/.dbt`);
    expect(config.jobs[0]?.vars).toEqual({ a: 1, b: 2 });
    expect(config.slack).toEqual({ owners: {} });
  });

  test("a job inherits dbt, but no late source and no downstream step", () => {
    const config = read(
      `${source("")}jobs:\n  - { name: weekly, cron: 0 3 * * 0, full_refresh: yes, vars: { b: 2 } }`.replace(
        BASE,
        `${BASE}  vars: { a: 1 }\n  exclude: slow\n`,
      ),
    );
    expect(jobSettings(config, "weekly")).toMatchObject({
      dbt: { vars: { a: 1, b: 2 }, exclude: ["slow"], full_refresh: true },
      lateSources: [],
      steps: [],
    });
    expect(() => jobSettings(config, "weakly")).toThrow("Did you mean weekly?");
  });
});

test("durations and dates", () => {
  expect(["250ms", "1.5h", "1 hour, 30 minutes", "2 D", "0"].map((text) => parseDuration(text)?.ms)).toEqual([
    250, 5_400_000, 5_400_000, 172_800_000, 0,
  ]);
  expect(["-1s", "1 0m", "m", "1h30"].map(parseDuration)).toEqual([
    undefined,
    undefined,
    undefined,
    undefined,
  ]);
  expect(calendarDate.parse("2026/1/31")).toBe("2026-01-31");
  expect(() => calendarDate.parse("03/04/2026")).toThrow("ambiguous");
  expect(() => calendarDate.parse("2026-02-30")).toThrow("not a date");
});

test("times and zones", () => {
  for (const typed of ["2026-01-31 09:00:00 UTC", "2026-01-31 10:00:00 +0100", "2026-01-31T0900Z"])
    expect(instant.parse(typed)).toBe("2026-01-31T09:00:00.000Z");
  expect(() => instant.parse("2026-01-31 09:00")).toThrow("offset");
  expect(["utc", "europe/berlin", "Asia/Kolkata", "CET"].map((zone) => timeZone.parse(zone))).toEqual([
    "UTC",
    "Europe/Berlin",
    "Asia/Kolkata",
    "CET",
  ]);
});

test("placeholders are filled at any depth, and dbt's own Jinja is left alone", () => {
  const vars = {
    a: ["{{run_date - 1w}}"],
    b: { c: "to {{ run_date + 1d }}" },
    at: "{{ scheduled_at }}",
    d: "{{ ref('x') }}",
    e: 3,
  };
  expect(fillVars(vars, { run_date: "2024-02-28", scheduled_at: "2024-02-28T09:00:00.000Z" })).toEqual({
    ...vars,
    ...{ a: ["2024-02-21"], b: { c: "to 2024-02-29" }, at: "2024-02-28T09:00:00Z" },
  });
});

describe("what is generated from the schema (npm run reference)", () => {
  const published = JSON.parse(readFileSync("sunup.schema.json", "utf8"));

  test("is up to date", () => {
    expect(published).toEqual(JSON.parse(JSON.stringify(configJsonSchema())));
    expect(readFileSync("docs/reference/config.md", "utf8")).toContain(keyTables(configJsonSchema()));
  });

  test("gives the default of a value that sunup parses", () => {
    expect(keyTables(configJsonSchema())).toContain("| `region` | `us-central1` |");
  });

  test("lets an editor accept the example and the short spellings, and flag a wrong key", () => {
    const isValid = new Ajv({ strict: false, validateFormats: false }).compile(published);
    for (const text of [readFileSync("examples/billing/sunup.yml", "utf8"), CLEAN, source("")]) {
      expect(isValid(parse(text)), JSON.stringify(isValid.errors)).toBe(true);
    }
    expect(isValid(parse(`${BASE}shedule: {}`))).toBe(false);
  });
});
