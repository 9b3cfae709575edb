"""A built dbt-duckdb project, named on the command line."""

import argparse
import os
from pathlib import Path

from dynamic_tables.advice.judge import STORED
from dynamic_tables.project import find_target
from dynamic_tables.project.compiled import CompiledModel, compile_models, read_only
from dynamic_tables.project.target import Target


def stored_models(description: str | None) -> tuple[Target, list[CompiledModel]]:
    """It moves to the project's folder, from where its paths count."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("project", type=Path, help="the folder with dbt_project.yml and profiles.yml")
    folder = str(parser.parse_args().project.absolute())
    target = read_only(find_target(folder, folder, None, None, {}))
    os.chdir(target.working_dir)
    return target, [model for model in compile_models(target, (), (), 0) if model.materialized in STORED]
