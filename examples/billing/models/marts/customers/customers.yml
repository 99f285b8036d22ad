models:
  - name: dim_customers
    description: One row for each customer, with their plan, revenue and recent usage.
    columns:
      - name: customer_id
        data_tests: [unique]
      - name: region
        data_tests: [not_null]
      - name: mrr_usd
        description: '{{ doc("mrr_usd") }}'
  - name: dim_plans
    description: The price list, and how many subscriptions each plan has ever had.
  - name: fct_usage_daily
    description: API calls by customer and day.
  - name: rpt_cohort_retention
    description: How many of each quarter's new customers are still active.
