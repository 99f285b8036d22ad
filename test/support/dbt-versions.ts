/** What installs each dbt that is tested. 1.11 is the one in .venv. */
export const VERSIONS = {
  "1.8": ["dbt-core==1.8.10", "dbt-duckdb==1.8.4"],
  "1.11": undefined,
  // The newest builds of its parser download a file from GitHub as they install, so take one that is a wheel.
  "1.12": ["--only-binary=dbt-core-experimental-parser", "dbt-core==1.12.0", "dbt-duckdb==1.12.0"],
};
