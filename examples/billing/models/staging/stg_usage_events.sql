select customer_id, cast(occurred_at as date) as used_on, api_calls
from {{ source('app', 'usage_events') }}
