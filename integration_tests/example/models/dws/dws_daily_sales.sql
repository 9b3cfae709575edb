select
    order_date,
    region,
    segment,
    count(*) as line_count,
    sum(revenue) as revenue,
    sum(revenue) filter (where is_urgent) as urgent_revenue
from {{ ref('dwd_sales') }}
group by order_date, region, segment
