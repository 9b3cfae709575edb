import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def test_the_demo_refreshes_every_layer_incrementally_and_checks_it(tmp_path):
    command = [sys.executable, "-m", "integration_tests.demo", "--scale=0.01", "--fraction=0.01"]
    output = subprocess.check_output([*command, f"--directory={tmp_path}"], cwd=HERE.parent, text=True)

    models = {file.stem for file in HERE.glob("example/models/*/*.sql")}
    rows = [line.split() for line in output.splitlines() if line]
    actions = {row[0]: row[1] for row in rows if row[0] in models}
    unchanged = dict.fromkeys(["ods_customers", "dwd_customers"], "no_change")
    assert actions == dict.fromkeys(models, "incremental") | unchanged
    assert f"{len(models)} of {len(models)} tables equal their query" in output
