"""Each file in explained/ has a query and, below a line of dashes, what `explain` prints for it.

UPDATE_PLANS=1 writes that afresh.
"""

import os
import re
from pathlib import Path

import pytest

from support import assert_equals_query

GOLDEN = {path.stem: path for path in sorted(Path(__file__).parent.glob("explained/*.txt"))}
SCHEMA = """
create table customers as select range::int as id, 'region ' || range % 3 as region from range(10);
create table orders as select range::int as id, (range % 10)::int as customer_id, range::decimal(9, 2) as amount
from range(100)
"""
UPDATES = {
    "top_rows": "update orders set amount = 1000 where id = 3",
    "maximum": "update orders set amount = 1 where id = 93",
}
UPDATE = "update orders set amount = 1000 where id = 3; update customers set region = 'new' where id = 4"


@pytest.fixture(autouse=True)
def sources(db):
    db.execute(SCHEMA)


def query_of(name):
    return GOLDEN[name].read_text(encoding="utf-8").partition("\n----\n")[0].strip()


def comparable(statement):
    """Without the numbers of steps, the names of captured changes, and the layout that follows from their lengths."""
    statement = re.sub(r'"changes of [^"]+"|s\d+_(captured|appended|image_changes)', "changes", statement)
    return "".join(re.sub(r"\bs\d+_", "", statement).split())


def rehearsed(sql):
    """The purpose and the text of each statement."""
    found = re.findall(r"^-- ([^\n]+)\n([A-Z].*?);$", sql, re.M | re.S)
    assert len(found) == sql.count(";\n") + 1
    return [(purpose, comparable(statement)) for purpose, statement in found]


def ran(explanation, phase):
    return [(each.purpose, comparable(each.sql)) for each in explanation.statements if each.phase == phase]


@pytest.mark.parametrize("name", GOLDEN)
def test_golden_sql(tables, name):
    tables.create("result", query_of(name))
    actual = f"{query_of(name)}\n----\n{tables.explain('result')}\n"
    if os.environ.get("UPDATE_PLANS"):
        GOLDEN[name].write_text(actual, encoding="utf-8")
    assert actual == GOLDEN[name].read_text(encoding="utf-8")


@pytest.mark.parametrize("name", GOLDEN)
def test_the_merge_that_is_printed_is_the_one_that_runs(db, tables, name):
    tables.create("result", query_of(name), refresh_mode="incremental")
    printed = tables.explain("result").merge_sql
    db.execute(UPDATES.get(name, UPDATE))
    real = tables.explain("result", analyze=True)
    assert [each.action for each in real.refreshes] == ["incremental"]
    assert ran(real, "merge") == rehearsed(printed)
    assert_equals_query(db, "result", query_of(name))


@pytest.mark.parametrize(
    ("method", "change"), [("append_only", "insert into orders values (100, 3, 1000)"), ("binlog", UPDATES["maximum"])]
)
def test_the_printed_merge_follows_the_method_of_capture(db, tables, method, change):
    tables.configure_source("orders", change_capture=method)
    tables.create("result", query_of("maximum"), refresh_mode="incremental")
    printed = tables.explain("result").merge_sql
    db.execute(change)
    real = tables.explain("result", analyze=True)
    assert [each.action for each in real.refreshes] == ["incremental"]
    assert ran(real, "merge") == rehearsed(printed)


def test_the_state_that_is_printed_is_the_one_that_is_built(tables):
    tables.create("result", query_of("join_and_aggregate"), initialize="on_schedule", target_lag="1 minute")
    printed = tables.explain("result").state_sql
    real = tables.explain("result", analyze=True)
    assert [each.action for each in real.refreshes] == ["full"]
    assert [each for each in ran(real, "rebuild") if each[0].startswith("Store")] == rehearsed(printed)


def test_explain_changes_nothing(db, tables):
    tables.create("result", query_of("join_and_aggregate"), refresh_mode="incremental")
    db.execute(UPDATE)
    assert tables.explain("result").statements == ()
    assert [each.action for each in tables.refresh()] == ["incremental"]
