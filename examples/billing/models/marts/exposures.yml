exposures:
  - name: finance_dashboard
    label: Finance dashboard
    type: dashboard
    owner: { name: Finance analytics }
    depends_on:
      - ref('fct_mrr')
      - ref('fct_mrr_movements')
      - ref('rpt_receivables_aging')
  - name: crm_sync
    label: CRM sync
    type: application
    owner: { name: Customer success }
    depends_on:
      - ref('dim_customers')
  - name: morning_report
    label: Morning report
    type: dashboard
    owner: { name: Revenue planning }
    depends_on:
      - ref('rpt_executive_summary')
      - ref('rpt_customers_at_risk')
