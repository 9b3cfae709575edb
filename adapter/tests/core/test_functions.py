"""A table never holds the results of two versions of one function."""

import duckdb
import pytest

from dynamic_tables import DynamicTables
from dynamic_tables.engines.duckdb import built_ins
from dynamic_tables.engines.duckdb.session import DuckDBSession
from dynamic_tables.errors import DynamicTableError
from support import actions, assert_equals_query, rows

SETUP = "create table t (k int); insert into t values (1); create macro wrapped(x) as scaled(x) + 1"


def register(db, factor):
    db.create_function("scaled", lambda k: k * factor, ["INTEGER"], "INTEGER")


@pytest.mark.parametrize("call", ["scaled(k)", "wrapped(k)", "list_transform([k], lambda x: scaled(x))"])
def test_a_python_function_counts_as_the_same_only_while_it_stays_registered(tmp_path, call):
    sql = f"select {call} as v from t"

    def refresh(db):
        db.execute("insert into t select max(k) + 1 from t")
        (result,) = DynamicTables(db).refresh()
        assert_equals_query(db, "result", sql)
        return result.action

    with duckdb.connect(tmp_path / "w.duckdb") as db:
        register(db, 10)
        db.execute(SETUP)
        DynamicTables(db).create("result", sql, refresh_mode="incremental")
        assert refresh(db) == "incremental"
        db.remove_function("scaled")
        register(db, 20)
        assert [refresh(db), refresh(db)] == ["full", "incremental"]
    with duckdb.connect(tmp_path / "w.duckdb") as db:
        register(db, 30)
        assert [refresh(db), refresh(db)] == ["full", "incremental"]


def test_a_new_version_of_an_extension_rebuilds(db, tables, monkeypatch):
    """No extension can be installed here, so DuckDB's own JSON extension plays one that is not built in."""
    fetch, version = DuckDBSession.fetch, "1"

    def with_json_loaded(session, sql, *parameters):
        is_version = sql.startswith("SELECT extension_version")
        return [(version,)] if is_version else fetch(session, sql.replace("'icu', 'json'", "'icu'"), *parameters)

    monkeypatch.setattr(DuckDBSession, "fetch", with_json_loaded)
    own_overloads = built_ins._own_overloads
    monkeypatch.setattr(built_ins, "_own_overloads", lambda name: None if "json" in name else own_overloads(name))
    db.execute("create table t as select 1 as k")
    tables.create("uses_it", "select json_valid(k::text) as v from t")
    tables.create("plain", "select abs(k) as v from t")
    db.execute("insert into t values (2)")
    assert set(actions(tables.refresh()).values()) == {"incremental"}
    version = "2"
    assert actions(tables.refresh()) == {"uses_it": "full", "plain": "no_change"}


@pytest.mark.parametrize(
    "sql",
    [
        "from numbers order by n limit chosen()",
        "select columns('n' || chosen()) as n from (select n as n1, n * 5 as n2 from numbers)",
        "select n from numbers, range(chosen())",
    ],
)
def test_a_macro_whose_value_goes_into_the_plan(db, tables, sql):
    db.execute("create table numbers as from range(5) r(n); create macro chosen() as 1")
    tables.create("result", sql)
    db.execute("create or replace macro chosen() as 2")
    assert actions(tables.refresh()) == {"result": "full"}
    assert tables.verify("result")


@pytest.mark.parametrize("macro", ["cbrt", "other.cbrt"])
def test_a_macro_that_takes_the_name_of_a_built_in_function(db, tables, macro):
    db.execute("create table t as select 1 as k; create schema other")
    tables.create("earlier", "select cbrt(k) as v from t")
    db.cursor().execute(f"create macro {macro}(x) as x + (select count(*) from main.t)")
    sql = f"select {macro}(k) as v from t"
    tables.create("result", sql, refresh_mode="incremental")
    for change, action in (
        ("insert into t values (2)", "incremental"),
        (f"create or replace macro {macro}(x) as 7", "full"),
    ):
        db.execute(change)
        assert actions(tables.refresh("result")) == {"result": action}
        assert_equals_query(db, "result", sql)


@pytest.mark.parametrize(
    "sql",
    [
        "select cbrt(k) as v from t",
        "select k % 2 as parity, sum(CBRT(k)) as v from t group by 1",
        "with recursive r(v) as (select cbrt(k) from t union select v from r) from r",
    ],
)
def test_a_new_macro_rebuilds_the_tables_that_called_a_built_in_function_by_its_name(db, tables, monkeypatch, sql):
    monkeypatch.setattr("dynamic_tables.engines.duckdb.shadowing._TRUSTED_SECONDS", -1)
    db.execute("create table t as select 8 as k")
    tables.create("result", sql)
    tables.create("plain", "select k as cbrt from t")
    db.execute("create macro cbrt(x) as x * 3::double")
    assert actions(tables.refresh()) == {"result": "full", "plain": "no_change"}
    assert_equals_query(db, "result", sql)
    assert actions(tables.refresh("result")) == {"result": "no_change"}


@pytest.mark.parametrize("macro", ["abs(x) as 0", "SUM(x) as max(x)", "hash(x) as 1::ubigint"])
def test_a_macro_that_shadows_a_function_of_the_merges(db, tables, monkeypatch, macro):
    monkeypatch.setattr("dynamic_tables.engines.duckdb.shadowing._TRUSTED_SECONDS", -1)
    db.execute(f"create table t as select 1 as k; create schema other; create macro other.{macro}")
    tables.create("result", "select k, count(*) as n from t group by k")
    db.execute(f"update t set k = 2; create macro {macro}")
    name = macro.partition("(")[0]
    for refused in (tables.refresh, lambda: tables.create("another", "from t")):
        with pytest.raises(DynamicTableError, match=rf"the macro main.{name} shadows .* Rename the macro"):
            refused()
    assert rows(db, "from result") == [(1, 1)]
    monkeypatch.undo()
    db.execute(f"drop macro {name}")
    assert actions(tables.refresh()) == {"result": "incremental"}
    assert rows(db, "from result") == [(2, 1)]


@pytest.mark.parametrize(("call", "action"), [("cbrt", "full"), ("scaled", "full"), ("other.scaled", "incremental")])
def test_a_view_calls_the_macro_of_its_own_schema(db, tables, call, action):
    db.execute("create table t as select 1 as k; create schema other; create macro scaled(x) as x * 2")
    db.execute("create macro other.scaled(x) as x * 3; create macro other.cbrt(x) as x * 3::double")
    tables.create("parent", "from t")
    db.execute(f"create view other.tripled as select {call}(k) as v from main.parent")
    tables.create("result", "from other.tripled")
    db.execute("insert into t values (2)")
    assert actions(tables.refresh("result")) == {"parent": "incremental", "result": action}
    assert rows(db, "from result order by v") == [(3,), (6,)]


@pytest.mark.parametrize(
    "sql",
    [
        "select wrapped(k) as v from t",
        "select next(k) as n, cbrt(k) as v from t",
        "select main.cbrt(k) as v, other.cbrt(k) as w from t",
        "from roots",
        "from all_roots()",
        "select k % 2 as parity, middle(k) as v, sum(other.median(k)) as w from t group by 1",
    ],
)
def test_a_macro_off_the_search_path_does_not_replace_a_built_in_function(db, tables, sql):
    db.execute("""
        create table t as select 8 as k; create schema other;
        create macro other.cbrt(x) as (select count(*) from main.t)::double; create macro other.median(x) as x + 1;
        create macro next(x) as x + 1; create macro wrapped(x) as cbrt(x); create macro middle(x) as median(x);
        create view roots as select cbrt(k) as v from t; create macro all_roots() as table select cbrt(k) from t""")
    tables.create("result", sql, refresh_mode="incremental")
    db.execute("insert into t values (27), (64)")
    assert actions(tables.refresh()) == {"result": "incremental"}
    assert_equals_query(db, "result", sql)


@pytest.mark.parametrize(
    ("macro", "view", "call"),
    [
        ("other.cbrt", "other.v", "wrapped"),
        ("far.main.cbrt", "far.s.v", "cbrt"),
        ("far.main.cbrt", "far.s.v", "main.cbrt"),
    ],
)
def test_a_view_finds_a_macro_that_it_does_not_name_or_that_is_not_beside_it(db, tables, macro, view, call):
    db.execute(f"""
        create table t as select 1 as k; attach ':memory:' as far; create schema far.s; create schema other;
        create macro {macro}(x) as x * 3::double; create macro wrapped(x) as cbrt(x);
        create view {view} as select {call}(k) as v from memory.main.t""")
    tables.create("result", f"from {view}")
    db.execute("insert into t values (2)")
    assert actions(tables.refresh()) == {"result": "full"}
    assert rows(db, "from result order by v") == [(3,), (6,)]


def test_a_macro_is_planned_after_a_rebuild_under_a_locked_configuration(db, tables):
    db.execute("create table s as select 1 as g, 2 as x; create macro next(a) as a + 1; set lock_configuration = true")
    tables.create("a", "from s")
    tables.create("b", "select g, next(sum(x)) as y from s group by all", refresh_mode="incremental")
    db.execute("alter table s add column w int; insert into s (g, x) values (1, 1)")
    assert actions(tables.refresh()) == {"a": "full", "b": "incremental"}
