select
  customer_id,
  customers.region,
  customers.plan_id,
  customers.mrr_usd,
  projections.churn_probability,
  round(projections.projected_mrr_usd * (1 - projections.churn_probability), 2) as expected_mrr_usd
from {{ ref('stg_projections') }} as projections
join {{ ref('dim_customers') }} as customers using (customer_id)
