description: dbt is killed in the middle of a model, and the same run carries on.
config: { retry: { attempts: 3 } }
failures: [{ model: revenue, kills_dbt: true, times: 1 }]
