select month, plan_id, count(*) filter (where mrr_usd > 0) as customers, sum(mrr_usd) as mrr_usd
from {{ ref('int_subscription_months') }}
group by all
