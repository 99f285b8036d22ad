select plans.*, count(history.subscription_id) as subscriptions_ever
from {{ ref('plans') }} as plans
left join (select distinct subscription_id, plan_id from {{ ref('subscription_history') }}) as history
  using (plan_id)
group by all
