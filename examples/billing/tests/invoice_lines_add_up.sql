-- An invoice's total is the sum of its lines.
select invoices.invoice_id, invoices.total_usd, sum(lines.amount_usd) as lines_usd
from {{ ref('stg_invoices') }} as invoices
left join {{ ref('stg_invoice_lines') }} as lines using (invoice_id)
group by all
having invoices.total_usd is distinct from sum(lines.amount_usd)
