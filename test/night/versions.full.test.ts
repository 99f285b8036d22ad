import { join } from "node:path";
import { expect, test } from "vitest";
import { DBT, dbtProject, models } from "../support/dbt-project.ts";
import { VERSIONS } from "../support/dbt-versions.ts";
import { installVirtualenv } from "../support/tools.ts";

test.each(Object.keys(VERSIONS))(
  "the core night on dbt-core %s: a selection, a retry, a wait and a resume",
  async (version) => {
    const venv =
      VERSIONS[version] &&
      (await installVirtualenv(`dbt-${version}`, [...VERSIONS[version], "duckdb==2.0.1"]));
    const late = {
      name: "late",
      holds: "source:raw.late",
      ready_when: "select count(*) > 0 from raw.late",
      poll: { every: "1s", give_up_after: "10m" },
    };
    const project = await dbtProject({
      files: {
        ...models({ a: [], b: ["a"], unselected: [], held: ["raw.late", "b"], last: ["held"] }),
        "models/schema.yml": {
          version: 2,
          sources: [{ name: "raw", tables: [{ name: "late" }] }],
          models: [{ name: "held", columns: [{ name: "id", data_tests: ["not_null"] }] }],
        },
      },
      config: {
        dbt: { exclude: "unselected", executable: venv ? join(venv, "bin/dbt") : DBT },
        late_sources: [late],
      },
      sql: "create schema raw; create table raw.late (id int)",
    });
    await project.fail("b", "503 Service Unavailable", 1);
    await project.fail("last", "division by zero", 1);

    const night = project.startNight();
    await night.printed("Waiting for late");
    expect(await project.builds()).toEqual({ a: 1, b: 1 });
    await project.query("insert into raw.late values (1)");
    const first = await night.finished;
    expect(first.output).toContain(`dbt=${version}.`);
    expect(first.json.failures).toMatchObject([
      { name: "b", class: "transient", recovered: true },
      { name: "last", class: "permanent", recovered: false },
    ]);

    expect((await project.night()).json).toMatchObject({
      status: "succeeded",
      path: "partial_plus_projection",
      nodes: { planned: 5, succeeded: 5 },
    });
    expect(await project.builds()).toEqual({ a: 1, b: 1, held: 1, last: 1 });
  },
);
