select
  case
    when due_on >= {{ run_date() }} then 'not due'
    when due_on >= {{ run_date() }} - 30 then '1 to 30 days'
    when due_on >= {{ run_date() }} - 90 then '31 to 90 days'
    else 'over 90 days'
  end as overdue,
  count(*) as invoices,
  sum(outstanding_usd) as outstanding_usd
from {{ ref('fct_invoices') }}
where outstanding_usd > 0
group by all
