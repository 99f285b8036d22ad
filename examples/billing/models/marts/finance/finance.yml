models:
  - name: fct_invoices
    description: One row for each invoice, with what is still owed on it.
    columns:
      - name: invoice_id
        data_tests: [unique, not_null]
  - name: fct_mrr
    description: Recurring revenue by month. Version 2 splits it by plan.
    latest_version: 2
    columns:
      - name: mrr_usd
        description: '{{ doc("mrr_usd") }}'
        data_tests: [not_null]
    versions:
      - v: 1
      - v: 2
  - name: fct_mrr_movements
    description: Recurring revenue won and lost in each month.
  - name: fct_revenue_by_product
    description: Invoiced amounts by month and product.
  - name: rpt_receivables_aging
    description: Unpaid invoices by how long they are overdue.
  - name: rpt_payment_failures
    description: Failed charges by month and cause.
  - name: rpt_refunds
    description: Refunds by month and reason.
