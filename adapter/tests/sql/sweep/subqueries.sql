select id from t where k in (select k from u)
select id from t where x not in (select k from v)
select id, k in (select k from v), k not in (select k from e) from t
select id from t where x in (select y from u where u.k = t.k) or b
select id from t where x not in (select y from u where u.k = t.k)
select id from t where (k, g) in (select k, g from u)
select id, (k, g) in (select k, g from u) from t
select id from t where (k, x) not in (select k, z from v)
select id, (k, x) in (select (k, z) from v) from t
select id, l in (select [0, z] from v) from t
select id, x > any (select y from u), x <= all (select z from v where v.k = t.k) from t
select id from t where x <> all (select z from v) or x = all (select w from e)
select id, 1 in (select z from v), null in (select k from e) from t
select id from t where '1' in (select z from v)
select id from t where k::varchar in (select z::varchar from v)
select id from t where exists (select 1 from u where u.k = t.k and u.y <> t.x)
select id from t where not exists (select * from u where u.k = t.k) and exists (select 1 from e)
select id, case when exists (select 1 from u where u.y > t.x) then 1 else 0 end from t
select id from t where exists (select max(y) from u where u.k = t.k)
select id from t where exists (select 1 from u where u.k = t.k having count(*) > 1)
select id from t where exists (select 1 from u where u.k = t.k limit 1)
select id from t where exists (select 1 from u where u.k = t.k and exists (select 1 from v where v.k = u.y and v.z > t.x))
select id from t where exists (select 1 from u join v on u.k = v.k and v.z = t.x)
select id from t where exists (select 1 from u left join v on u.k = v.k and v.z = t.x where v.k is null)
select id from t where exists (select 1 where x > 1)
select id from t where x > (select avg(x) from t)
select id from t a where x = (select max(x) from t b where a.k = b.k)
select id, (select count(*) from u where u.k = t.k), (select sum(y) from u where u.k < t.k) from t
select id, (select count(*) + t.x from u where u.k = t.k + 1) from t
select id, (select coalesce(sum(y), -1) from u where u.k = t.k) from t
select id, (select y from u where u.id = t.id) from t
select id, (select y from u where u.k = t.k order by ts desc limit 1) from t
select id, (select list(y order by id) from u where u.k = t.k) from t
select id, array(select y from u where u.k = t.k order by id) from t
select id, (select count_if(y > 1) from u where u.k = t.k), (select histogram(y) from u where u.k = t.k) from t
select id, (select regr_count(y, id) from u where u.k = t.k), (select entropy(y) from u where u.k = t.k) from t
select id, (select count(distinct y) from u where u.k = t.k group by u.k) from t
select id, (select x + 1), (select (select max(z) + t.x from v)) from t
select id, (select sum(n) from unnest(l) c(n)), (select max(n) from (select unnest(l) as n)) from t
select id, (select s from t i where i.id = t.id + 1), (select j from t i where i.id = t.id - 1) from t
select (select count(*) from t), (select max(y) from u)
select (select null), (select 'a'), (select 1 where false) from v
select k, (select max(y) from u where u.k = t.k), count(*) from t group by k
select k, sum((select max(y) from u where u.k = t.x)) from t group by k
select k from t group by k having sum(x) > (select min(y) from u where u.k = t.k)
select k, sum(x) in (select y from u) from t group by k
select (select max(z) from v where v.k = t.k) as m, count(*) from t group by m
select k + 1, (select count(*) from u where u.k = t.k + 1) from t group by t.k
select id, sum(x) over (partition by (select max(z) from v where v.k = t.k)) from t
select id from t qualify rank() over (partition by k order by id) in (select z from v)
select id from t order by (select max(y) from u where u.k = t.k), id limit 3
select id, x + 1 as p, (select count(*) from u where y = p) from t
select id from t where k in (select k from u group by k having count(*) > 1)
select id from t where k in (select k from u order by id limit 2)
select id from t where k in (select k from u where y > t.x intersect select k from v)
select id, (with c as (select y from u where u.k = t.k) select max(a.y + b.y) from c a, c b) from t
with c as (select k, sum(y) as n from u group by k) select id, (select n from c where c.k = t.k) from t where k in (select k from c)
with c as (select k from u) select * from c where k in (select k + 1 from c) and k > (select min(k) from c)
select id, (select count(*) from u where u.g = ci.name) from ci
select id, (select count(*) from ci where ci.name = t.g) from t
select id, (select max(u.g || ci.name) from u where u.id < 5) from ci
select id from t where g in (select name from ci)
select id, (select max(t.s.a + y) from u) from t
select id, k = any ([1, 2]), k = any (l), k in l from t
select id, list_transform(l, lambda n: n + 1) from t where len(l) > (select min(z) from v)
select id, case when k = 99 then (select y from u where u.k = t.k + 50) end from t
select id, n from t left join lateral (select count(*) as n from u where u.k = t.k having count(*) > 1) on true
select id, (select stddev(y) from u where u.k = t.k), (select arg_max(y, id) from u where u.k = t.k) from t
select id, exists (select 1 from u where u.k = t.k offset 1) from t
select id, (select count(*) from u right join v on u.k = v.k and u.y = t.x) from t
with c as (select k, sum(x) as n from t group by k) select * from c a full join c b on a.k = b.k + 1 where coalesce(a.n, 0) < (select max(n) from c)
select id, (select coalesce(y, t.x, 9) from u where u.k = t.k order by id limit 1) from t
select id from t where exists (from u where u.k = t.k and u.ts = (select max(ts) from u p where p.k = u.k and p.ts <= t.ts))
select id from t where exists (from u where u.k = t.k and not exists (from u p where p.k = u.k and p.ts <= t.ts and p.ts > u.ts))
select id, (select count(*) from u where u.k = t.k and y > (select count(*) from v where v.k = u.k and z < t.x)) from t
select k, (select sum(t.x)) from t group by k
select k, exists (select 1 from u where u.y < max(t.x)) from t group by k
select k, (select count(*) from u where u.k = t.k and u.y <= sum(t.x)) from t group by k
select (select min(t.x)), (select max(t.x) + count(*) from v) from t
select k, (select sum(t.x)) as total from t group by k having (select count(t.x) from v limit 1) > 1 order by (select min(t.id))
select k, (select max(z) from v group by k having max(z) >= min(t.x) order by 1 limit 1) from t group by k
select k, (select count(*) from u join v on u.k = v.k and v.z < max(t.x)) from t group by k
select k, (select (select count(*) from v where z < max(t.x)) + count(*) from u) from t group by k
select count(*) from (select k from t group by k) a cross join (select k from t group by k) b
with m as (select k, max(x) as x from t group by k) select b.x from m a, m b, m c
select id, row(k) not in (select k from v) from t
select id, sum(x) over (partition by k, k), sum(x) over (partition by k, g) from t
