select
  invoices.*,
  subscriptions.customer_id,
  coalesce(payments.refunded_usd, 0) as refunded_usd,
  invoices.total_usd - coalesce(payments.paid_usd, 0) as outstanding_usd
from {{ ref('stg_invoices') }} as invoices
join {{ ref('stg_subscriptions') }} as subscriptions using (subscription_id)
left join {{ ref('int_invoice_payments') }} as payments using (invoice_id)
