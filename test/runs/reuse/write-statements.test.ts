import { expect, test } from "vitest";
import { readsOf } from "../../../functions/dbt/fingerprints/jinja-uses.ts";
import { writeStatements } from "../../../functions/dbt/fingerprints/write-statements.ts";
import { writesFromJinja } from "../../../functions/dbt/reuse/hooks.ts";

const found = (sql: string) => writeStatements(sql).map(({ effect, target }) => `${effect} ${target}`.trim());
const writes = (jinja: string) => writesFromJinja(readsOf(jinja));

test.each([
  ["insert into raw.a(id) values (1)", ["adds raw.a"]],
  ["INSERT raw.a (id) VALUES (1)", ["adds raw.a"]],
  ["insert or ignore into raw.a select 1", ["adds raw.a"]],
  ["copy raw.a from 'a.csv'", ["adds raw.a"]],
  ["copy into raw.a from @stage", ["adds raw.a"]],
  ["load data into raw.a from files (uris = ['gs://a'])", ["adds raw.a"]],
  ["delete from only {{ source('raw', 'a') }}", ["edits {{ source('raw', 'a') }}"]],
  ["delete raw.a where true", ["edits raw.a"]],
  ["merge raw.a t using raw.b s on t.id = s.id when matched then update set n = 1", ["edits raw.a"]],
  ["update raw.a as t\nset n = 1", ["edits raw.a"]],
  ["truncate raw.a, {{ source('raw', 'b') }}", ["edits raw.a", "edits {{ source('raw', 'b') }}"]],
  ["truncate table raw.a", ["edits raw.a"]],
  ["insert or replace into raw.a select 1", ["replaces raw.a"]],
  ["insert overwrite table raw.a select 1", ["replaces raw.a"]],
  ["create or replace view raw.a as select 1", ["replaces raw.a"]],
  ["create unlogged table raw.a as select 1", ["replaces raw.a"]],
  ["create table if not exists raw.a (id int)", ["other raw.a"]],
  ["drop table if exists raw.a, raw.b", ["other raw.a", "other raw.b"]],
  ["refresh materialized view concurrently raw.a", ["other raw.a"]],
  ["create or replace function tax(n) as n", ["other"]],
  ["copy (select 1) to 'a.csv'", ["other"]],
  ["call etl.load_all()", ["other"]],
  ["truncate {% if a %}raw.a{% else %}raw.b{% endif %}", ["edits"]],
])("%j writes, also when Jinja sends it", (sql, expected) => {
  expect(found(sql)).toEqual(expected);
  expect(writes(`{% set sql %}${sql}{% endset %}{% do run_query(sql) %} select 1`)).toBe(true);
});

test.each(["delete from", "truncate", "insert into"])("%s writes to a table that Jinja appends", (verb) =>
  expect(writes(`{% do run_query("${verb} " ~ this) %}`)).toBe(true),
);

test.each([
  "select truncate(n, 2), replace(a, 'b', 'c'), last_update, is_deleted from raw.a where true",
  "select copy as text, headline, copy from raw.ads",
  "select call_id from raw.calls call join raw.b using (id)",
  "{%- call statement('most', fetch_result=true) %} select max(id) from raw.a {% endcall %}",
  "grant select, insert, update, delete, truncate on raw.a to etl",
  "{{ config(incremental_strategy='merge', merge_update_columns=['a']) }} select 1 from a join b using (id)",
  "{{ config(incremental_strategy='delete+insert') }} select 1 from a where true",
])("%j writes nothing", (sql) => expect(found(sql)).toEqual([]));
