select
  cast(date_trunc('quarter', signed_up_on) as date) as cohort,
  count(*) as signed_up,
  count(*) filter (where is_active) as still_active
from {{ ref('dim_customers') }}
group by all
