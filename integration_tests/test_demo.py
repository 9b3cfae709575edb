import re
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


def test_the_live_demo_shows_the_writers_commits_in_the_last_layer(tmp_path):
    flags = ["--scale=0.01", "--seconds=120", "--port=0", "--dashboard-port=0", f"--directory={tmp_path}"]
    command, output = [sys.executable, "-m", "integration_tests.demo_live", *flags], ""
    with subprocess.Popen(command, cwd=HERE.parent, stdout=subprocess.PIPE, text=True) as demo:
        for line in demo.stdout:
            output += line
            if re.search("The last layer shows [1-9]", line):
                break
        demo.terminate()
        demo.communicate()
    assert re.search("The last layer shows [1-9]", output)
    assert demo.returncode == 0 and "psql -h 127.0.0.1 -p " in output and "The dashboard is at http" in output
