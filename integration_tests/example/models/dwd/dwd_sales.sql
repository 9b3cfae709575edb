select
    lines.order_id,
    lines.line_number,
    orders.order_date,
    orders.is_urgent,
    customers.region,
    customers.segment,
    part.p_brand as brand,
    lines.quantity,
    lines.revenue,
    lines.is_returned
from {{ ref('ods_order_lines') }} as lines
join {{ ref('ods_orders') }} as orders on orders.order_id = lines.order_id
join {{ ref('dwd_customers') }} as customers on customers.customer_id = orders.customer_id
join {{ source('raw', 'part') }} as part on part.p_partkey = lines.part_id
