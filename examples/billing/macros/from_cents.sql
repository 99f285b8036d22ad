{% macro from_cents(column) -%}
  cast({{ column }} / 100 as decimal(14, 2))
{%- endmacro %}
