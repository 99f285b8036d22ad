rehearsal:
  target: prod
  outputs:
    prod:
      type: bigquery
      method: oauth-secrets
      token: "{{ env_var('LOGIN', 'dummy') }}"
      api_endpoint: "{{ env_var('BIGQUERY_ENDPOINT') }}"
      project: rehearsal-project
      dataset: analytics
      threads: 1
