select
    brand,
    cast(date_trunc('month', order_date) as date) as order_month,
    count(*) as line_count,
    count(*) filter (where is_returned) as returned_lines,
    avg(quantity) as average_quantity,
    sum(revenue) as revenue
from {{ ref('dwd_sales') }}
group by 1, 2
