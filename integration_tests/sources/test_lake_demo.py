import subprocess
import sys
from pathlib import Path


def test_the_lake_demo_refreshes_incrementally_and_checks_its_tables(tmp_path):
    demo = Path(__file__).parents[1] / "lake" / "demo.py"
    output = subprocess.check_output([sys.executable, demo, f"--directory={tmp_path}"], text=True)

    sales = [line.split(maxsplit=1)[1] for line in output.splitlines() if line.startswith("  main.sales")]
    assert sales == [f"incremental {change}" for change in ("+500 -0", "+0 -10", "+1,005 -1,005", "+1 -1")]
    assert "Both tables equal their query" in output
