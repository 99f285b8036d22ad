select customer_id, cast(sum(api_calls) as bigint) as api_calls_28d
from {{ ref('fct_usage_daily') }}
where used_on > {{ run_date() }} - 28
group by all
