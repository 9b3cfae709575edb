select
    customer_id,
    count(*) as order_count,
    count(*) filter (where status = 'open') as open_orders,
    sum(total_price) as lifetime_value,
    min(order_date) as first_order_date,
    max(order_date) as last_order_date
from {{ ref('ods_orders') }}
group by customer_id
