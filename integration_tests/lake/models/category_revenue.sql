select
    category,
    count(*) as orders,
    count(*) filter (is_returned) as returned,
    sum(revenue) filter (not is_returned) as revenue
from {{ ref('sales') }}
group by category
