# Copy this to .github/workflows/sunup.yml in your dbt repository, where package.json depends on sunup.
# It needs two repository variables, for keyless authentication by Workload Identity Federation:
#   WORKLOAD_IDENTITY_PROVIDER  projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/PROVIDER
#   DEPLOY_SERVICE_ACCOUNT      an account with the deployer's roles (see docs/reference/roles.md)
name: sunup

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  simulate:
    # Needs no dbt, no credentials and no network.
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with: { node-version: 24, cache: npm }
      - run: npm ci
      - run: npx --no sunup run --mode simulate --scenario late-source

  deploy:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
    concurrency: { group: sunup-deploy, cancel-in-progress: false }
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with: { node-version: 24, cache: npm }
      - run: npm ci
      - uses: google-github-actions/auth@v3
        with:
          workload_identity_provider: ${{ vars.WORKLOAD_IDENTITY_PROVIDER }}
          service_account: ${{ vars.DEPLOY_SERVICE_ACCOUNT }}
      - uses: google-github-actions/setup-gcloud@v3
        with: { install_components: beta }
      - run: npx --no sunup deploy --verify
