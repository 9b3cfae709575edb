select k, count(*), count(x), sum(x), avg(x), min(g), max(ts), sum(d), avg(d), sum(f), avg(f) from t group by k
select count(*), sum(x), avg(d), min(x), max(g), sum(f), bool_and(b), bool_or(b), count_if(b), sum(b) from t
select k, count(distinct x), sum(distinct x), avg(distinct d), count(distinct g), count(*) from t group by k
select count(distinct x), count(distinct (k, g)), count(distinct l) from t
select k, count(*) filter (x > 0), sum(x) filter (where b), count(distinct x) filter (g = 'a') from t group by k
select k, sum(1), count(null), max(null), min('a'), sum(null), avg(2.5) from t group by k
select k, stddev(x), var_pop(f), corr(x, id), covar_samp(x, f), regr_slope(x, id), sem(x), product(x) from t group by k
select k, median(x), quantile_cont(d, [0.25, 0.5]), quantile_disc(x, 0.9), mad(x) from t group by k
select k, percentile_cont(0.3) within group (order by x desc), percentile_disc(0.5) within group (order by g) from t group by k
select k, list(x order by id), string_agg(g, '-' order by id desc), array_agg(distinct g order by g) from t group by k
select k, first(x order by id), last(g order by ts), any_value(x order by id), arg_min(g, id), max_by(x, ts) from t group by k
select k, max(x, 2), arg_max(id, ts, 2), bit_and(x), bit_or(x), bit_xor(x), histogram(g) from t group by k
select k, approx_count_distinct(x), kahan_sum(f), favg(f), entropy(g), geomean(id), weighted_avg(x, id) from t group by k
select k, avg(ts), avg(to_days(x)), max(l), min(s), max(b), max(j), sum(x::hugeint), sum(f::float) from t group by k
select k, list_sort(json_group_array(x)::int[]), len(json_keys(json_group_object(id, x))) from t group by k
select stddev(x), var_samp(x), var_pop(d), stddev_pop(id) from t
select max(l), min(s), count(distinct s) from t
select arg_max(g, id), min_by(x, ts) from t
select k, g, sum(x), grouping(k, g), grouping_id(g) from t group by rollup (k, g)
select k, g, count(distinct x), median(x) from t group by grouping sets ((k), (g), (k, g), (k))
select k, g, b, count(*), max(k) from t group by k, cube (g, b) having grouping(g) = 0 or count(*) > 1
select k + 1, coalesce(g, 'all'), sum(k) from t group by cube (k + 1, g)
select k, 1 as one, count(*) from t group by rollup (k, one)
select k, count(*) from t group by rollup (k, k)
select k from t group by rollup (k)
select count(*) from t group by ()
select k, g, sum(x) from t group by all
select k + 1 as p, p * 2, 'c', sum(x) + 1 from t group by all
select k, g from t group by all
select 'c', count(*) from e group by all
select 'c' as c, count(*) from e group by c
select 1, 2 from t group by all
select k, current_date, count(*) from t group by all
select 1 from t having count(*) > 3
select k from t group by k having max(x) > 1 and k > 0
select s, l, count(*) from t group by s, l
select s.a, count(*) from t group by s.a
select s.a, count(*) from t group by s
select f, j, to_days(x), count(*) from t group by 1, 2, 3
select (k, g), count(*) from t group by (k, g)
select n, count(*) from (select k, count(*) as n from t group by k) group by n
select max(total), min(total) from per_key
select distinct k, g from t
select distinct count(*) from t group by k
select distinct on (k) k, id from t order by k, ts desc
select distinct on (k, g) * from t order by id
select distinct on (1) x % 2 as p, id from t order by 1, 2 desc
select distinct on (k) k, sum(x) from t group by k, g order by k, g
select lower(name), n from (select name, count(*) as n from ci group by name)
select count(distinct name), lower(max(name)) from ci
select k, list(id), first(id), last(x), string_agg(g) from (select * from t order by ts desc) group by k
select k, list(id) from sorted where x > 0 group by k
with o as (select id, k from t order by x, id), p as (select k, id + 1 as n from o) select k, list(n) from p group by k
select k, arg_max(id, b), arg_min(id, k) from (from t order by id desc) group by k
select k, json_group_array(id) from (from t order by id desc) group by k
select k, first(id) from (select k, id from t order by id desc limit 6) group by k
select k, list(id) from (select k, id from t order by id desc) group by k having count(*) > 1
select k, total_of(x), total_of(x, factor := 3), overloaded(x), overloaded(x, 1) from t group by k
select unnest(list(x order by id)), k from t group by k
select k, x.sum(), g.max().upper() from t group by k
select k, variance(d), stddev_pop(x) filter (b), var_samp(x + 1000), stddev(id::bigint) from t group by rollup (k)
select first(x order by id desc), any_value(k order by id), count(*), max_by(g, id) filter (b) from t
select id from t where x < (select arg_max(y, id) from u)
select k, count(distinct l), count(distinct to_days(x)) from t group by k
select k, max(case when x > 0 then ln(x) end) from t group by k
select upper(T.g) || 'x', count(*) from t group by UPPER(g)
select k, count(*) filter (ts < current_date), max(current_date - ts::date) > 0 from t group by k
select k, max(current_date), count(*) filter (current_date > date '2020-01-01') from t group by k
-- partial
select k, median(x) from t group by rollup (k)
-- full
select k, k as again from t group by rollup (1, 2)
select count(u.*) from t left join u using (id)
select bit_or(x), bit_and(x), approx_count_distinct(g) from t
select median(x) from t
select list(id order by id) from t
