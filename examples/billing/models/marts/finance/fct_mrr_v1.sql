select month, sum(mrr_usd) as mrr_usd
from {{ ref('int_subscription_months') }}
group by all
