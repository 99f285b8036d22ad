description: The AWS billing transfer is two hours late, and de-duplication then fails without stopping the build.
config:
  gates: [{ name: aws-billing, transfer: projects/shop/locations/us/transferConfigs/aws }]
  aws_costs: { table: aws.cost_and_usage, delivery_column: loaded_at }
arrivals: { aws-billing: 2h }
steps: { dedupe-aws-costs: { error: "BigQuery: Exceeded rate limits" } }
