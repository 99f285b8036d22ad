select subscriptions.*, subscriptions.seats * plans.seat_price_usd as mrr_usd
from {{ ref('stg_subscriptions') }} as subscriptions
join {{ ref('plans') }} as plans using (plan_id)
