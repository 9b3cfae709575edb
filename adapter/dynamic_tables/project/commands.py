"""Running dbt on a target, in a process of its own."""

import json
import subprocess
import sys
from collections.abc import Sequence

from dynamic_tables.errors import DynamicTableError
from dynamic_tables.project.target import Target

ERROR_LINES = 30


def run_dbt(target: Target, args: Sequence[str]) -> str:
    """Run `dbt <args>` and return its output. Close the database first: dbt waits for the file."""
    flags = {
        "--project-dir": target.project_dir,
        "--profiles-dir": target.profiles_dir,
        "--profile": target.profile,
        "--target": target.name,
    }
    # -P keeps a folder named dbt in the working directory from hiding the real package.
    command = [sys.executable, "-P", "-c", "from dbt.cli.main import cli; cli()", *args, "--no-use-colors"]
    command += [f"{flag}={value}" for flag, value in flags.items()]
    if target.variables:
        command += ["--vars", json.dumps(target.variables, default=str)]
    done = subprocess.run(command, cwd=target.working_dir, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        ending = "\n".join(done.stdout.splitlines()[-ERROR_LINES:])
        raise DynamicTableError(f"`dbt {' '.join(args)}` failed in {target.project_dir}:\n{ending}")
    return done.stdout


def model_ids(target: Target) -> set[str]:
    """The unique ids of the project's enabled dynamic tables. dbt does not open the database for this."""
    selection = ["--resource-type", "model", "--select", "config.materialized:dynamic_table"]
    as_json = ["--output", "json", "--output-keys", "unique_id", "--quiet", "--log-format", "text"]
    output = run_dbt(target, ["list", *selection, *as_json, "--no-write-json"])
    return {json.loads(line)["unique_id"] for line in output.splitlines() if line.startswith('{"unique_id"')}
