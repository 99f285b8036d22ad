select charge_id, refunded_on, reason, {{ from_cents('amount_cents') }} as amount_usd
from {{ source('payments', 'refunds') }}
