"""The benchmark's rivals must be right, and its check must be able to fail."""

import duckdb
import pytest

from benchmarks import models, pg_ivm
from benchmarks.contenders import Dynamic, Incremental, Table, check
from benchmarks.race import Race, Result
from integration_tests import tpch


def test_incremental_models_agree_with_dynamic_tables():
    db = duckdb.connect()
    tpch.load(db, tpch.generate(0.01))
    layers = models.layers()
    dynamic = Dynamic(db, layers)
    dynamic.capture_by("append_only")
    Race(db, dynamic, Table(db, layers)).build(Result("layers", "first build", 0.01))
    race = Race(db, dynamic, Incremental(db, layers))
    result = race.run(Result("layers", "appends", 0.01), tpch.ChangeGenerator(db, 0.01, "append"), 1, 1)
    assert result.actions["dwd_sales"] == {"incremental": 1}

    db.execute(f"update {Dynamic.schema}.ads_brand_returns set return_rate = return_rate * 1.001 where rowid % 9 = 0")
    with pytest.raises(AssertionError, match="ads_brand_returns differs"):
        check(db, dynamic)


def test_the_comparison_with_pg_ivm_says_that_it_is_skipped(monkeypatch, capsys):
    monkeypatch.delenv(pg_ivm.VARIABLE, raising=False)
    monkeypatch.setattr("sys.argv", ["pg_ivm"])
    pg_ivm.main()
    assert "set PG_IVM" in capsys.readouterr().out
