select month, movement, count(*) as customers, sum(change_usd) as change_usd
from {{ ref('int_mrr_changes') }}
group by all
