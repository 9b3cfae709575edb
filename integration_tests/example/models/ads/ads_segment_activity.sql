select
    customers.region,
    customers.segment,
    count(*) as customers,
    count(orders.customer_id) as buying_customers,
    sum(orders.open_orders) as open_orders,
    avg(orders.lifetime_value) as average_lifetime_value
from {{ ref('dwd_customers') }} as customers
left join {{ ref('dws_customer_orders') }} as orders on orders.customer_id = customers.customer_id
group by customers.region, customers.segment
