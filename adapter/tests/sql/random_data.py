"""Random tables and batches of changes. Each type has few values, so rows often match, tie and repeat."""

from dataclasses import dataclass

VALUES = {
    "int": ["0", "1", "2", "3", "-1"],
    "varchar": ["'a'", "'b'", "'A'", "''"],
    "boolean": ["true", "false"],
    "decimal(9,2)": ["0", "1", "-0.01", "2.5"],
    "double": ["0", "0.5", "2", "-1.25"],
    "date": ["'2024-01-01'", "'2024-01-02'", "'2024-03-01'"],
    "int[]": ["[]", "[null]", "[1]", "[1, 2]", "[2, 2]"],
    "tinyint": ["0", "1", "-128"],
    "ubigint": ["0", "1", "18446744073709551615"],
    "hugeint": ["0", "-1", "1", "18446744073709551616"],
    "decimal(38,2)": ["0", "-0.01", "1"],
    "float": ["'nan'", "'inf'", "0.1", "0"],
    "timestamp": ["'2024-01-01'", "'2024-01-01 00:00:00.000001'", "'infinity'"],
    "timestamp_ns": ["'2024-01-01'", "'2024-01-01 00:00:00.000000001'"],
    "timestamptz": ["'2024-01-01 00:00:00+00'", "'2024-01-01 00:00:00+02'"],
    "time": ["'00:00'", "'24:00'"],
    "timetz": ["'01:00:00+00'", "'01:00:00+02'"],
    "interval": ["'1 month'", "'1 day'", "'0 seconds'"],
    "uuid": ["'00000000-0000-0000-0000-000000000000'", "'ffffffff-ffff-ffff-ffff-ffffffffffff'"],
    "blob": ["''", "'\\x00'", "'a'"],
    "bit": ["'0'", "'00'", "'1'"],
    "bignum": ["0", "-1", "'99999999999999999999999999999999999999999'"],
    "json": ["'null'", "'{\"a\":1}'", "'[]'"],
    "enum('y', 'x')": ["'x'", "'y'"],
    "int[2]": ["[1, 2]", "[null, null]"],
    "int[][]": ["[[1], [2]]", "[[1, 2]]", "[[]]"],
    "struct(a int, b varchar)": ["{a: null, b: null}", "{a: 1, b: 'a'}", "{a: 1, b: null}"],
    "map(varchar, int)": ["map {}", "map {'a': 1}", "map {'a': null}"],
    "union(n int, t varchar)": ["union_value(n := 1)", "union_value(t := '1')"],
}
COMMON = list(VALUES)[:7]


@dataclass(frozen=True)
class Relation:
    sql: str
    types: tuple[str, ...]
    """Of its columns, which are named c0, c1, ..."""


def constant(rng, type_):
    return f"({'null' if rng.random() < 0.15 else rng.choice(VALUES[type_])})::{type_}"


def table(rng, name):
    return Relation(name, ("int", "int", *rng.choices(COMMON, k=2), rng.choice(list(VALUES))))


def creation(rng, source):
    columns = ", ".join(f"c{n} {type_}" for n, type_ in enumerate(source.types))
    return [f"create table {source.sql} ({columns})", *([_insert(rng, source, 8)] if rng.random() < 0.9 else [])]


def batch(rng, sources):
    return [_change(rng, rng.choice(sources)) for _ in range(rng.randint(2, 7))]


def _insert(rng, source, most):
    rows = [", ".join(constant(rng, type_) for type_ in source.types) for _ in range(rng.randint(1, most))]
    return f"insert into {source.sql} values " + ", ".join(f"({row})" for row in rows + rows[: rng.randint(0, 1)])


def _change(rng, source):
    name, place = source.sql, rng.randrange(len(source.types))
    where = rng.choice([f"rowid % 3 = {rng.randrange(3)}", f"c0 is not distinct from {constant(rng, 'int')}"])
    options = {
        _insert(rng, source, 4): 8,
        f"update {name} set c{place} = {constant(rng, source.types[place])} where {where}": 6,
        f"delete from {name} where {where}": 5,
        f"update {name} set c0 = c1, c1 = c0": 1,
        f"delete from {name}": 1,
    }
    return rng.choices(list(options), list(options.values()))[0]
