select id, row_number() over w, rank() over w, dense_rank() over w, ntile(2) over w, percent_rank() over w, cume_dist() over w from t window w as (partition by k order by id)
select id, lag(x) over w, lead(x, 2, -1) over w, lag(x ignore nulls) over w, nth_value(g, 2) over w from t window w as (partition by k order by ts)
select id, first_value(x ignore nulls) over (partition by k order by id rows between current row and unbounded following) from t
select id, sum(x) over (partition by k order by id rows between 1 preceding and 1 following exclude current row) from t
select id, sum(x) over (partition by g order by x range between 1 preceding and current row exclude ties) from t
select id, count(*) over (partition by g order by x groups between 1 preceding and 1 following exclude group) from t
select id, avg(f) over (partition by g order by ts range between interval 1 day preceding and current row) from t
select id, sum(x) over (partition by g order by x range between unbounded preceding and unbounded following) from t
select id, sum(x) over (partition by g order by x range between current row and unbounded following) from t
select id, sum(x) over (partition by g order by x groups unbounded preceding), sum(x) over (partition by g order by id rows unbounded preceding) from t
select id, sum(x) over (partition by g order by id rows id % 3 preceding) from t
select id, count(distinct x) over (partition by k), sum(x) filter (b) over (partition by g), median(x) over (partition by k, g) from t
select id, list(x order by id desc) over (partition by k), rank(order by x) over (partition by k) from t
select id, fill(x) over (partition by k order by id) from t
select id, group_concat(id) over (partition by k), any_value(id) over (partition by k), arg_min(id, k) over (partition by k) from (from t order by id desc)
select id, sum(x) over (partition by k % 2, s.a), max(x) over (partition by l) from t
select k, g, sum(sum(x)) over (partition by k), rank() over (partition by k order by count(*)) from t group by k, g
select k, g, rank() over (partition by grouping(g) order by sum(x)) from t group by rollup (k, g)
select * from t qualify row_number() over (partition by k order by ts desc) = 1
select id, rank() over (partition by k order by x) as r from t qualify r <= 2 and id > 1
select id, rank() over (partition by k order by x) as x from t qualify x = 1
select id, rank() over (partition by k order by id) as r, r + 1 as n from t
select id, x + 1 as p, sum(p) over (partition by p) from t
select distinct k, max(x) over (partition by k) from t
select k, z, row_number() over (partition by k order by z) from v
select * from (select id, k, sum(x) over (partition by k) as n from t) a join u on a.n = u.y
select id, count(*) over (partition by name) from ci
select id, row_number() over (partition by k) from (from t order by id desc)
select id, geomean(id) over (partition by k) from t
select id, x from t order by x desc, id limit 3
select id from t order by x nulls first, id limit 3 offset 2
select k, sum(x) as n from t group by k order by n desc, k limit 2
select * from v order by all limit 3
select * from v order by all desc limit 1 + 1
select count(*) from (select * from t limit 4)
select id from t limit 0 -- empty
select id from t order by id limit null
select distinct k from t order by k limit 2
select id from t order by id fetch first 2 rows only
select * from (select id from t order by id desc limit 5) order by id limit 2
(select id from t order by id desc limit 5) order by id limit 2
select * from (select id from t order by id desc) limit 2
select id from ci order by name, id limit 2
select id from t order by g collate nocase desc, id limit 2
select id, sum(x) over (partition by k) from t order by id
select * from (select distinct on (k) k, id from (from t order by id desc))
select k, sum(id) over (partition by k rows between 1 preceding and current row) from (from t order by id desc)
select distinct k from t order by max(x) over (partition by k), k limit 2
select * from (select k, sum(x), row_number() over (order by sum(x) desc, k) as r from t group by k) where r <= 2
select id from t qualify row_number() over (order by x, id) = 3 and id > 1
select date '2024-01-01' + (row_number() over (order by n) - 1)::int as day from generate_series(1, 40) s(n) -- constant
with recursive days(day) as (select date '2024-01-01' union all select day + 1 from days where day < '2024-01-09') from days -- constant
select k, rank() over (order by sum(x)) from t group by k
select k, sum(x) from t group by k order by k offset 1
select id, x - avg(x) over (), count(*) over (), max(g) over (), count(distinct k) over (), sum(f) filter (b) over () from t
select id, sum(x) over (partition by 1), min(x) over (order by id rows between unbounded preceding and unbounded following) from t
select id from t qualify x = max(x) over ()
select id, row_number() over (order by id), lag(x) over (order by ts), lead(g, 2, 'none') over (order by id), sum(d) over () from t
select id, rank() over w, dense_rank() over w, count(*) over w, sum(d) over w, avg(d) over w, avg(f) over w, bool_or(b) over w from t window w as (order by k desc, g nulls first)
select id, rank() over (order by x rows 1 preceding), dense_rank() over (order by x) from t qualify rank() over (order by x) <= 5
select id, sum(f) over w, count_if(b) over w, max(l) over w, last_value(x ignore nulls) over w from t window w as (order by id rows between unbounded preceding and 1 preceding)
select id, median(x) over w, list(g) over w, nth_value(x, 2) over w, count(distinct k) over w from t window w as (order by id rows between 2 preceding and 1 following)
select id, sum(x) over (order by ts range between interval 1 day preceding and interval 8 hour following), count(*) over (order by ts range interval 1 month preceding) from t
select id, sum(x) over (order by ts::date desc range 1 preceding), sum(x) over (order by d range 0.5 preceding exclude ties), count(*) over (order by f range 0.4 preceding) from t
select id, sum(x) over (order by (id + 1)::ubigint range 2 preceding), sum(x) over (order by k groups unbounded preceding) from t
select id, rank() over (order by k, l desc), row_number() over (order by k, s, id) from t
select id, name, rank() over (order by name), row_number() over (order by name desc, id) from ci
select id, g, dense_rank() over (order by g collate nocase), count(*) over (order by g) from u
select k, z, row_number() over (order by k, z) from v
select row_number() over (), row_number() over (order by 1), row_number() over (order by (select null)) from t
select *, row_number() over (order by id) from all_types
select a.id, y from (select id, row_number() over (order by id desc) as n from t) a join u on a.n = u.id
-- partial
select k, percent_rank() over (order by sum(x)) from t group by k
select id, y from (select id from t order by id limit (select count(*) from v)) join u using (id)
-- full
select id, row_number() over (order by id), ntile(3) over (order by id) from t
select id, cume_dist() over (order by x) from t
select id, median(x) over () from t
select id, median(x) over (order by id) from t
select id, sum(x) over (order by id rows between current row and unbounded following) from t
select id, lag(x, id % 2) over (order by id) from t
select id, rank() over (order by l) from t
select id from t order by id limit 50 percent
