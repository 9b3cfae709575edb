"""Turns signed rows, or two versions of some rows, into a change without the rows that cancel."""

from __future__ import annotations

from collections.abc import Mapping

from dynamic_tables.engines.duckdb.hashing import row_hash
from dynamic_tables.rules.changes import SIGN, SourceDelta, SourceRows
from dynamic_tables.rules.script import Script, Table, select
from dynamic_tables.syntax.expressions import Column

Layout = Mapping[str, Column]
"""For each of a source's columns, the column that holds it in our own tables."""


def layout_of(columns: list[list[str]]) -> Layout:
    return {name: Column(f"c{place}", type_) for place, (name, type_) in enumerate(columns)}


def rows_in(relation: str, layout: Layout) -> SourceRows:
    return SourceRows(relation, {name: column.name for name, column in layout.items()})


def netted(script: Script, signed: str, layout: Layout, growth: int | None = None) -> SourceDelta | None:
    """`growth` is the sum of the signs, where that is known."""
    net = script.executor.dialect.net(signed, tuple(layout.values()), collated=True)
    table = script.table("captured", net, "Net the source's change.")
    if not table.rows:
        return None
    if growth is None:
        (growth,) = script.row(select([f"sum({SIGN})"], table.name), "See whether any rows went.") or (table.rows,)
    return SourceDelta(rows_in(table.name, layout), table.rows, inserts_only=growth == table.rows, is_net=True)


def netted_table(script: Script, signed: Table, layout: Layout) -> SourceDelta | None:
    """As `netted`, for stored rows that seldom cancel. Their hashes show that far sooner than netting does."""
    hashed = row_hash((column.name, column.type) for column in layout.values())
    came = select([hashed], signed.name, f"{SIGN} > 0")
    alike = select(["count(*)"], signed.name, f"{SIGN} < 0 AND {hashed} IN ({came})")
    query = select([f"sum({SIGN})", f"({alike})"], signed.name)
    growth, may_cancel = script.row(query, "See whether any rows went, and whether any may cancel.") or (0, 1)
    if may_cancel or not signed.rows:
        return netted(script, signed.name, layout, growth)
    return SourceDelta(rows_in(signed.name, layout), signed.rows, inserts_only=growth == signed.rows, is_net=True)


def compared(script: Script, new: str, old: str, layout: Layout) -> SourceDelta | None:
    differing = script.executor.dialect.difference(script, new, old, tuple(layout.values()), float("inf"))
    return netted(script, differing, layout) if differing else None
