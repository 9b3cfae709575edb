select
    customers.customer_id,
    customers.customer_name,
    customers.segment,
    nation.n_name as nation,
    region.r_name as region
from {{ ref('ods_customers') }} as customers
join {{ source('raw', 'nation') }} as nation on nation.n_nationkey = customers.nation_id
join {{ source('raw', 'region') }} as region on region.r_regionkey = nation.n_regionkey
