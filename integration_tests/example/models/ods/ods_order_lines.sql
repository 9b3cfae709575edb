select
    l_orderkey as order_id,
    l_linenumber as line_number,
    l_partkey as part_id,
    l_quantity as quantity,
    cast(l_extendedprice * (1 - l_discount) as decimal(18, 4)) as revenue,
    l_returnflag = 'R' as is_returned
from {{ source('raw', 'lineitem') }}
where l_quantity > 0
