"""Each reason to compute a table again comes with the advice that fits it."""

import pytest

CASES = {
    "select id, ntile(2) over (order by id) as n from t": "Give the window a PARTITION BY",
    "select id, median(id) over () as n from t": "Give the window a PARTITION BY",
    "select median(id) as n from t": "Group by a key",
    "from t limit 10%": "Use a constant LIMIT",
    "with recursive r as (select id from t union select id + 1 from r where id < 3) from r": "the recursive part",
    "pivot t on kind using sum(id)": "List the PIVOT's values",
    "from t using sample 2": "a hash of the key",
    "select t.id from t positional join t as u": "Join on a key",
    "select list_transform([id], lambda x: x + random()) as n from t": "Derive the value from the row",
    "select alias(id) as n from t": "Write that part in another way",
}


@pytest.mark.parametrize("query", CASES)
def test_the_advice_fits_the_reason(db, tables, query):
    db.execute("create table t as select range as id, 'a' as kind from range(3)")
    tables.create("result", query)
    (advice,) = tables.explain("result").advice
    assert CASES[query] in advice


def test_a_table_that_is_told_to_rebuild_is_not_shown_as_incremental(db, tables):
    db.execute("create table t as select 1 as id")
    tables.create("result", "from t", refresh_mode="full")
    explained = tables.explain("result")
    assert (explained.mode, tables.status("result")[0].mode) == ("full", "full")
    assert [*explained.advice] == ["Set refresh_mode to auto, or remove it."]


@pytest.mark.parametrize(
    ("capture", "write", "cause", "advice"),
    [
        ("append_only", "delete from t where id = 1", "main.t is append_only, but", "Stop updating and deleting"),
        ("binlog", "create or replace table t as select 7::bigint as id", "were lost", "without replacing it"),
    ],
)
def test_a_rebuild_that_may_come_again_is_explained_until_the_next_merge(db, tables, capture, write, cause, advice):
    db.execute("create table t as select range as id from range(100)")
    tables.configure_source("t", change_capture=capture)
    tables.create("result", "from t", refresh_mode="incremental")
    assert not tables.explain("result").advice
    db.execute(write)
    assert [tables.refresh("result")[0].action for _ in range(2)] == ["full", "no_change"]
    explained = tables.explain("result")
    assert cause in explained.last_rebuild and advice in explained.advice[0]
    assert f"last rebuilt because {explained.last_rebuild}\n  to change that: {explained.advice[0]}" in str(explained)
    db.execute("insert into t values (100)")
    assert tables.refresh("result")[0].action == "incremental"
    assert not tables.explain("result").advice
