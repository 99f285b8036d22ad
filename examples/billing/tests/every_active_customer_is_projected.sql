-- This test spans both halves of the night, so it waits for the projection.
select customer_id from {{ ref('dim_customers') }} where is_active
except
select customer_id from {{ ref('stg_projections') }}
