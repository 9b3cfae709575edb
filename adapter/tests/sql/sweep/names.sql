select x + 1 as p, p * 2 as q from t where q > 2
select x + 1 as x, x * 2 as q from t where x > 1
select k as x, x as k from t order by x, k, id limit 4
select -id as id from t order by id limit 2
select -id as id from t order by id + 0 limit 2
select -id as id from t order by t.id limit 2
select -id as p from t order by p + 0 limit 2
select k % 2 as k, count(*) from t group by k
select k % 2 as p, count(*) from t group by p having p = 1
select k, sum(x) as x from t group by k having x > 2
select k, sum(x) as x from t group by k having sum(x) > 2
select k + 1 as k, count(*) from t group by k having k > 1
select sum(x) as x from t having x > -5
select k, sum(x) as n, n / count(*) from t group by k
select k, sum(x) as x, x + 1 as p from t group by k, x
select x as p, k as p, p + 1 from t
select x as p, alias.p + 1 from t
select distinct on (x) -x as x, id from t order by x, id
select id, id, id as "ID", t.id from t
select * from (select id, id, k as id from t)
select id_1 from (select * from t join u on t.id = u.id)
select "(x + 1)", "count_star()" from (select x + 1, count(*) from t group by 1)
select "ID", T.K from T
select #2, #1 from t order by #2 limit 2
select main.t.id, memory.main.t.k, memory.t.x from main.t
select main.t.id, other.t.o from main.t join other.t on main.t.id = other.t.id
select t, u from t join u using (id)
select c from (select k, z from v) c
select s.a, t.s.b, s['a'], (s).b, s.* from t
select s.* exclude (a) from t
select s.a from t, (select 1 as a) s
select a, b from t c(a, b)
with t as (select k from t where k > 0), u(n) as (select k + 1 from t) select * from u, t
with c as materialized (select k from t) select * from (with c as (select k + 1 as k from c) select * from c) join c using (k)
with unused as (select nothing from nowhere) select id from t
with recursive c as (select k from t union all select k from u) select * from c
select * from other.own
select * from other.mixed
with t as (select 1 as id, 2 as o) select * from other.own, per_key
select a.k, b.total from per_key a join per_key b on a.k = b.k + 1
select * from "Odd Names"
select "key", sum("a b") as "Sum ""it""", max("select"), min(_sign) as _sign, count("é""'") from "Odd Names" group by 1
select id, 's1_t', 'it''s {} \n', e'a\nb', $$x;$$ from t
select * exclude (l, s, j) replace (x * 2 as x) rename (g as h) from t
select t.* exclude (id), u.* exclude (k, g, ts) from t join u on t.id = u.id
select columns('^[kx]$') + 1 from t
select min(columns('^(k|x)$')) as "min_\1", max(columns(['id', 'g'])) from t
select columns(lambda c: c like '%d') from t
select columns(['x', 'id']) from t
select id from t where columns('^[kx]$') > 0
select coalesce(*columns(['k', 'x'])), [*columns('^(k|x)$')] from t
select struct_pack(*columns(['k', 'x'])) from t
select * like '%d' from t
select * similar to '.' from t
select columns(*)::varchar from v
select * from v order by columns(*) limit 2
select hash(v), md5(concat_ws('|', unpack(columns(*)))) from v
from t select id where x > 0
select p: x + 1, q: k from c: t
select list_transform(l, lambda n: n + x), list_filter(l, lambda n, i: i > k), list_reduce([1, x], lambda a, b: a + b) from t
select list_transform(l, lambda x: list_transform(l, lambda k: x + k + id)), [n * 2 for n in l if n > 0] from t
select list_transform([s], lambda r: r.a), l.list_sum(), g.upper().lower(), t.g.len() from t
select j->'a', j->>'$.c.h', upper(j->'c'->>'h'), j.c.h, j['l'][1], (j->>'a')::int + 1 from t
select l[1], l[-1], l[2:], l[:1], l[1:3:2], l[:-:-1], g[1:1], g[2:] from t
select x // 2, x ** 2, -x, +x, ~x, x & 1, x << 0 is null, @x, abs(x)!, - -x, 1 - -1, 2 ^ x from t where x >= 0
select g like 'a%', g not ilike 'A', g similar to 'a|b', g glob '*', g ~ 'a', g like 'a!%' escape '!', g ^@ 'a' from t
select b is true, b is not false, b is unknown, x isnull, x not between 1 and 2, x not in (1, null), (k, x) < (2, 2) from t
select case k when 1 then 'a' end, if(b, 1, 2.5), ifnull(x, 0), nullif(k, 1), greatest(x, k), try(ln(x)), try_cast(g as int) from t
select extract(day from ts), ts + interval (x) day, interval '1 day' * k, ts at time zone 'UTC', date_trunc('week', ts), date '2024-01-01' + x, strftime(ts, '%Y') from t
select substring(g from 1 for 1), position('a' in g), trim(both 'a' from g), overlay(g placing 'z' from 1), left(g, 1), g || x from t
select 1e2, 1.50, 1_000, 0x10, 9223372036854775808, -2147483648, .5, 'a'::blob, x'41', b'01', [], {a: 1}, array[1, x], row(1, x) from t
select typeof(x), typeof(null), round(d, 1), x::decimal, g::varchar(3), current_schema(), current_user, current_role from t
select plus(x), plus(x, b := k), typed(x), other.twice(x) from t
select id, lookup(k), lookup(x + 1) from t
select * from rows_of(1)
select t.id, r.y from t, rows_of(t.x) r
select * from above(low := 0)
select * from above()
select * from query_table('v')
select * from query('select k from v')
select * from named_table('v')
select id, ts < now(), current_date - ts::date > 0 from t where ts > current_timestamp - interval 100 year
select id, age(ts) > interval 1 day, ago(interval 1 day) > ts from t
pivot (select k, g, x from t) on g in ('a', 'b') using sum(x)
pivot t on g in ('a', 'b' as bee, null) using sum(x) as total, count(*) group by k
pivot t on k in (0, 1), b in (true, false) using max(x) + 1 group by g
pivot v on k in (0, 1)
pivot t on d in (0.5, 1) using count(*) group by k
select * from (select k, g, x from t) pivot (sum(x), max(x) for g in (a, b)) p
unpivot (select id, k, x from t) on k, x
unpivot (select id, k, x from t) on columns(* exclude (id)) into name what value amount
select * from (select id, k, x from t) unpivot include nulls (amount for what in (k as 'key', x))
select * from (select id, k, x, d, f from t) unpivot ((p, q) for what in ((k, d) as one, (x, f)))
unpivot (select id, k, g from t) on k::varchar, g
select to_json(struct_pack(K, t.x)), to_json(struct_pack(*columns(['k', 'x']))) from t
select t.id, u from t left join u using (id)
select k, "T".x from t order by "T".id limit 2
-- full
pivot (select k, ['sad', 'ok'][x]::mood as m from t) on m in mood using count(*)
select rowid >= 0, k from v
pivot v on k in (select 1) using sum(z)
select alias(x) from t
select column_name from (describe v)
