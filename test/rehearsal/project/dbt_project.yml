name: rehearsal
version: "1.0"
profile: rehearsal
models:
  +materialized: table
