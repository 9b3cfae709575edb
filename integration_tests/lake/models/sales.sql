select
    orders.order_id,
    products.category,
    orders.quantity * products.price as revenue,
    returns.order_id is not null as is_returned
from {{ source('lake', 'orders') }} as orders
join {{ source('lake', 'products') }} as products using (product_id)
left join {{ source('lake', 'returns') }} as returns on returns.order_id = orders.order_id
