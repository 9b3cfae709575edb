select
    year(order_date) as order_year,
    region,
    count(distinct order_date) as trading_days,
    sum(revenue) as revenue,
    sum(urgent_revenue) as urgent_revenue
from {{ ref('dws_daily_sales') }}
group by 1, 2
