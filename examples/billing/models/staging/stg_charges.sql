select
  id as charge_id,
  invoice_id,
  charged_on,
  failure_code is null as succeeded,
  failure_code,
  {{ from_cents('amount_cents') }} as amount_usd
from {{ source('payments', 'charges') }}
