"""A model's text as a whole."""

from __future__ import annotations

from sqlglot import tokenize
from sqlglot.errors import TokenError
from sqlglot.tokens import Token, TokenType

from dynamic_tables.errors import ConfigError


def single_query(model: str, sql: object) -> str:
    """The text without a final semicolon."""
    if not isinstance(sql, str) or not sql.strip():
        raise ConfigError(f"{model}: the query is empty. Give one SELECT statement.")
    if ";" not in sql:
        return sql.strip()
    tokens = _tokens(sql)
    if tokens is None:
        raise ConfigError(f"{model}: the query has a quote or a comment that is not closed. Close it.")
    end = next((place for place, token in enumerate(tokens) if token.token_type == TokenType.SEMICOLON), len(tokens))
    if not end or any(token.token_type != TokenType.SEMICOLON for token in tokens[end:]):
        raise ConfigError(f"{model}: a dynamic table is exactly one SELECT statement. Move the others to hooks.")
    return sql[: tokens[end - 1].end + 1].strip()


def bracketed(sql: str) -> str:
    """The query as a FROM item. Its last line may be a comment."""
    return f"(\n{sql}\n) AS model"


def same_tokens(first: str, second: str) -> bool:
    """Whether two texts differ only in spacing and comments."""
    if first == second:
        return True
    spelled = [[sql[token.start : token.end + 1] for token in _tokens(sql) or ()] for sql in (first, second)]
    return bool(spelled[0]) and spelled[0] == spelled[1]


def _tokens(sql: str) -> list[Token] | None:
    try:
        return tokenize(sql, read="duckdb")
    except TokenError:
        return None
