sources:
  - name: app
    description: A copy of the product's database.
    config:
      loaded_at_field: _loaded_at
      freshness:
        warn_after: { count: 12, period: hour }
        error_after: { count: 2, period: day }
    tables:
      - name: customers
      - name: subscriptions
      - name: usage_events

  - name: payments
    description: The payment provider's export.
    config:
      loaded_at_field: _loaded_at
      freshness:
        warn_after: { count: 1, period: day }
    tables:
      - name: invoices
      - name: invoice_lines
      - name: charges
      - name: refunds

  - name: billing
    description: What the projection job writes. It arrives late.
    tables:
      - name: projections
        description: Next month's revenue and risk of churn, for each active customer and run date.
        config:
          loaded_at_field: projected_at
          freshness:
            warn_after: { count: 1, period: day }
        columns:
          - name: profile_id
            data_tests: [not_null]
