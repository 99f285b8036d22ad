-- Stands in for the loaders that fill a real warehouse. The rows are generated, and end today.
set TimeZone = 'UTC';
create schema app;
create schema payments;
create schema billing;
create schema reports;

create table app.customers as
select
  id,
  'Customer ' || id as name,
  ['us', 'us', 'us', 'ca', 'br', 'gb', 'de', 'de', 'jp', 'au', 'gb'][id % 11 + 1] as country,
  cast(current_date - cast(70 + id * 37 % 600 as integer) as timestamp) as created_at,
  now() as _loaded_at
from range(1, 1301) as ids (id);

-- Every fifth customer has cancelled, which leaves 1,040.
create table app.subscriptions as
select
  id + 5000 as id,
  id as customer_id,
  ['starter', 'starter', 'starter', 'team', 'team', 'team', 'business'][id % 7 + 1] as plan,
  1 + id * 13 % 24 as seats,
  created_at as started_at,
  case when id % 5 = 0 then created_at + to_days(cast(35 + id % 30 as integer)) end as cancelled_at,
  _loaded_at
from app.customers;

create table app.usage_events as
select
  customer_id,
  cast(current_date - cast(days_ago as integer) as timestamp) as occurred_at,
  seats * (customer_id * 7 % 90 + days_ago % 7) as api_calls,
  _loaded_at
from app.subscriptions, range(45) as days (days_ago)
where cancelled_at is null;

create temporary table billed as
select
  id * 100 + months as invoice_id,
  id as subscription_id,
  cast(started_at + to_months(cast(months as integer)) as date) as issued_on,
  seats * case plan when 'starter' then 1200 when 'team' then 2900 else 5900 end as seats_cents,
  (id + months) % 9 * 250 as usage_cents
from app.subscriptions, range(24) as periods (months)
where issued_on < coalesce(cancelled_at, current_date);

create table payments.invoices as
select invoice_id as id, subscription_id, issued_on, seats_cents + usage_cents as total_cents, now() as _loaded_at
from billed;

create table payments.invoice_lines as
select invoice_id, 'seats' as product, seats_cents as amount_cents, now() as _loaded_at from billed
union all
select invoice_id, 'usage', usage_cents, now() from billed where usage_cents > 0;

create table payments.charges as
select
  id + 9000000 as id,
  id as invoice_id,
  issued_on as charged_on,
  total_cents as amount_cents,
  case id % 61 when 0 then 'card_expired' when 1 then 'insufficient_funds' end as failure_code,
  _loaded_at
from payments.invoices;

create table payments.refunds as
select
  id as charge_id,
  charged_on as refunded_on,
  ['duplicate', 'goodwill', 'outage'][id % 3 + 1] as reason,
  amount_cents // 2 as amount_cents,
  _loaded_at
from payments.charges
where failure_code is null and id % 97 = 0;

-- The projection job fills these two.
create table billing.projections (
  run_date date,
  profile_id bigint,
  churn_probability decimal(3, 2),
  projected_mrr_cents bigint,
  projected_at timestamptz
);
create table reports.projection_runs (run_date date, finished_at timestamptz, profiles_written bigint);
