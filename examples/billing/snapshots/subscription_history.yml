snapshots:
  - name: subscription_history
    description: Every plan and seat count that a subscription has had. The app keeps only the latest.
    relation: ref('stg_subscriptions')
    config:
      unique_key: subscription_id
      strategy: check
      check_cols: [plan_id, seats, cancelled_on]
      meta: { owner: Data platform }
