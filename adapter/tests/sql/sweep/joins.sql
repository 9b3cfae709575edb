select t.id, u.id from t right join u on t.k = u.k
select * from t full join u on t.k = u.k and t.x > u.y
select * from t full join u using (k)
select k, t.k, u.k, v.k from t full join u using (k) full join v using (k)
select * from u right join v using (k)
select * from v left join u using (k) right join e using (k)
select u.*, v.* from u full join v using (k)
select v.*, u.* from u right join v using (k)
select * exclude (k) from u join v using (k)
select * replace (k + 1 as k) from u full join v using (k)
select * from u natural join v
select * from u natural full join v natural left join e
select * from u join (select k::bigint as k, z from v) using (k)
select * from u full join (select k::decimal(4, 1) as k, z from v) using (k)
select * from u join (select k as "K", z from v) using (k)
select * from (u join v using (k)) join (e join t using (k)) using (k)
select j.* from (u join v using (k)) as j
select * from u, v
select * from v a cross join v b where a.z < b.z
select * from u semi join v on u.k = v.k and v.z >= u.y
select * from u anti join v using (k)
select * from u anti join v on u.y < v.z semi join t on t.id = u.id
select t.id, u.id from t join u on t.x between u.y - 1 and u.y + 1
select t.id, u.id from t left join u on t.k = u.k or t.x = u.y
select t.id, u.id from t full join u on t.x < u.y
select t.id, u.id from t left join u on t.k is not distinct from u.k
select t.id, u.id from t left join u on t.k + 1 = u.k * 2 and t.b
select t.id, u.id from t left join u on false
select t.id, u.id from t full join u on true
select t.id, u.id from t left join u on t.k = u.k where u.id is null
select t.id, u.id from t join u on t.k::varchar = u.k
select t.id, u.id from t join u on t.f = u.y
select t.id, u.y, z, w from t left join u on t.k = u.k left join v on v.k = u.y left join e on e.k = coalesce(v.z, 1)
select t.id, u.y, z from t left join (u join v on u.k = v.k) on t.k = u.y
select t.id, one from t left join (select k, 1 as one from u) c on t.k = c.k
select a.id, b.id, c.id from t a join t b on a.k = b.x full join t c on b.id = c.id + 1
select t.id, u.id from t asof join u on t.k = u.k and t.ts >= u.ts
select t.id, u.id from t asof left join u on t.ts < u.ts
select * from u asof left join (select k, ts, x from t) using (k, ts)
select v.k, t.id from v asof right join t on v.k >= t.id
select v.k, u.id from v asof full join u on v.k = u.k and v.z <= u.id
select t.id from t asof semi join u on t.k = u.k and t.ts >= u.ts
select t.id from t asof anti join u on t.k = u.k and t.ts >= u.ts
select t.id, u.id from t asof join u on t.k = u.k and t.ts >= u.ts where u.y > 1
select t.id, u.id from t asof left join u on t.k = u.k and t.ts >= u.ts and u.y > 1
select t.id, u.id from t asof left join u on t.k <> u.k and t.ts >= u.ts
select t.id, y from t, lateral (select y from u where u.k = t.k)
select t.id, y from t left join lateral (select y from u where u.k = t.k order by u.id desc limit 2) on true
select t.id, n from t, lateral (select count(*) as n from u where u.y > t.x)
select t.id, p, q from t, lateral (select x + 1 as p), lateral (select p * 2 as q where p > 1)
select t.id, p from t left join lateral (select x + 1 as p where x > 0) on true
select t.id, c.* from t, lateral (select u.g, sum(y + t.x) from u where u.k = t.k group by u.g) c
select t.id, c.* from t, lateral (select y from u where u.k = t.k union select z from v where v.k = t.x) c
select t.id, c.* from t, lateral (select y, z from u full join v on u.k = v.k where coalesce(u.k, v.k) = t.k) c
select t.id, c.* from t, lateral (select rank() over (order by y) from u where u.k = t.k) c
select t.id, c.* from t, lateral (select y from u where u.k = t.k order by id limit 1 offset 1) c
select t.id, c.* from t, lateral (select g, count(*) from u where u.k = t.k group by rollup (g)) c
select t.id, c.* from t, (values (x), (k)) c(n)
select t.id, u.id from t left join u on t.k = u.k and u.y in (select z from v)
select t.id, u.id from t left join u on t.k = u.k and t.x > (select min(z) from v)
select t.id, u.id from t full join u on t.k = u.k and exists (select 1 from v where v.k = t.x)
select t.id, u.id from t left join u on u.id = (select max(id) from u i where i.k = t.k)
select t.id, u.id from t join u on exists (select 1 from v where v.k = t.k and v.z = u.y)
select t.id, u.id from t left join u on t.k = u.k and u.ts < current_date
select ci.id, t.id from ci join t on ci.name = t.g
select ci.id, t.id from t left join ci on ci.name = t.g
select a.id, b.name from ci a full join ci b on a.name = b.name and a.id < b.id
select ci.id, n from ci join (select g, count(*) as n from t group by g) on name = g
select t.id, u.id from t join u on upper(t.g) = u.g collate nocase
select a.id from (select id, g::int as n from (select id, if(b, g, k::varchar) as g from t) where g similar to '[0-9]+') a join u on a.n = u.y
select * from v a join v b using (k, z) join v c using (z)
select t.id, u.id from t left join u on u.k = t.k and u.ts = (select max(ts) from u p where p.k = u.k and p.ts <= t.ts)
select t.id, u.id from t left join u on t.b and t.k = u.k and t.x not in (select z from v where v.k = u.k)
select t.id from t semi join u on u.y in (select z from v where v.k = t.k)
select t.id from t anti join u on t.k = u.k and exists (from v where v.k = t.k and v.z < u.y)
select t.g, count(*), count(y), sum(y), min(u.ts), max(u.g) from t left join u on t.k = u.k and y > 0 group by t.g
select count(*), count(z), sum(z) from u left join v using (k)
select u.k, sum(d), count(t.id) from u left join t on t.k = u.k and t.g = u.g group by u.k
-- full
select * exclude (u.k) from u join v using (k)
select * exclude (v.k) from u join v using (k)
select * from (select id from t) positional join (select y from u)
