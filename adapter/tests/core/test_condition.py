import time

import pytest

from dynamic_tables.reports.status import table_statuses
from runner.sketch import sketch

LAG = {"target_lag": "1 hour"}


@pytest.mark.parametrize(
    ("keys", "age", "conditions"),
    [
        (LAG, 0, ["fresh", "unscheduled"]),
        (LAG, 7200, ["late", "unscheduled"]),
        ({}, 7200, ["unscheduled", "unscheduled"]),
        (LAG | {"auto_refresh_enable": False}, 7200, ["unscheduled", "unscheduled"]),
        (LAG | {"refresh_start": "2999-01-01"}, 7200, ["unscheduled", "unscheduled"]),
        (LAG | {"progress": {"suspended": True}}, 7200, ["suspended", "waiting"]),
        (LAG | {"progress": {"failures": 1}}, 7200, ["failing", "waiting"]),
    ],
)
def test_condition(keys, age, conditions):
    graph = sketch({"parent": keys | {"data_time": time.time() - age}, "child": {"reads": ["parent"]}})
    assert [each.status.condition for each in table_statuses(graph)] == conditions
