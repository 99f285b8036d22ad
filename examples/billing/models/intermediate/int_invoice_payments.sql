select
  charges.invoice_id,
  coalesce(sum(charges.amount_usd) filter (where succeeded), 0) as paid_usd,
  coalesce(sum(refunds.amount_usd), 0) as refunded_usd
from {{ ref('stg_charges') }} as charges
left join {{ ref('stg_refunds') }} as refunds using (charge_id)
group by all
