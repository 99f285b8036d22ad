import { expect, test } from "vitest";
import { grantsOnOtherTables } from "../../../functions/dbt/reuse/hooks.ts";
import { canRunHooksFirst, hookThatNeedsAll } from "../../../functions/dbt/reuse/project-hooks.ts";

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
    nodes: { hook: { ...hook, raw_code: `{{ ${owner}.work() }}` } },
    sources: { landing: { name: "landing" } },
    macros: { [macro]: { package_name: owner, macro_sql: `{% macro work() %}${body}{% endmacro %}` } },
  };
}

const FOR_RESULTS = "{% for r in results %}";

test.each([
  ["{% for s in schemas %}grant usage on schema {{ s }} to bi;{% endfor %}", true, undefined],
  ["{% do log('Built ' ~ results | length, info=true) %}{{ print('Done') }}", true, undefined],
  [
    `create table if not exists a.log (id text); ${FOR_RESULTS}insert into a.log values (1);{% endfor %}`,
    false,
    undefined,
  ],
  ["insert into etl.watermarks select max(at) from raw.events", false, undefined],
  ["update raw.events set processed = true", false, undefined],
  ["{% do adapter.truncate_relation(landing) %}", false, undefined],
  [
    "{% for t in var('private') %}delete from {{ target.schema }}.{{ t }} where old;{% endfor %}",
    false,
    "end-hook",
  ],
  [
    "delete from {{ target.schema }}.runs where old; delete from {{ source('raw', 'landing') }}",
    false,
    undefined,
  ],
  [
    "grant select, insert, update, delete on all tables in schema {{ target.schema }} to etl",
    true,
    undefined,
  ],
  [
    "{% for s in schemas %}grant truncate on all tables in schema {{ s }} to etl;{% endfor %}",
    true,
    undefined,
  ],
  [
    "{% for t in var('private') %}delete {{ target.schema }}.{{ t }} where old;{% endfor %}",
    false,
    "end-hook",
  ],
  ["call purge()", false, undefined],
  ["select etl.purge()", false, undefined],
  ["{% for t in orphans(graph) %}drop table {{ t }};{% endfor %}", false, undefined],
  [
    `create or replace view a.marts as ${FOR_RESULTS}from {{ r.node.relation_name }}{% endfor %}`,
    false,
    "end-hook",
  ],
  ["{% for n in graph.nodes.values() %}delete from {{ n.relation_name }};{% endfor %}", false, "end-hook"],
])("the end hook %j", (body, canRunFirst, needsAll) => {
  const manifest = projectWith("on-run-end", body);
  expect([canRunHooksFirst(manifest), hookThatNeedsAll(manifest)]).toEqual([canRunFirst, needsAll]);
});

test("a package's hook counts, unless the package only logs", () => {
  const storing = projectWith(
    "on-run-end",
    `delete from {{ own }}; ${FOR_RESULTS}{% endfor %}`,
    "elementary",
  );
  expect([canRunHooksFirst(storing), hookThatNeedsAll(storing)]).toEqual([true, undefined]);
  expect(canRunHooksFirst(projectWith("on-run-end", "delete from raw.other", "tools"))).toBe(false);
});

test.each([
  ["set TimeZone = '{{ run_query('select z from raw.settings')[0][0] }}'", "session-hook"],
  ["set TimeZone = '{{ var('zone') }}'", undefined],
  ["revoke all on all tables in schema marts from finance", "revoking-hook"],
  ["revoke create on schema public from public", undefined],
])("the start hook %j", (body, needsAll) =>
  expect(hookThatNeedsAll(projectWith("on-run-start", body))).toBe(needsAll),
);

test.each([
  "create or replace table raw.a as from 'a.csv'; create or replace table raw.b as select * from raw.a",
  "{% if target.name == 'prod' %}create or replace table raw.a as from lake.a{% endif %}",
  "truncate raw.events; copy raw.events from 'today.csv'",
  "drop table if exists raw.a; create table raw.a as select * from lake.a",
  "insert into raw.orders from raw.inbox; delete from raw.inbox",
  "insert into audit.runs (id) values ('{{ invocation_id }}')",
  "install excel; load excel; create or replace macro tax(n) as n * 2; create table if not exists a.b as select 1",
])("the start hook %j may run twice", (body) =>
  expect(canRunHooksFirst(projectWith("on-run-start", body))).toBe(true),
);

test.each([
  "create or replace table raw.batch as from raw.inbox; delete from raw.inbox",
  "truncate raw.batch; insert into raw.batch select * from {{ source('raw', 'inbox') }}; truncate {{ source('raw', 'inbox') }}",
  "create or replace table raw.a as from raw.a union all from lake.a",
  "create or replace table raw.before as from raw.a; create or replace table raw.a as from lake.a",
  "drop table if exists raw.before; alter table raw.a rename to before; create table raw.a as from lake.a",
  "{% if flags.FULL_REFRESH %}truncate raw.a;{% endif %} insert into raw.a select * from lake.a",
  "delete from raw.a where old; insert into raw.a select * from lake.a",
  "create or replace table raw.batch as from {{ source('raw', 'inbox') }}; delete from {{ source('raw', 'inbox') }} where id <= {{ var('last') }}",
  "copy raw.events from 'today.csv'",
  "insert into raw.landing values (1)",
  "update etl.batch set id = id + 1",
  "{% do run_query(sql) %}",
  "{{ var('hook') }}",
  "call load_all()",
])("the start hook %j may not", (body) =>
  expect(canRunHooksFirst(projectWith("on-run-start", body))).toBe(false),
);

test.each([
  ["grant select on {{ this }} to bi", false],
  ["GRANT SELECT ON TABLE {{ this.schema }}.{{ this.name }} TO bi", false],
  ["revoke all on {{ relation }} from public; grant usage on schema {{ this.schema }} to bi", false],
  ["grant bi to finance", false],
  ["grant select on all tables in schema {{ this.schema }} to bi", true],
  ["grant select on {{ this }} to bi; grant select on {{ this.schema }}.other to bi", true],
  ["grant select on {{ ref('other') }} to bi", true],
  ["grant select on raw.orders to bi", true],
])("whether the hook %j grants on other tables: %s", (hook, expected) =>
  expect(grantsOnOtherTables(hook)).toBe(expected),
);
