select
  cast(date_trunc('month', charged_on) as date) as month,
  failure_code,
  count(*) as charges,
  sum(amount_usd) as amount_usd
from {{ ref('stg_charges') }}
where not succeeded
group by all
