select
  profile_id as customer_id,
  churn_probability,
  {{ from_cents('projected_mrr_cents') }} as projected_mrr_usd
from {{ source('billing', 'projections') }}
where run_date = {{ run_date() }}
