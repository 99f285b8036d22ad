select profile_id, amount from {{ source('billing', 'invoices') }}
