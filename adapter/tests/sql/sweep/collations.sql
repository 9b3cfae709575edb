select n, u.id from (select id as n, name from ci union all select id, g from t) join u on name = g
select n, u.id from u left join (select id as n, g as name from t union all select id, name from ci) on name = g
select lower(name), count(*) from (select g as name from u union all select name from ci) group by name
select id from (select id, g as name from u union all select id, name from ci) where name = 'B'
select c.id, u.id from (select ci.id, name from ci full join v on id = k) c join u on name = g
select id, (select name from ci where ci.id = u.id) = 'A' from u
select id, (select name from ci where id = 2) = g from u
select ci.id, r from ci join (select g, row_number() over (partition by g order by id) as r from u) on name = g
select u.id, n from u left join (select name, count(*) as n from ci group by name) on name = g
select id from ci where name not in (select g from u where g is not null)
select id, exists (select 1 from u where u.g = ci.name and u.id > ci.id) from ci
select ci.id, u.id from ci asof join u on ci.name = u.g and ci.id >= u.id
select ci.id, u.id from ci join u on name || '' = g
select n from (select g collate nocase as c, count(*) as n from u group by c)
select u.id, c.id from u join (select id, name from ci order by id limit 3) c on name = g
select id, name from ci where name > (select min(g) from u)
