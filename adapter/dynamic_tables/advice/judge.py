"""Turns what was measured into advice. It reads nothing else."""

from __future__ import annotations

from dataclasses import dataclass

from dynamic_tables.advice.measure import Measured
from dynamic_tables.formatting import counted, duration
from dynamic_tables.project.compiled import CompiledModel
from dynamic_tables.reports.remedies import remedies

STORED = ("table", "incremental", "dynamic_table")
# The estimate is rough, and state takes room, so a small gain is not worth a change.
_LEAST_GAIN = 1.5
_MUST_RUN = "Its inputs must be built, and its query must run without its hooks."
_EACH_RUN = "each dbt run would rebuild it. Take invocation_id and run_started_at out of its SQL."


@dataclass(frozen=True)
class Advice:
    """Field names are also the keys of the command line's JSON."""

    model: str
    materialized: str
    mode: str | None
    """None for a model whose query is not known."""
    reasons: list[str]
    needs_dbt: list[dict[str, str]]
    advice: str
    """convert, keep or rewrite."""
    why: str
    rows: int | None = None
    rebuild_seconds: float | None = None
    merge_seconds: float | None = None


def judge(model: CompiledModel, measured: Measured | None, error: str | None = None) -> Advice:
    """`error` says why a query could not be measured."""
    needs_dbt = [{"name": each.name, "reason": each.reason} for each in model.needs_dbt]
    if not measured:
        why = f"It cannot be judged ({error.rstrip('.')}). {_MUST_RUN}" if error else "Only SQL can be merged."
        return Advice(model.name, model.materialized, None, [], needs_dbt, "keep", why)
    advice, why = _decide(model, measured)
    figures = (
        measured.stored_rows if measured.rows is None else measured.rows,
        measured.rebuild_seconds,
        measured.merge_seconds,
    )
    return Advice(model.name, model.materialized, measured.mode, [*measured.reasons], needs_dbt, advice, why, *figures)


def _decide(model: CompiledModel, measured: Measured) -> tuple[str, str]:
    if model.materialized in ("view", "ephemeral"):
        return "keep", "It stores no rows, and dynamic tables read through it."
    if model.materialized not in STORED:
        return "keep", f"A dynamic table does not do what the materialization {model.materialized} does."
    if measured.reads_itself:
        return "keep", "Its query reads its own table, which that of a dynamic table cannot."
    rebuild, merge = measured.rebuild_seconds, measured.merge_seconds
    rebuilds = f"It rebuilds in {'over ' * (measured.rows is None)}{duration(rebuild)}"
    merges = f"a merge would take about {duration(merge)}"
    if rebuild < _LEAST_GAIN * merge:
        return "keep", f"{rebuilds}, and {merges}."
    if measured.mode == "full" or measured.recomputes_detail:
        how = " ".join(remedies(measured.reasons))
        return "rewrite", f"{rebuilds}, and each change would cost as much: {'; '.join(measured.reasons)}. {how}"
    if model.names_its_run:
        return "rewrite", f"{rebuilds}, and {merges}, but {_EACH_RUN}"
    sentences = [f"{rebuilds}, and {merges}."]
    if measured.scan_seconds > merge:
        scan = duration(measured.scan_seconds)
        sentences.append(f"Finding the changes adds {scan}, unless you serve the database or set change_capture.")
    if model.materialized == "incremental":
        sentences.append(_about_history(measured))
    return "convert", " ".join(sentences)


def _about_history(measured: Measured) -> str:
    extra = 0 if measured.rows is None else (measured.stored_rows or 0) - measured.rows
    if extra > 0:
        return (
            f"Its table has {counted(extra, 'row')} more than its query gives. Set backfill_from first, to keep them."
        )
    return "If its table has history that its sources have lost, set backfill_from first."
