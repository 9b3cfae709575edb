"""Counts how the models of a built dbt-duckdb project would plan as dynamic tables. It writes nothing."""

from collections import Counter

from benchmarks.dbt_project import stored_models
from dynamic_tables import DynamicTableError
from dynamic_tables.advice.measure import plan_of
from dynamic_tables.locations import ProjectLocation
from dynamic_tables.syntax.statements import single_query


def main() -> None:
    target, models = stored_models(__doc__)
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
