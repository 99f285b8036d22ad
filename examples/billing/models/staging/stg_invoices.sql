select
  id as invoice_id,
  subscription_id,
  issued_on,
  issued_on + 14 as due_on,
  {{ from_cents('total_cents') }} as total_usd
from {{ source('payments', 'invoices') }}
