sources:
  - name: billing
    tables:
      - name: invoices
      - name: projections

models:
  - name: revenue
    columns:
      - name: profile_id
        data_tests: [unique]
