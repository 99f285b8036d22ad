-- The column is misspelt on purpose: the rehearsal deploys the fix while the night waits.
select profile_id, revenue.amount + projections.grwoth as amount
from {{ ref('revenue') }} as revenue
join {{ source('billing', 'projections') }} as projections using (profile_id)
