select
    o_orderkey as order_id,
    o_custkey as customer_id,
    o_orderdate as order_date,
    case o_orderstatus when 'F' then 'fulfilled' when 'O' then 'open' else 'partial' end as status,
    o_orderpriority in ('1-URGENT', '2-HIGH') as is_urgent,
    o_totalprice as total_price
from {{ source('raw', 'orders') }}
