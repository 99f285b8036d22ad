// Values of a profile. profile.full.test.ts holds each one against dbt itself.
export const INPUTS = {
  env: { SET: "<a & b>", EMPTY: "", JSON: '{"a": [1]}', LOC: "eu", NAME: "A-b-c", DBT_ENV_SECRET_PW: "p$&w" },
  vars: { who: "CI.1", nested: "{{ 1 + 1 }}", list: ["a"] },
};

export const CERTAIN: [string, unknown][] = [
  ["{{ env_var('SET', 'x') }}", "<a & b>"],
  ["{{ env_var('EMPTY', 'x') }}", ""],
  ["{{ env_var('UNSET', default='x') }}", "x"],
  ["{{ env_var('UNSET', '') or 'y' }}", "y"],
  ["dbt_{{ var('who') | lower | replace('.', '_') }}", "dbt_ci_1"],
  ["{{ 'pr_' ~ var('number', 7) }}", "pr_7"],
  ["{{ env_var('UNSET', '8') | int }}", 8],
  ["{{ env_var('UNSET', '8') | int | as_number }}", 8],
  ["port {{ '8' | as_number }}", "port 8"],
  ["{{ (var('who') == 'CI.1') | as_bool }}", true],
  ["{{ env_var('UNSET', 'False') | as_bool }}", false],
  ["{{ env_var('UNSET', '007') | as_text }}", "007"],
  ["{{ env_var('UNSET', '007') }}", "007"],
  ["{{ env_var('JSON') | as_native }}", { a: [1] }],
  ["{% if var('ci', False) %}ci{% else %}dev{% endif %}\n", "dev"],
  ["{{ env_var('LOC').upper() }}", "EU"],
  ["{{ env_var('NAME').lower().replace('-','_') }}", "a_b_c"],
  ["{{ env_var('NAME') | replace('-', '$&') }}", "A$&b$&c"],
  ["{{ 'a' ~ env_var('LOC') | upper + 'b' }}", "aEUb"],
  ["{{ env_var('UNSET') if env_var('LOC') != 'eu' else 'x' ~ true }}", "xTrue"],
  ["{{ not env_var('EMPTY') and 1 == true }}!", "True!"],
  ["a {%- if 0 %}{{ env_var('UNSET') }}{% elif 'x' -%} b {# c #}{% else %}d{% endif %}", "ab "],
  ["{% if false %}{% if true %}a{% else %}b{% endif %}{% endif %}c", "c"],
  ["{{ env_var('UNSET', env_var('LOC')) | trim }}", "eu"],
  ["u:{{ env_var('DBT_ENV_SECRET_PW') | upper }}@h", "u:p$&w@h"],
  ["text\n", "text"],
];

export const ONLY_DBT: [string, unknown][] = [
  ["{{ env_var('NAME').split('-')[1] }}", "b"],
  ["{{ env_var('NAME')[:3] }}", "A-b"],
  ["{{ env_var('NAME').replace('-', '_', 1) }}", "A_b-c"],
  ["{{ env_var('NAME') | title }}", "A-B-C"],
  ["{{ 'x_%s' % env_var('LOC') }}", "x_eu"],
  ["{{ 'a' if 'e' in env_var('LOC') else 'b' }}", "a"],
  ["{% set x = env_var('LOC') %}{{ x }}", "eu"],
  ["{{ env_var('UNSET', '1_0') | as_number }}", 10],
  ["{{ var('nested') }}", "2"],
  ["in {{ var('list') }}", "in ['a']"],
  ["{{ 'a\\tb' }}", "a\tb"],
  ["{{ '}}' }}", "}}"],
];
