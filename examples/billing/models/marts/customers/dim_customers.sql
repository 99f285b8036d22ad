select
  customers.customer_id,
  customers.customer_name,
  customers.signed_up_on,
  countries.region,
  subscriptions.plan_id,
  subscriptions.cancelled_on is null as is_active,
  case when subscriptions.cancelled_on is null then subscriptions.mrr_usd else 0 end as mrr_usd,
  coalesce(usage.api_calls_28d, 0) as api_calls_28d
from {{ ref('stg_customers') }} as customers
join {{ ref('int_subscriptions_priced') }} as subscriptions using (customer_id)
left join {{ ref('countries') }} as countries using (country_code)
left join {{ ref('int_customer_usage') }} as usage using (customer_id)
