"""Each line of sweep/*.sql is a query. It must follow the changes in sweep_data.sql without a rebuild.

Its mode is `incremental`, unless it stands under a line such as `-- partial`.
A query proves little unless it has rows at some point, and some step reaches it. The few that are meant to have no
rows, or no source, end in `-- empty` or `-- constant`.
"""

from functools import cache
from pathlib import Path

import duckdb
import pytest

from sql.workbench import Workbench

HERE = Path(__file__).parent
SETUP, *STEPS = (HERE / "sweep_data.sql").read_text(encoding="utf-8").split("-- step: ")


def listed_queries(path):
    mode = "incremental"
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if line.startswith("--"):
            mode = line.removeprefix("-- ")
        else:
            yield f"{path.stem}_{number}", line, mode


def swept(queries):
    with duckdb.connect() as db:
        db.execute(SETUP)
        bench = Workbench(db)
        bench.create(queries)
        for step in STEPS:
            title, statements = step.split("\n", 1)
            db.execute(statements)
            bench.refresh(f"after {title}")
        return bench


@cache
def swept_file(path):
    return swept({name: sql for name, sql, _ in listed_queries(path)})


@pytest.mark.parametrize(
    ("path", "name", "sql", "mode"),
    [pytest.param(path, *row, id=row[0]) for path in sorted(HERE.glob("sweep/*.sql")) for row in listed_queries(path)],
)
def test_query(path, name, sql, mode):
    bench = swept_file(path)
    assert name not in bench.faults, f"{sql}\n{bench.faults[name]}"
    assert bench.modes[name] == mode, sql
    assert (name in bench.had_rows) != sql.endswith("-- empty"), sql
    worked = bench.actions[name]["full" if mode == "full" else "incremental"] > 0
    assert worked != sql.endswith("-- constant"), f"{sql}\n{bench.actions[name]}"
