"""Functions that do not come with Trino."""

import pytest

from dynamic_tables.engines.trino.client import Client
from dynamic_tables.plan.inspector import FunctionKind
from dynamic_tables.syntax.expressions import Call


@pytest.mark.parametrize("prefix", ["memory.default.", ""], ids=["qualified", "on the path"])
def test_a_replaced_function_is_noticed(lake, prefix):
    def define(body):
        lake.sql(f"create or replace function memory.default.{lake.schema}(x bigint) returns bigint return {body}")

    define("x + 1")
    lake.sql("create table t (v) as values 1, 2")
    lake.create("result", f"select {prefix}{lake.schema}(v) as v from t", refresh_mode="auto")
    define("x * 10")
    result = lake.refresh("result")
    assert result.action == "full" and "can change unseen" in result.reason
    assert lake.sql("select sum(v) from result") == [(30,)]


def test_a_plugins_function_is_volatile_if_trino_says_so(lake, monkeypatch):
    listing = [
        ("roll_dice", "bigint", "", "scalar", False, ""),
        ("map_each", "bigint", "function(bigint,bigint)", "scalar", False, ""),
    ]
    fetch = Client.fetch
    monkeypatch.setattr(Client, "fetch", lambda self, sql: listing if sql == "SHOW FUNCTIONS" else fetch(self, sql))
    with lake.tables.engine.session("iceberg") as session:
        kinds = [session.inspector.function_kind(Call(name)) for name, *_ in listing]
    assert kinds == [FunctionKind.VOLATILE, FunctionKind.SCALAR]
