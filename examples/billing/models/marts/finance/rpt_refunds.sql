select cast(date_trunc('month', refunded_on) as date) as month, reason, sum(amount_usd) as refunded_usd
from {{ ref('stg_refunds') }}
group by all
