select
  id as customer_id,
  name as customer_name,
  upper(country) as country_code,
  cast(created_at as date) as signed_up_on
from {{ source('app', 'customers') }}
