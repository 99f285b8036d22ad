select cast(date_trunc('month', issued_on) as date) as month, product, sum(amount_usd) as invoiced_usd
from {{ ref('stg_invoice_lines') }}
join {{ ref('stg_invoices') }} using (invoice_id)
group by all
