models:
  - name: fct_projected_revenue
    description: Next month's revenue from each active customer, weighted by their risk of churn.
    columns:
      - name: expected_mrr_usd
        data_tests: [not_null]
  - name: rpt_revenue_forecast
    description: Today's and next month's recurring revenue, by region and plan.
  - name: rpt_customers_at_risk
    description: Customers whose risk of churn is one in five or more.
  - name: rpt_executive_summary
    description: The morning's figures, in one row.
