{{ config(materialized='ephemeral') }}

select cast(date_trunc('month', {{ run_date() }}) - to_months(cast(months_ago as integer)) as date) as month
from range(24) as recent (months_ago)
