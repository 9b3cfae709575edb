select k from t union select k from u
select k, g from t union all select y, 'x' from u union all select null, null
select k from t intersect select k from u
select k from t intersect all select k from v
select k, g from t except select k, g from u
select k from t except all select k from u except all select k from v
select k from t union select k from u except select k from v intersect select k from e
select k, x from t union all by name select y, k from u
select k, x from t union by name select z as "X", 1.5 as k from v
select d from t union select f from t union select 1
select k from t union all select g from u
select null as n from t union all select ts from u
select '2024-01-01' as n from v union all select ts from u
select '1' as n from v union all select k from u
select null as n from v union all select null from e union all select b from t
select * from (select null as n from v) union all select g from u
with c as (select null as n, k from v) select coalesce(n, 'a'), k from c
select 1 as n from v union all select x::tinyint from t
select k from t union select k from u order by k desc limit 2
select k as a from t union all select y as b from u order by b limit 3
(select id from t order by id limit 2) union all (select id from u order by id desc limit 2)
select k, count(*) from (select k from t union all select k from t) group by k
select k, k from t union select k, y from u
select s from t union select {a: y, b: g} from u
select lower(name) from (select name from ci union select g from t)
select count(*) from (select name from ci intersect select g from t)
select id, unnest(l) from t
select id, unnest(l), unnest([1, 2]), generate_subscripts(l, 1) from t
select id, unnest(s) from t
select id, unnest([s, s], recursive := true) from t
select id, unnest(l) + 1 as n, unnest(null) from t
select id, n from t, unnest(l) c(n)
select id, c.* from t cross join unnest(l) with ordinality c(n, place)
select id, n from t left join unnest(l) c(n) on true
select id, n from t left join unnest(l) c(n) on n > 0
select id, c from t, unnest(l) as c
select id, unnest.a from t, unnest([s])
select n, count(*) from (select unnest(l) as n from t) group by n
select id, unnest(string_split(g || ',z', ',')) from t order by 1, 2 limit 4
select t.id, key, value from t, json_each(j) where key = 'a'
select t.id, e.fullkey from t, json_tree(j) e
select id, n from t, range(x) r(n)
select id, generate_series from t, generate_series(1, k)
select range, count(id) from range(5) left join t on k = range group by range
select day, count(id) from generate_series(date '2024-01-01', date '2024-01-05', interval 1 day) s(day) left join t on ts::date = day group by day
select * from range((select count(*) from v))
select * from (values (1, 'one'), (2, 'two'), (null, null)) c(k, word) left join v using (k)
values (1, 2.5), (2, null) -- constant
select * from (values (1), ((select max(z) from v)))
select 1 as one, 'a' -- constant
select * from e
from t
select * from all_types
select distinct * exclude (id) from all_types
select count(*), columns(* exclude (id)) from all_types group by all
select a.id, b.* from all_types a left join all_types b on a.id = b.id + 1
select * from all_types qualify row_number() over (partition by id % 2 order by id) = 1
select id % 2, min(columns(* exclude (id))), count(columns(* exclude (id))) from all_types group by 1
select * exclude (id) from all_types except all select * exclude (id) from all_types where id = 4
select * from all_types order by id desc limit 2
select g::mood, count(*) from (select ['sad', 'ok'][k] as g from t) group by 1
select x::variant as n, union_value(a := g), map {'k': x}, [x, k]::int[2] from t
select id, unnest([[x, k], l], max_depth := 2) from t
select *, r, range, r.range from range(2) r, v
select day, count(id) from range(date '2024-01-01', least(current_date, date '2024-01-04'), interval 1 day) r(day) left join t on ts::date = day group by day
select d.day, count(id) from (select unnest(generate_series(min(ts)::date, max(ts)::date, interval 1 day)) as day from t) d left join t on ts::date = d.day group by 1
with recursive days(day) as (select date '2024-01-01' union all select day + 1 from days where day < '2024-01-05') select day, count(id) from days left join t on ts::date = day group by day
with spine as (select row_number() over (order by 1) as n from range(5)) select n, count(id) from spine left join t on k = n group by n
select * from lateral unnest([10, 20]) with ordinality as r(n, place), v
select distinct unnest(l) from t
select unnest(l) as n, count(*) from t group by n
select k, unnest(generate_series(current_date - 1, current_date, interval 1 day)) from v
-- partial
with recursive r(n) as (select min(k) from v union all select n + 1 from r where n < 3) select n, count(id) from r left join t on k = n group by n
with recursive r as (select id, k from t where id = 1 union select t.id, t.k from t join r on t.id = r.id + 1) select * from r join v using (k)
with recursive r(k, n) using key (k) as (select k, 0 from per_key union all select k, n + 1 from r where n < 2) from r
select k, count(*) from t where random() < 2 group by k
-- full
select id, unnest(s), unnest(l) from t order by id, 4 limit 3
select k + 1 from t union select y from u order by k + 1 limit 2
select id from t using sample 100 percent (bernoulli)
select id from t where random() < 2
