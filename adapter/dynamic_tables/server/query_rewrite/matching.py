"""Writes a query that gives a block's rows from a dynamic table. It asks no database."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from dynamic_tables.plan.binder.marks import find
from dynamic_tables.plan.types import is_exact_number
from dynamic_tables.server.query_rewrite.blocks import Block
from dynamic_tables.server.query_rewrite.expressions import Total
from dynamic_tables.server.query_rewrite.refusal import Refusal
from dynamic_tables.server.query_rewrite.rollups import average, parts_of_average, rolled_up
from dynamic_tables.server.query_rewrite.summary import Stored, Summary, columns_in, equal_columns, expressed
from dynamic_tables.syntax.expressions import Expr, Literal, Op, all_of, cast, listed, used_by


def answer(block: Block, table: Summary) -> str:
    """Both aggregate, or neither does."""
    query, held = _over_the_same_rows(block, table), table.block
    filters = [expressed(each, table.row_values) for each in _ordered(query.rows.conditions - held.rows.conditions)]
    if query.keys is None:
        return _selected(query, table.values, table.source, filters)
    if not held.having <= query.having:
        raise Refusal(f"it has only the groups where {_ordered(held.having - query.having)[0]}")
    if _has_the_same_groups(query, table):
        try:
            stored = {**_averages(query, table), **table.values}
            having = [expressed(each, stored) for each in _ordered(query.having - held.having)]
            return _selected(query, stored, table.source, [*filters, *having])
        except Refusal:
            if held.having:
                raise
    if held.having:
        raise Refusal("its HAVING leaves out groups that a roll-up would need")
    return _regrouped(query, table, filters)


def select(items: Iterable[object], source: str, conditions: Sequence[Expr] = ()) -> str:
    return f"SELECT {listed(items) or '1 AS one'} FROM {source}" + f" WHERE {all_of(conditions)}" * bool(conditions)


def _over_the_same_rows(block: Block, table: Summary) -> Block:
    """The query in the table's terms, if its rows are among the table's."""
    held, equal = table.block.rows, equal_columns(block.rows.conditions)
    if block.rows.scans != held.scans:
        raise Refusal("its joins differ", is_for_any_constants=True)
    if block.rows.outer_joins != held.outer_joins:
        raise Refusal("its outer joins or subqueries differ")
    for column, first in table.equal_columns.items():
        if column not in equal or equal[column] != equal.get(first):
            others = (other for other, its_first in table.equal_columns.items() if its_first == first)
            raise Refusal(f"it has only the rows where {' = '.join(sorted(map(str, others)))}", True)
    query = table.in_its_terms(block)
    if unknown := columns_in(query) - table.source_columns:
        raise Refusal(f"it does not keep {min(unknown, key=str)}", is_for_any_constants=True)
    if missing := held.conditions - query.rows.conditions:
        is_unrelated = not used_by(missing) <= used_by(query.rows.conditions)
        raise Refusal(f"it has only the rows where {_ordered(missing)[0]}", is_unrelated)
    return query


def _has_the_same_groups(query: Block, table: Summary) -> bool:
    """Whether each of the query's groups is one row of the table."""
    keys, held = query.keys or {}, table.block.keys or {}
    if not keys or not held:
        # Without keys there is a row even where a filter leaves nothing to aggregate.
        return not keys and not held and query.rows.conditions == table.block.rows.conditions
    try:
        for key in keys.keys() - held.keys():
            expressed(key, table.row_values)
    except Refusal:
        return False
    return all(key in keys or _is_fixed(key, type_, query.rows.conditions) for key, type_ in held.items())


def _is_fixed(key: Expr, type_: str, conditions: Iterable[Expr]) -> bool:
    """Whether only one of its values passes. Text that is compared with a number has many spellings that do."""
    pairs = (each.args for each in conditions if isinstance(each, Op) and each.symbol == "=" and key in each.args)
    constants = (value for pair in pairs for value in pair if isinstance(value, Literal))
    return any(each.is_string or (each.integer is not None and is_exact_number(type_)) for each in constants)


def _averages(query: Block, table: Summary) -> Stored:
    return {
        total: average(*(table.totals[part] for part in parts))
        for total in _totals(query)
        if (parts := parts_of_average(total)) and all(part in table.totals for part in parts)
    }


def _regrouped(query: Block, table: Summary, filters: Sequence[Expr]) -> str:
    keys, held = list(query.keys or ()), table.block.keys or {}
    if keys and not held:
        raise Refusal("it has no GROUP BY", is_for_any_constants=True)
    computed: dict[Expr, Expr] = {
        key: expressed(key, table.values if key in held else table.row_values) for key in keys
    }
    computed |= {total: rolled_up(total, table) for total in _totals(query)}
    names: Mapping[Expr, Expr] = {value: Literal(f"rolled_up.part_{place}") for place, value in enumerate(computed, 1)}
    items = [f"{value} AS part_{place}" for place, value in enumerate(computed.values(), 1)] or ["count(*)"]
    groups = select(items, table.source, filters) + f" GROUP BY {listed(range(1, len(keys) + 1))}" * bool(keys)
    having = [expressed(each, names) for each in _ordered(query.having)]
    return _selected(query, names, f"({groups}) AS rolled_up", having)


def _selected(query: Block, stored: Stored, source: str, conditions: Sequence[Expr]) -> str:
    items = (f"{cast(expressed(value, stored), column.type)} AS {column}" for column, value in query.values.items())
    return select(items, source, conditions)


def _totals(query: Block) -> list[Total]:
    return find([*query.values.values(), *_ordered(query.having)], Total)


def _ordered(conditions: Iterable[Expr]) -> list[Expr]:
    return sorted(conditions, key=str)
