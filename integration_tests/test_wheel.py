"""The wheel holds what an installed adapter needs."""

import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.build import build_wheel

ROOT = Path(__file__).parents[1]
FIND_MACROS = "from dbt.adapters.dynamic import Plugin; print(Plugin.include_path)"


def test_the_adapter_in_the_wheel_finds_its_macros(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    installed = tmp_path / "installed"
    with zipfile.ZipFile(tmp_path / build_wheel(str(tmp_path))) as wheel:
        wheel.extractall(installed)
        names = set(wheel.namelist())
    assert {"dynamic_tables/api.py", "dynamic_tables/py.typed"} <= names
    assert "dynamic_tables/server/postgres/sql/pg_catalog.sql" in names
    # These would overwrite the files of dbt's own distributions.
    assert not names & {"dbt/__init__.py", "dbt/adapters/__init__.py", "dbt/include/__init__.py"}

    output = subprocess.check_output([sys.executable, "-c", FIND_MACROS], cwd=installed, text=True)
    macros = installed / output.strip()
    assert macros.is_relative_to(installed)
    assert (macros / "dbt_project.yml").is_file()
    assert (macros / "materializations/dynamic_table.sql").is_file()
