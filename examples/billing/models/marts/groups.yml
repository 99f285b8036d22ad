groups:
  - name: finance
    owner: { name: Finance analytics, email: finance-analytics@example.com }
  - name: customer_success
    owner: { name: Customer success, email: customer-success@example.com }
  - name: planning
    owner: { name: Revenue planning, email: revenue-planning@example.com }
