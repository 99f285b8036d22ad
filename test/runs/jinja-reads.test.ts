import { expect, test } from "vitest";
import { readsOf } from "../../functions/dbt/fingerprints/jinja-uses.ts";

test.each([
  ["{{ graph.nodes['model.p.other'].config.meta.k }}", { opaque: true }],
  ["{% for s in graph.sources.values() %}{% endfor %}", { opaque: true }],
  ["{{ model.description }}", { declarations: true }],
  ["{% set g = var %}{{ g('x') }}", { anyVar: true }],
  ["{% set g = env_var %}{{ g('E') }}", { env: ["E"] }],
  ["def model(dbt, session): return os.environ['E']", { env: ["E"] }],
  ["select graph.id, {{ var('x') }}, 'E' from graph", { opaque: false, anyVar: false, env: [] }],
])("%s reads %o", (code, reads) => expect(readsOf(code)).toMatchObject(reads));
