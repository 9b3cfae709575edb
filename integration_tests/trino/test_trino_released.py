"""A warehouse that the first release wrote must load whole, and carry on from where it was. Public API only."""

import sys
from collections import Counter
from dataclasses import asdict

import pytest

from dynamic_tables import DynamicTables
from released import warehouse
from released.warehouse import change_orders, fetch
from support import actions

# Set this once PLANNER_VERSION is above the release's: each table's first refresh is then a rebuild.
PLANS_ARE_OUTDATED = True
QUERIES = {f"shop.{name}": sql for name, (sql, _) in warehouse.MODELS.items()}
QUERIES["shop.registered"] = warehouse.REGISTERED

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the warehouse's paths start at /proc/self/cwd")


@pytest.fixture
def restored(tmp_path):
    """On a server of its own, since the warehouse is a whole catalog."""
    from dynamic_tables.engines.trino import TrinoEngine, Tuning
    from integration_tests.trino.cluster import cluster

    reported = warehouse.unpack(tmp_path)
    with cluster(tmp_path) as port, warehouse.connect(port) as db:
        yield db, DynamicTables(TrinoEngine(db, Tuning(large_rows=warehouse.LARGE_ROWS))), reported


def check_rows(db):
    for name, sql in QUERIES.items():
        assert Counter(map(tuple, fetch(db, f"table {name}"))) == Counter(map(tuple, fetch(db, sql))), name


def like(released, results, varying=()):
    """Both as sorted rows of the fields that the release had."""
    keys = [key for key in released[0] if key not in varying]
    return [sorted(repr([each[key] for key in keys]) for each in side) for side in (released, map(asdict, results))]


@pytest.mark.short
def test_the_released_warehouse_is_found_and_refreshed(restored):
    db, tables, reported = restored
    released, found = like(reported["status"], tables.status(), varying=["lag_seconds", "state_bytes"])
    assert found == released
    assert {status["state"] for status in reported["status"]} == {"active", "suspended", "failing"}
    released, found = like(reported["history"], tables.history())
    assert found == released
    assert {name: tables.explain(name).sql for name in QUERIES} == reported["sql"]

    assert actions(tables.refresh()) == dict.fromkeys(QUERIES, "full" if PLANS_ARE_OUTDATED else "incremental")
    check_rows(db)

    sql, config = warehouse.MODELS["revenue"]
    assert "full" not in actions(tables.create("revenue", sql, **config)).values()
    change_orders(db, 3)
    assert actions(tables.refresh()) == dict.fromkeys(QUERIES, "incremental") | {"shop.failing": "no_change"}
    check_rows(db)
