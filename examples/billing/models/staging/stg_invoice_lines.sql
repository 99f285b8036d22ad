select invoice_id, product, {{ from_cents('amount_cents') }} as amount_usd
from {{ source('payments', 'invoice_lines') }}
