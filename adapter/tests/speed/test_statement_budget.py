"""Each statement takes a millisecond or two however few its rows, so their number is most of a small refresh."""

import pytest

from dynamic_tables.catalog import records
from dynamic_tables.catalog.codec import PROGRESS
from dynamic_tables.config import Config
from support import actions, assert_equals_query

REVENUE = "select nation, count(*) as n, sum(amount) as total from orders join customers using (customer) group by all"


@pytest.mark.parametrize(("capture", "budget"), [("binlog", 24), ("stream", 41)])
def test_a_few_rows_under_a_join_and_an_aggregate(db, tables, statements, monkeypatch, capture, budget):
    monkeypatch.setattr("dynamic_tables.engines.duckdb.catalog_store._PRUNE_CHANCE", 0)
    db.execute("create table customers as select range as customer, range % 5 as nation from range(50)")
    db.execute("create table orders as select range as id, range % 50 as customer, range as amount from range(500)")
    tables.create("revenue", REVENUE, base_table_cdc_format=capture)
    for number in range(3):
        db.execute(f"insert into orders values (600, 1, 5); delete from orders where id = {number}")
        statements.clear()
        assert actions(tables.refresh()) == {"revenue": "incremental"}
    assert len(statements) <= budget
    assert_equals_query(db, "revenue", REVENUE)


def test_a_deploy_decodes_and_copies_no_other_tables_progress(db, tables, statements, monkeypatch):
    db.execute("create table t as select 1 as a")
    decoded, decode = [], PROGRESS.loads
    monkeypatch.setattr(PROGRESS, "loads", lambda text: decoded.append(text) or decode(text))
    copy_of = records.copy_of
    monkeypatch.setattr(records, "copy_of", lambda progress: decoded.append(progress) or copy_of(progress))
    work = []
    for number in range(30):
        decoded.clear()
        statements.clear()
        assert tables.deploy(f"copy_{number}", "from t", Config())[-1].action == "full"
        work.append((len([sql for sql in statements if "row_number" not in sql]), len(decoded)))
    assert work[29] == work[3]
