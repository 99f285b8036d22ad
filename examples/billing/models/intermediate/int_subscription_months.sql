-- The month of cancellation gets a row with no revenue, which is how churn shows.
select
  months.month,
  subscriptions.customer_id,
  subscriptions.plan_id,
  case when months.month = date_trunc('month', cancelled_on) then 0 else mrr_usd end as mrr_usd
from {{ ref('int_subscriptions_priced') }} as subscriptions
join {{ ref('int_months') }} as months
  on months.month between date_trunc('month', started_on) and coalesce(cancelled_on, months.month)
