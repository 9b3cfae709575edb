"""Each file in cases/ is one way in which incremental maintenance goes wrong.

`setup` runs, `model` becomes a dynamic table, and after each of `steps` a refresh must leave it equal to its query.
No refresh may be a rebuild unless the file says `rebuild_ok`. `mode` is the plan's, if it is not incremental.
"""

import tomllib
from pathlib import Path

import pytest

from support import assert_equals_query

CASES = sorted((Path(__file__).parent / "cases").glob("*.toml"))


@pytest.mark.parametrize("refresh_mode", ["incremental", "auto"])
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_case(db, tables, path, refresh_mode):
    case = tomllib.loads(path.read_text(encoding="utf-8"))
    db.execute(case["setup"])
    (built,) = tables.create("result", case["model"], refresh_mode=refresh_mode)
    assert (built.action, built.reason) == ("full", "first build")
    assert tables.explain("result").mode == case.get("mode", "incremental")
    assert_equals_query(db, "result", case["model"])
    for step in case["steps"]:
        db.execute(step)
        (result,) = tables.refresh()
        assert result.action != "full" or case.get("rebuild_ok"), f"{step}: {result.reason}"
        assert_equals_query(db, "result", case["model"])
    assert tables.verify("result").ok
