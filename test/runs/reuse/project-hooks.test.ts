import { expect, test } from "vitest";
import {
  endHooksWrite,
  hookThatNeedsAll,
  startHooksRunOnce,
} from "../../../functions/dbt/reuse/project-hooks.ts";

/** A project whose one hook calls a macro of `owner`. */
function projectWith(moment: string, body: string, owner = "shop") {
  const macro = `macro.${owner}.work`;
  const hook = {
    resource_type: "operation",
    package_name: "shop",
    tags: [moment],
    depends_on: { macros: [macro] },
  };
  return {
    metadata: { project_name: "shop" },
    nodes: { hook: { ...hook, raw_code: "{{ work() }}" } },
    sources: { landing: { name: "landing" } },
    macros: { [macro]: { package_name: owner, macro_sql: `{% macro work() %}${body}{% endmacro %}` } },
  };
}

const FOR_RESULTS = "{% for r in results %}";

test.each([
  ["{% for s in schemas %}grant usage on schema {{ s }} to bi;{% endfor %}", false, undefined],
  [
    `create table if not exists a.log (id text); ${FOR_RESULTS}insert into a.log values (1);{% endfor %}`,
    true,
    undefined,
  ],
  ["insert into etl.watermarks select max(at) from raw.events", true, undefined],
  ["update raw.events set processed = true", true, undefined],
  ["call purge()", true, undefined],
  ["select etl.purge()", true, undefined],
  ["{% for t in orphans(graph) %}drop table {{ t }};{% endfor %}", true, undefined],
  [
    `create or replace view a.marts as ${FOR_RESULTS}from {{ r.node.relation_name }}{% endfor %}`,
    true,
    "end-hook",
  ],
  ["{% for n in graph.nodes.values() %}delete from {{ n.relation_name }};{% endfor %}", true, "end-hook"],
])("the end hook %j", (body, writes, needsAll) => {
  const manifest = projectWith("on-run-end", body);
  expect([endHooksWrite(manifest), hookThatNeedsAll(manifest)]).toEqual([writes, needsAll]);
});

test("a package's end hook counts only when it writes to a source", () => {
  const storing = projectWith("on-run-end", `delete from {{ own }}; ${FOR_RESULTS}{% endfor %}`, "observer");
  expect([endHooksWrite(storing), hookThatNeedsAll(storing)]).toEqual([false, undefined]);
  expect(endHooksWrite(projectWith("on-run-end", "delete from raw.landing", "tools"))).toBe(true);
});

test.each([
  ["set TimeZone = '{{ run_query('select z from raw.settings')[0][0] }}'", "session-hook"],
  ["set TimeZone = '{{ var('zone') }}'", undefined],
])("the start hook %j", (body, needsAll) =>
  expect(hookThatNeedsAll(projectWith("on-run-start", body))).toBe(needsAll),
);

test.each([
  ["create or replace table raw.batch as from raw.inbox; delete from raw.inbox", true],
  [
    "truncate raw.batch; insert into raw.batch select * from {{ source('raw', 'inbox') }}; truncate {{ source('raw', 'inbox') }}",
    true,
  ],
  ["copy raw.events from 'today.csv'", true],
  ["insert into raw.events select * from lake.today", true],
  ["insert into raw.landing values (1)", true],
  ["update etl.batch set id = id + 1", true],
  ["call load_all()", true],
  ["truncate raw.events; copy raw.events from 'today.csv'", false],
  ["insert into audit.runs (id) values ('{{ invocation_id }}')", false],
  ["merge into raw.a using lake.a b on a.id = b.id when matched then update set n = b.n", false],
  ["insert into raw.orders from raw.inbox; delete from raw.inbox", false],
  ["create or replace table raw.a as from 'a.csv'; delete from raw.b where old", false],
])("whether a second run of the start hook %j could double or lose rows", (body, loses) =>
  expect(startHooksRunOnce(projectWith("on-run-start", body))).toBe(loses),
);
