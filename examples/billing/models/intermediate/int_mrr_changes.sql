with compared as (
  select
    month,
    customer_id,
    mrr_usd,
    lag(mrr_usd, 1, 0) over (partition by customer_id order by month) as previous_usd
  from {{ ref('int_subscription_months') }}
)

select
  month,
  customer_id,
  mrr_usd - previous_usd as change_usd,
  case
    when previous_usd = 0 then 'new'
    when mrr_usd = 0 then 'churn'
    when mrr_usd > previous_usd then 'expansion'
    else 'contraction'
  end as movement
from compared
where mrr_usd <> previous_usd
