select
  id as subscription_id,
  customer_id,
  plan as plan_id,
  seats,
  cast(started_at as date) as started_on,
  cast(cancelled_at as date) as cancelled_on
from {{ source('app', 'subscriptions') }}
