select
    brand,
    year(order_month) as order_year,
    sum(revenue) as revenue,
    cast(sum(returned_lines) as double) / sum(line_count) as return_rate
from {{ ref('dws_brand_months') }}
group by 1, 2
having sum(returned_lines) > 0
