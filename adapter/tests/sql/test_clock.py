import time
from datetime import datetime, timedelta

import pytest

from support import assert_equals_query, rows

WEEK = "ts between now() - interval 7 day and now()"


@pytest.mark.parametrize(
    "sql",
    [
        f"select id from events where {WEEK}",
        f"select id from events where {WEEK} group by id having count(*) > 0",
        "select id from events where ts > ago(interval 7 day) and id not in (select id from events where ts > now())",
    ],
    ids=["filter", "aggregate", "subquery"],
)
def test_rows_expire_and_enter_as_time_passes(db, tables, sql):
    db.execute("create table events (id varchar, ts timestamptz)")
    tables.create("recent", sql)
    margin = 0.5
    # A busy machine may miss the moment before the rows cross. It then gets a longer one.
    while True:
        soon = datetime.now().astimezone() + timedelta(seconds=margin)
        db.execute("delete from events")
        for name, days in (("expires", 7), ("stays", 1), ("enters", 0), ("too old", 8)):
            db.execute("insert into events values (?, ?::timestamptz - to_days(?))", [name, str(soon), days])
        tables.refresh()
        if time.time() < soon.timestamp():
            break
        margin *= 2
    assert rows(db, "from recent order by 1") == [("expires",), ("stays",)]
    time.sleep(max(0, soon.timestamp() - time.time()) + 0.01)
    (result,) = tables.refresh()
    assert (result.action, result.rows_inserted, result.rows_deleted) == ("incremental", 1, 1)
    assert "the clock moved" in result.reason and "changed row" not in result.reason
    assert_equals_query(db, "recent", sql)


def test_a_coarse_clock_rests(db, tables):
    db.execute("create table events as select date '2020-01-01' as day")
    tables.create("past", "select day from events where day < date_trunc('century', now()) + interval 50 year")
    assert [result.action for result in tables.refresh()] == ["no_change"]
