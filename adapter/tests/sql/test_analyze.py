"""`explain(name, analyze=True)` refreshes, and reports the statements that ran."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from dynamic_tables import AnalysisFailed, DynamicTableError
from dynamic_tables.engines.duckdb.session import DuckDBSession
from dynamic_tables.tracing import recording
from support import actions, assert_equals_query, rows

QUERY = "select k, sum(x::int) as total from t group by k"


@pytest.fixture(autouse=True)
def totals(db, tables):
    db.execute("create table t as select range % 3 as k, range::varchar as x from range(9)")
    tables.create("totals", QUERY, refresh_mode="incremental")


def test_every_statement_is_reported_with_its_rows(db, tables, monkeypatch):
    db.execute("insert into t values (1, '5'), (7, '5')")
    seen, fetch = [], DuckDBSession.fetch
    monkeypatch.setattr(DuckDBSession, "fetch", lambda self, sql, *more: seen.append(sql) or fetch(self, sql, *more))
    found = tables.explain("totals", analyze=True)

    assert actions(found.refreshes) == {"totals": "incremental"}
    assert [each.sql for each in found.statements] == seen[: seen.index("COMMIT") + 1]
    assert {each.phase for each in found.statements} >= {"catalog", "capture", "merge", "commit"}
    assert all(each.purpose and each.seconds > 0 and not each.rolled_back for each in found.statements)
    *_, delete, insert = (each for each in found.statements if each.phase == "merge")
    assert (delete.table, delete.rows, insert.rows, found.statements[-1].rows) == ("main.totals", 1, 2, None)
    assert f"main.totals: incremental, +2 -1: {found.refreshes[0].reason}" in str(found)
    assert_equals_query(db, "totals", QUERY)


def test_an_attempt_that_failed_is_marked_as_rolled_back(db, tables):
    db.execute("update totals set total = 0 where k = 1; insert into t values (1, '5')")
    found = tables.explain("totals", analyze=True)
    assert actions(found.refreshes) == {"totals": "full"} and "drift" in found.refreshes[0].reason
    marks = {(each.phase, each.rolled_back) for each in found.statements}
    assert {mark for mark in marks if mark[0] in ("merge", "rebuild", "commit")} == {
        ("merge", True),
        ("rebuild", False),
        ("commit", False),
    }
    assert_equals_query(db, "totals", QUERY)


def test_a_failed_refresh_raises_with_what_ran(db, tables):
    before = rows(db, "from totals order by k")
    db.execute("insert into t values (1, 'many')")
    with pytest.raises(AnalysisFailed, match="main.totals: Conversion Error") as failure:
        tables.explain("totals", analyze=True)
    found = failure.value.explanation
    failed = [each for each in found.statements if each.error]
    assert actions(found.refreshes) == {"totals": "failed"}
    assert failed and all(each.rolled_back for each in failed)
    assert rows(db, "from totals order by k") == before


def test_a_table_that_is_not_dynamic_is_refused(tables):
    with pytest.raises(DynamicTableError, match="not a dynamic table"):
        tables.explain("t", analyze=True)


@pytest.mark.parametrize("line_break", ["\n", "\r", "\u2028"])
def test_a_name_cannot_end_a_comment(db, tables, line_break):
    source, name = (f'"{word}{line_break}drop table t; --"' for word in ("source", "result"))
    db.execute(f"create table {source} as from t")
    tables.create(name, f"select k, max(x) as x from {source} group by k", refresh_mode="incremental")
    tables.create("wide", f"select k from {source} qualify row_number() over (partition by k) = 1")
    db.execute(f"insert into {source} values (1, '9')")
    analyzed = tables.explain(name, analyze=True)
    assert [each.action for each in analyzed.refreshes] == ["incremental"]
    for script in (str(analyzed).partition("-- Refresh\n")[2], tables.explain("wide").merge_sql):
        kinds = [statement.type.name for statement in db.extract_statements(script)]
        assert "INSERT" in kinds and "DROP" not in kinds


def test_other_threads_and_later_refreshes_are_not_recorded(tables):
    with recording() as trace, ThreadPoolExecutor(1) as pool:
        assert actions(pool.submit(tables.refresh).result()) == {"totals": "no_change"}
    tables.refresh()
    assert trace.statements == []


def test_statements_in_a_row_state_their_purpose_once(db, tables):
    db.execute("create table numbers as from range(3)")
    tables.create("copied", "from numbers")
    explanation = tables.explain("copied", analyze=True)
    first, second, *_ = explanation.statements
    section = str(explanation).split("-- == ")[1]
    assert first.purpose == second.purpose and section.count(first.purpose) == 1 and second.sql in section
