"""`advise`."""

from __future__ import annotations

import textwrap
from collections.abc import Collection

from dynamic_tables.advice.judge import STORED, Advice, judge
from dynamic_tables.advice.measure import measure, time_a_statement
from dynamic_tables.advice.snippet import config_to_paste
from dynamic_tables.api import DynamicTables
from dynamic_tables.cli.context import Context
from dynamic_tables.cli.output import OK, print_json, print_table, printable, tell
from dynamic_tables.errors import ConfigError, EngineError
from dynamic_tables.formatting import counted, duration, some
from dynamic_tables.locations import ProjectLocation
from dynamic_tables.names import TableName
from dynamic_tables.project.compiled import CompiledModel, compile_models, read_only
from dynamic_tables.syntax.statements import single_query


def advise(context: Context) -> int:
    target, options = context.require_project("advise"), context.options
    if not (target.path and target.path.is_file()):
        raise ConfigError(f"advise times the models on a DuckDB file, and {target} has none. Run `dbt run` first.")
    context.location = ProjectLocation(read_only(target))
    models = compile_models(target, context.selectors, options.exclude, options.wait)
    if not models:
        selection = " ".join(context.selectors) or "the selection"
        raise ConfigError(f"No model matches {selection}. Check it with `dbt list`.")
    tell(f"Planning and timing {counted(len(models), 'model')}.")
    stored = {model.table for model in models if model.materialized in STORED}
    with context.open(read_only=True) as tables:
        statement_seconds = tables.apply(time_a_statement)
        advice = [_advice(tables, model, stored, statement_seconds) for model in models]
    if options.json:
        print_json(advice)
    else:
        _print(models, advice, has_adapter=hasattr(target.credentials, "lock_wait_seconds"))
    return OK


def _advice(
    tables: DynamicTables, model: CompiledModel, stored: Collection[TableName], statement_seconds: float
) -> Advice:
    if model.sql is None:
        return judge(model, None, model.error)
    try:
        sql = single_query(model.name, model.sql)
        return judge(model, tables.apply(measure, model.table, sql, stored, statement_seconds))
    except (ConfigError, EngineError) as error:
        return judge(model, None, str(error))


def _print(models: list[CompiledModel], advice: list[Advice], has_adapter: bool) -> None:
    print_table([_cells(each) for each in advice])
    for each in advice:
        if each.advice != "keep" or each.mode is None:
            paragraph = textwrap.fill(f"{each.model}: {each.advice}. {each.why}", 120, subsequent_indent="  ")
            print(printable(f"\n{paragraph}"))
    pairs = zip(models, advice, strict=True)
    chosen = [model for model, each in pairs if each.advice == "convert" and model.materialized != "dynamic_table"]
    if chosen:
        print(printable(f"\n{config_to_paste(chosen, has_adapter)}"))
    else:
        print("\nNo model would be cheaper if converted now. Convert those that must be fresher than dbt's runs.")


def _cells(advice: Advice) -> dict[str, str]:
    return {
        "model": advice.model,
        "materialized": advice.materialized,
        "advice": advice.advice,
        "mode": advice.mode or "-",
        "rows": "-" if advice.rows is None else f"{advice.rows:,}",
        "rebuild": duration(advice.rebuild_seconds),
        "merge": duration(advice.merge_seconds),
        "needs dbt for": some([each["name"] for each in advice.needs_dbt], 2),
        "recomputes": "; ".join(advice.reasons),
    }
