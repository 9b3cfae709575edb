"""Each value goes once through a snapshot and once through the stream, and is compared with a literal of DuckDB's."""

import pytest

from dynamic_tables import DynamicTableError
from postgres.harness import ORDERS, REFUNDS
from support import rows, shadow

SAME = object()
TYPES = [
    ("boolean", "BOOLEAN", {"true": SAME, "false": SAME}),
    ("smallint", "SMALLINT", {"-32768": SAME}),
    ("bigint", "BIGINT", {"-9223372036854775808": SAME}),
    ("real", "FLOAT", {"0.1": SAME, "3.4028235e38": SAME, "NaN": SAME}),
    ("float8", "DOUBLE", dict.fromkeys(["0.30000000000000004", "-0", "-Infinity", "5e-324"], SAME)),
    ("numeric(38,10)", "DECIMAL(38,10)", {"-9999999999999999999999999999.9999999999": SAME}),
    ("numeric", "VARCHAR", {"1.10": SAME, "NaN": SAME, "0." + "3" * 50: SAME}),
    ("numeric(50,2)", "VARCHAR", {"1.1": "1.10"}),
    ("price", "DECIMAL(5,2)", {"1.5": SAME}),
    ("text", "VARCHAR", dict.fromkeys(["", "NULL", 'a,"b"\r\n\\.\n', "\ufeffé 日本", r"\N", " "], SAME)),
    ("char(3)", "VARCHAR", {"a": "a  "}),
    ("bytea", "BLOB", {r"\x00ff5c": r"\x00\xFF\x5C", "": SAME}),
    ("uuid", "UUID", {"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11": SAME}),
    ("json", "JSON", {'{"a":  [1, null]}': SAME, "null": SAME}),
    ("jsonb", "JSON", {'{"a":1}': '{"a": 1}'}),
    ("date", "DATE", {"2024-02-03": SAME, "infinity": SAME, "0044-03-15 BC": "0044-03-15 (BC)", "12345-01-01": SAME}),
    ("timestamp", "TIMESTAMP", {"2024-02-03 04:05:06.000007": SAME, "-infinity": SAME}),
    ("timestamptz", "TIMESTAMPTZ", {"2024-02-03 04:05+05:30": "2024-02-02 22:35:00+00", "infinity": SAME}),
    ("timestamptz", "TIMESTAMPTZ", {"0044-03-15 12:00+00 BC": "0044-03-15 (BC) 12:00:00+00"}),
    ("time", "TIME", {"24:00:00": SAME, "01:02:03.000004": SAME}),
    ("timetz", "TIMETZ", {"01:02:03-05:30": SAME}),
    ("interval", "INTERVAL", {"P1Y2M-3DT4H0.5S": "14 months -3 days 14400500 ms", "PT-0.000001S": "-1 us"}),
    ("interval", "INTERVAL", {"P-1M3DT-100H": "-1 month 3 days -100 hours", "P30D": "30 days", "0": "0 days"}),
    ("inet", "VARCHAR", {"10.0.0.0/8": SAME}),
    ("int4range", "VARCHAR", {"[1,3]": "[1,4)"}),
    ("point", "VARCHAR", {"(1,2)": SAME}),
    ("mood", "VARCHAR", {"sad": SAME}),
    ("pair", "VARCHAR", {"(1,2024-02-03)": SAME}),
    ("integer[]", "INTEGER[]", {"{}": "[]", "{1,NULL}": "[1, NULL]"}),
    ("integer[][]", "VARCHAR", {"{{1},{2}}": SAME}),
    ("price[]", "DECIMAL(5,2)[]", {"{1.5}": "[1.5]"}),
    ("date[]", "DATE[]", {'{"0044-03-15 BC",infinity}': "[0044-03-15 (BC), infinity]"}),
    ("bytea[]", "BLOB[]", {r'{"\\x61"}': "[a]"}),
]
TEXTS = ["", "NULL", None, 'a"b', "c\\", "{d,e}", "f\ng", " h", "i'"]
HOSTILE = {
    "DateStyle": "'German, DMY'",
    "IntervalStyle": "sql_standard",
    "extra_float_digits": "-5",
    "bytea_output": "escape",
    "TimeZone": "'Asia/Kolkata'",
    "client_encoding": "LATIN1",
}


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


@pytest.mark.parametrize("macros", [[], ["prefix", "suffix", "replace", "substr", "if"]], ids=["plain", "macros"])
def test_every_type_whatever_the_settings(shop, macros):
    pg, db = shop.pg, shop.db
    shadow(db, *macros)
    cases = [(theirs, ours, *pair) for theirs, ours, values in TYPES for pair in values.items()]
    columns = ", ".join(f"v{place} {case[0]}" for place, case in enumerate(cases))
    texts = ", ".join("null" if text is None else quoted(text) for text in TEXTS)
    values = ", ".join(quoted(case[2]) for case in cases) + f", array[{texts}]"
    pg.sql("create domain price as numeric(5,2); create type mood as enum ('sad'); create type pair as (n int, d date)")
    pg.sql(f"create table things (id integer primary key, {columns}, texts text[])")
    pg.sql(f"insert into things values (1, {values}); insert into things values (-1)")
    for name, value in HOSTILE.items():
        pg.sql(f"alter database {pg.location.rpartition('/')[2]} set {name} = {value}")
    db.execute("set TimeZone = 'America/Lima'")
    shop.follow("things")
    loaded = shop.mirror_id()
    pg.sql(f"set IntervalStyle = postgres; insert into things values (2, {values}); insert into things values (-2)")
    assert shop.refresh() == {"things_copy": "incremental"}
    assert shop.mirror_id() == loaded
    for place, (theirs, ours, given, expected) in enumerate(cases):
        shown = "select typeof({0}), {0}::varchar"
        wanted = rows(db, shown.format(f"{quoted(given if expected is SAME else expected)}::{ours}"))
        nulls = [(wanted[0][0], None)] * 2
        assert rows(db, shown.format(f"v{place}") + " from things_copy order by id") == nulls + wanted * 2, theirs
    assert rows(db, "select texts from things_copy where id > 0") == [(TEXTS,)] * 2
    assert shop.tables.verify("things_copy")


@pytest.mark.parametrize(
    ("type_", "value"),
    [
        ("numeric(5,2)", "NaN"),
        ("numeric(5,2)[]", "{1.00,NaN}"),
        ("timestamp", "294276-01-01 00:00:00"),
        ("text[]", "{{a},{b}}"),
        ("text[]", "[0:1]={a,b}"),
    ],
)
def test_a_value_that_duckdb_cannot_hold_is_refused_until_it_goes(shop, type_, value):
    shop.follow("things", ddl=f"create table things (id integer primary key, v {type_})")
    shop.pg.sql(f"insert into things values (1, '{value}')")
    with pytest.raises(DynamicTableError, match="the column v of public.things has the value") as failure:
        shop.refresh()
    assert value in str(failure.value)
    assert rows(shop.db, "from public.things") == []
    shop.step("update things set v = null", loads=True)


@pytest.mark.parametrize("pg", ["WIN1252"], indirect=True)
def test_text_that_is_not_unicode_fails_only_its_table_until_it_goes(shop):
    shop.follow("orders", "refunds", ddl=ORDERS + REFUNDS)
    shop.step("update orders set region = 'é'")
    shop.pg.sql(r"update orders set region = E'\x81'; delete from refunds")
    with pytest.raises(DynamicTableError, match="orders_copy: .* has a value that cannot be sent .*0x81"):
        shop.refresh()
    shop.assert_current("refunds")
    shop.step("update orders set region = null", loads=True)


def test_a_generated_column_is_left_out_with_a_warning(shop, caplog):
    shop.follow("sums", ddl="create table sums (twice integer generated always as (id * 2) stored, id int primary key)")
    shop.pg.sql("insert into sums (id) values (4)")
    assert shop.refresh() == {"sums_copy": "incremental"}
    assert rows(shop.db, "from sums_copy") == [(4,)]
    assert "public.sums is without twice" in caplog.text
