"""Hooks that were written for a `table`, which every run makes anew."""

from collections.abc import Callable
from typing import Any

from dbt.adapters.dynamic.logs import logger

from dynamic_tables.engines.duckdb.inspector import is_about
from dynamic_tables.engines.duckdb.served.effects import Kind, effect_of
from dynamic_tables.engines.duckdb.served.tokens import Tokens, statements_of
from dynamic_tables.names import TableName, fold, quote

Ask = Callable[[str], list[tuple[Any, ...]]]


def adapted(sql: str, table: TableName, ask: Ask) -> str:
    """A statement of one of the table's hooks, as it must run on a table that may have been there before."""
    if table.key[2] not in fold(sql).replace('""', '"'):
        return sql
    statements = statements_of(sql)
    texts = [_adapted(tokens, table, ask) for tokens in statements]
    if not any(texts):
        return sql
    return ";\n".join(text or tokens.text() for text, tokens in zip(texts, statements, strict=True))


def _adapted(tokens: Tokens, table: TableName, ask: Ask) -> str | None:
    effect = effect_of(tokens)
    names = [tuple(tokens.all[at].name for at in target[::2]) for target in effect.targets]
    if not any(name in (table.key[-len(name) :], table.key[::2]) for name in names):
        return None
    if tokens.word(0) == "create" and "index" in tokens.words[1:3]:
        return _create_index(tokens, table, ask)
    if effect.kind is Kind.ROWS:
        logger.warning(
            "{}",
            f"{table}: a hook writes to its rows ({tokens.word(effect.verb).upper()}), which a later refresh undoes. "
            "Put that change into the model's query.",
        )
    elif tokens.word(0) == "alter":
        logger.warning("{}", f"{table}: a hook alters it, so the next refresh rebuilds it. Use a contract, or indexes.")
    return None


def _create_index(wanted: Tokens, table: TableName, ask: Ask) -> str | None:
    """An index that is there stays, since making it costs as much as a rebuild. One of that name on other keys goes."""
    name = wanted.all[wanted.find(0, "on") - 1].name
    for existing, statement in ask(f"SELECT index_name, sql FROM duckdb_indexes() WHERE {is_about(table)}"):
        if fold(existing) == name and _shape(statements_of(statement)[0]) == _shape(wanted):
            return "SELECT 'the index exists'"
        if fold(existing) == name:
            return f"DROP INDEX {quote(table.database)}.{quote(table.schema)}.{quote(existing)};\n{wanted.text()}"
    return None


def _shape(index: Tokens) -> tuple[bool, list[str]]:
    keys = index.all[index.find(0, "(") :]
    return index.word(1) == "unique", [token.name for token in keys if token.word not in "()"]
