"""A round's work grows in step with its number of tables."""

import duckdb

from dynamic_tables import DynamicTables
from dynamic_tables.catalog import records
from dynamic_tables.catalog.progress import Progress
from dynamic_tables.catalog.tracking import Tracking
from dynamic_tables.config import Config
from dynamic_tables.definition import Definition
from dynamic_tables.refresh.access import writing
from dynamic_tables.refresh.definitions import register
from dynamic_tables.refresh.request import Request
from dynamic_tables.tracing import recording
from support import actions, rows


def registered(tables, queries):
    """Not yet built, as the dbt package leaves them."""
    settings, config = tables.engine.settings("memory"), Config(refresh_mode="incremental")
    with writing(tables.engine, "memory") as transaction:
        for name, sql in queries.items():
            definition = Definition(sql, config, settings)
            register(transaction.session, transaction.catalog, tables.qualify(name), definition, may_replace=False)


def test_tables_that_are_stored_alike_stay_apart(db, tables):
    db.execute("create table t as select 1 as k")
    registered(tables, {"one": "select k from t", "two": "select k + 1 as k from t"})
    assert actions(tables.refresh()) == {"one": "full", "two": "full"}
    db.execute("insert into t values (5)")
    assert actions(tables.refresh()) == {"one": "incremental", "two": "incremental"}
    assert rows(db, "from two order by k") == [(2,), (6,)]


def test_a_round_looks_at_each_table_and_source_a_few_times(monkeypatch):
    def looks(count):
        with duckdb.connect() as db, monkeypatch.context() as patch:
            tables, seen = DynamicTables(db), []
            db.execute("create table t as select 1 as k")
            for parent, name in (("t", "parent{}"), ("parent{}", "child{}")):
                registered(tables, {name.format(n): f"select k from {parent.format(n)}" for n in range(count)})
                tables.refresh()
            for kind in (Progress, Tracking):
                patch.setattr(kind, "__getattribute__", lambda *of: seen.append(1) or object.__getattribute__(*of))
            assert set(actions(tables.refresh()).values()) == {"no_change"}
            return len(seen)

    assert looks(20) <= 10 * looks(2)


def statements_with_failures(count):
    with duckdb.connect() as db:
        tables = DynamicTables(db)
        db.execute("create table t as select '1' as v")
        kinds = {"healthy": "select v from t", "failing": "select v::integer as v from t"}
        registered(tables, {f"t{n}_{kind}": sql for n in range(count) for kind, sql in kinds.items()})
        tables.refresh()
        db.execute("insert into t values ('x')")
        with recording() as trace:
            outcome = tables.run(Request(None))
        assert list(actions(outcome.results).items()) == [(f"t{n}_healthy", "incremental") for n in range(count)]
        assert len(outcome.errors) == count
        return len(trace.statements)


def test_a_failure_does_not_have_all_earlier_tables_refreshed_again():
    assert statements_with_failures(6) <= 3 * statements_with_failures(2)


def test_a_refresh_copies_no_progress_of_the_other_readers_of_its_source(db, tables, monkeypatch):
    db.execute("create table t as select 1 as k")
    registered(tables, {f"reader{n}": "from t" for n in range(5)})
    tables.refresh()
    db.execute("insert into t values (2)")
    copied, copy_of = [], records.copy_of
    monkeypatch.setattr(records, "copy_of", lambda progress: copied.append(progress) or copy_of(progress))
    assert actions(tables.refresh("reader0")) == {"reader0": "incremental"}
    assert len(copied) == 1
