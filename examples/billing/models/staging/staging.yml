models:
  - name: stg_customers
    description: One row for each customer.
    columns:
      - name: customer_id
        data_tests: [unique, not_null]
  - name: stg_subscriptions
    description: One row for each subscription, as it stands today.
    columns:
      - name: subscription_id
        data_tests: [unique]
      - name: plan_id
        data_tests:
          - relationships:
              arguments: { to: ref('plans'), field: plan_id }
  - name: stg_usage_events
    description: API calls, as the product meters them.
  - name: stg_invoices
    description: One row for each invoice. Payment is due after 14 days.
    columns:
      - name: invoice_id
        data_tests: [unique]
  - name: stg_invoice_lines
    description: What each invoice charges for.
  - name: stg_charges
    description: Every attempt to collect an invoice, failed ones too.
  - name: stg_refunds
    description: Money returned on a charge.
  - name: stg_projections
    description: The run date's projection.
    columns:
      - name: customer_id
        data_tests:
          - unique
          - relationships:
              arguments: { to: ref('stg_customers'), field: customer_id }
