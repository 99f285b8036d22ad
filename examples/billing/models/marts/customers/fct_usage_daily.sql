{{ config(materialized='incremental', unique_key=['customer_id', 'used_on']) }}

select customer_id, used_on, cast(sum(api_calls) as bigint) as api_calls
from {{ ref('stg_usage_events') }}
where used_on <= {{ run_date() }}
{% if is_incremental() %}
  -- Events can arrive days late, so the last few days are counted again.
  and used_on >= date '{{ var("usage_since", "1970-01-01") }}'
{% endif %}
group by all
