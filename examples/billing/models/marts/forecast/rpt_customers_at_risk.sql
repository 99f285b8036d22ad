select customer_id, customers.customer_name, customers.api_calls_28d, projected.mrr_usd, churn_probability
from {{ ref('fct_projected_revenue') }} as projected
join {{ ref('dim_customers') }} as customers using (customer_id)
where churn_probability >= 0.2
