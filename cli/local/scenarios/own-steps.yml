description: Your own steps around the build. A blocking check after it fails, so nothing is published and the pager step runs.
config:
  steps:
    - { name: stage, when: before-build, dbt: stage_external_sources }
    - { name: reconcile, when: after-build, run: ./reconcile.sh, blocking: true }
    - { name: page, when: on-failure, http: "https://pager.example.com/events" }
  jobs: []
steps: { reconcile: { error: Revenue differs from the ledger by 4%. } }
