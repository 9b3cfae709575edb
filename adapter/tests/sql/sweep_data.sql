create table t (
    id int, k int, g varchar, x int, d decimal(8, 2), f double, ts timestamp, b boolean,
    l int[], s struct(a int, b varchar), j json
);
create table u (id int, k int, g varchar, y int, ts timestamp);
create table v (k int, z int);
create table e (k int, w int);
create table ci (id int, name varchar collate nocase);
create table "Odd Names" ("Key" int, "a b" int, "select" varchar, rowid int, _sign int, "é""'" int);
create type mood as enum ('sad', 'ok', 'glad');
create macro pick(id, salt, n) as nullif((id * id * 7 + id * salt + salt * salt) % 11 % (n + 1), n)::int;
create macro t_rows(low, high) as table
    select id, pick(id, 1, 4), ['a', 'b', 'c'][pick(id, 2, 3) + 1], pick(id, 3, 7) - 2, pick(id, 4, 9) / 4,
        pick(id, 5, 6) * 0.3, timestamp '2024-01-01' + to_hours(id * 7), pick(id, 6, 2) = 1,
        range(pick(id, 7, 4)), {a: pick(id, 8, 3), b: 'n' || pick(id, 9, 2)},
        json_object('a', pick(id, 10, 3), 'c', json_object('h', 'v' || id % 2), 'l', [1, id % 3])
    from range(low, high) r(id);
create macro u_rows(low, high) as table
    select id, pick(id, 3, 5), ['a', 'A', 'b'][pick(id, 5, 3) + 1], pick(id, 8, 6), timestamp '2024-01-01' + to_hours(id * 11)
    from range(low, high) r(id);
insert into t from t_rows(1, 15);
insert into u from u_rows(1, 10);
insert into v values (0, 1), (0, 1), (1, 2), (2, null), (7, 3);
insert into ci values (1, 'a'), (2, 'A'), (3, 'b'), (4, null);
insert into "Odd Names" values (1, 2, 'x', 1, 1, 1), (1, 2, 'x', 1, 1, 1), (2, 3, 'y', 1, -1, 2);
create table all_types as select * replace (small_enum::varchar as small_enum) from (
    select row_number() over () as id, * exclude (medium_enum, large_enum) from test_all_types()
);
create schema other;
create table other.t (id int, o int);
insert into other.t values (1, 10), (2, 20);
create view other.own as select id, o from t;
create view other.mixed (a, b) as select own.id, u.y from own join main.u using (id);
create view per_key as select k, sum(x) as total from t group by k;
create view sorted as select * from t order by id desc;
create macro plus(a, b := 5) as a + b;
create macro total_of(a, factor := 2) as sum(a) * factor;
create macro typed(a bigint) as a * 2;
create macro overloaded(a) as max(a), (a, b) as max(a) + b;
create macro lookup(key) as (select max(y) from u where u.k = key);
create macro rows_of(key) as table select id, y from u where k = key;
create macro above(low := 1) as table select id, x from t where x > low;
create macro other.twice(a) as a * 2;
create macro named_table(name) as table select k from query_table(name);

-- step: inserts
insert into t from t_rows(15, 21);
insert into u from u_rows(10, 14);
insert into v values (1, 2), (null, 4), (3, 0);
insert into ci values (5, 'B'), (6, 'c');
insert into other.t values (3, 30);
insert into all_types select * replace (id + 3 as id) from all_types;

-- step: updates
update t set k = pick(id, 6, 4), x = x + 1, f = f + 1, l = [id, null], b = not b where id % 3 = 0;
update t set g = 'b', d = -d, s = {a: 9, b: null}, j = '{"a": 7}', ts = ts - interval 100 minute where id % 4 = 1;
update v set z = z + 1 where k = 1;
update ci set name = upper(name) where id in (1, 6);
update "Odd Names" set "a b" = 9 where "Key" = 2;
insert into e values (1, 1), (null, 2);

-- step: deletes and inserts on all sides
delete from t where id % 4 = 2 or x = 5;
insert into t from t_rows(21, 24);
delete from u where id % 3 = 1;
update u set k = pick(id, 2, 4), y = y + 2 where id % 2 = 0;
delete from v where k is null or rowid = 0;
delete from ci where id in (1, 3);
delete from other.t where id = 1;
delete from all_types where id in (1, 2, 6);
insert into "Odd Names" values (1, 5, 'z', 1, 0, null);

-- step: emptied tables
delete from u;
delete from e;
delete from t where id > 4;
delete from "Odd Names" where "a b" = 2;

-- step: refilled tables
delete from t;
insert into u from u_rows(2, 8);
update all_types set id = id + 1;
