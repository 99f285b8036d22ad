select region, plan_id, sum(mrr_usd) as mrr_usd, sum(expected_mrr_usd) as expected_mrr_usd
from {{ ref('fct_projected_revenue') }}
group by all
