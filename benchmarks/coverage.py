"""Counts how the models of a built dbt-duckdb project would plan as dynamic tables. It writes nothing."""

import argparse
import os
from collections import Counter
from pathlib import Path

from dynamic_tables import DynamicTableError
from dynamic_tables.advice.judge import STORED
from dynamic_tables.advice.measure import plan_of
from dynamic_tables.locations import ProjectLocation
from dynamic_tables.project import find_target
from dynamic_tables.project.compiled import compile_models, read_only
from dynamic_tables.syntax.statements import single_query


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path, help="the folder with dbt_project.yml and profiles.yml")
    folder = str(parser.parse_args().project.absolute())
    target = read_only(find_target(folder, folder, None, None, {}))
    os.chdir(target.working_dir)
    models = [model for model in compile_models(target, (), (), 0) if model.materialized in STORED]
    modes = Counter[str]()
    with ProjectLocation(target).database().open(read_only=True) as engine:
        for model in models:
            try:
                plan = plan_of(engine, single_query(model.name, model.sql))
            except DynamicTableError as error:
                mode, reasons = "not SQL that DuckDB binds", (model.error or str(error),)
            else:
                mode, reasons = plan.mode, plan.reasons
            modes[mode] += 1
            if reasons:
                print(f"{model.name}: {mode}: {'; '.join(reasons)[:300]}", flush=True)
    print(f"{len(models)} stored models: " + ", ".join(f"{count} {mode}" for mode, count in modes.most_common()))


if __name__ == "__main__":
    main()
