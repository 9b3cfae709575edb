"""Where few keys pass a filter and are then joined to an aggregate, keeps state for those keys alone.

The filtered rows are stored, and so is their join with the rest, which spares a changed group a look-up in the sources.
The aggregate reads only the rows whose key passed. Since a key that newly passes must then find its rows, this is done
only for a filter that is seen to keep little of a large table.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from dynamic_tables.names import quote
from dynamic_tables.plan import operators as op
from dynamic_tables.plan import types
from dynamic_tables.plan.builder import Builder
from dynamic_tables.plan.joins import column_keys, join
from dynamic_tables.plan.operators import Operator, inputs_first, readers, rewrite
from dynamic_tables.syntax.expressions import Column, Op, all_of, listed, used_by

_FEWEST_ROWS, _LARGEST_SHARE = 100_000, 0.05


def store_selective_joins(root: Operator, builder: Builder) -> Operator:
    counts = readers(root)
    stored: set[Operator] = set()
    reduced: dict[Operator, tuple[Column, Operator, Column]] = {}
    for node in inputs_first(root):
        if isinstance(node, op.Join) and (found := next(_reductions(builder, node, counts), None)):
            totals, key, passed, column = found
            reduced[totals] = key, passed, column
            stored |= {passed, node.left} if isinstance(_below_row_by_row(node.left), op.Join) else {passed}
    stores: dict[Operator, Operator] = {}

    def change(node: Operator, original: Operator) -> Operator:
        if original in reduced:
            key, passed, column = reduced[original]
            keys, renamed = builder.rename(stores.setdefault(passed, _store(passed)), [column])
            node = replace(node, inputs=(join("semi", node.input, keys, [Op("=", (key, renamed[column]))]),))
        return stores.setdefault(original, _store(node)) if original in stored else node

    return rewrite(root, change)


def _store(node: Operator) -> Operator:
    return op.Store(inputs=(node,), columns=node.columns)


def _reductions(
    builder: Builder, node: op.Join, counts: Counter[Operator]
) -> Iterator[tuple[Operator, Column, Operator, Column]]:
    """The aggregate on the right and one of its keys; a selective filter on the left, and its column for that key."""
    for left, key in column_keys(builder, node) if node.kind in ("inner", "left") else ():
        totals = node.right
        while isinstance(totals, op.Project) and counts[totals] == 1:
            key, totals = _before(totals, key), totals.input
        if not isinstance(totals, op.Aggregate) or counts[totals] > 1 or key not in totals.keys:
            continue
        read = {below.source for below in inputs_first(totals) if isinstance(below, op.Scan)}
        for passed, column in _filters_of(builder, node.left, left):
            scan = _below_row_by_row(passed)
            if isinstance(scan, op.Scan) and scan.source not in read and _is_selective(builder, passed, scan):
                yield totals, key, passed, column


def _filters_of(builder: Builder, node: Operator, column: Column) -> Iterator[tuple[op.Filter, Column]]:
    """Filters with a column that has every value of this one."""
    match node:
        case op.Filter() if isinstance(_below_row_by_row(node), op.Scan):
            yield node, column
        case op.Filter() | op.Project() if _before(node, column) in node.input.offered:
            yield from _filters_of(builder, node.input, _before(node, column))
        case op.Join():
            pairs = column_keys(builder, node) if node.kind in ("inner", "semi") else []
            equal = {column, *(each for pair in pairs if column in pair for each in pair)}
            for side in node.inputs:
                for each in (each for each in side.columns if each in equal):
                    yield from _filters_of(builder, side, each)


def _before(node: Operator, column: Column) -> Column:
    """Its name in the input, if it is only renamed."""
    renames = node.computed if isinstance(node, op.Project) else ()
    return next((b.value for b in renames if b.column == column and isinstance(b.value, Column)), column)


def _below_row_by_row(node: Operator) -> Operator:
    while isinstance(node, op.Project | op.Filter):
        node = node.input
    return node


def _is_selective(builder: Builder, passed: op.Filter, scan: op.Scan) -> bool:
    # A filter on a time may keep few of the rows so far, and every new one.
    tested = used_by(c for node in inputs_first(passed) if isinstance(node, op.Filter) for c in node.conditions)
    if not scan.source.table or any(types.is_moment(column.type) for column in tested):
        return False
    rows = builder.inspector.value(f"SELECT count(*) FROM {scan.source.table.sql}")
    if rows < _FEWEST_ROWS:
        return False
    query = scan.source.table.sql
    for node in inputs_first(passed):
        items = {b.column: str(b) for b in node.computed} if isinstance(node, op.Project) else {}
        if isinstance(node, op.Scan):
            items = {
                column: f"{quote(name)} AS {column}" for name, column in zip(node.names, node.columns, strict=True)
            }
        kept = all_of(node.conditions if isinstance(node, op.Filter) else ())
        query = f"(SELECT {listed(items.get(c, c) for c in node.columns)} FROM {query} WHERE {kept}) AS step"
    return builder.inspector.value(f"SELECT count(*) FROM {query}") <= rows * _LARGEST_SHARE
