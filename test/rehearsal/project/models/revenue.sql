select profile_id, sum(amount) as amount from {{ ref('paid_invoices') }} group by profile_id
