"""A query's text, cut into tokens."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Token:
    kind: str
    """sqlglot's name for it, such as DOT or STRING."""
    text: str
    """Without quotes."""
    start: int
    end: int


def tokenize(sql: str) -> list[Token] | None:
    """None if a quote or a comment is not closed."""
    # Most dbt commands need no tokens, and this import takes as long as deploying several models.
    import sqlglot

    try:
        tokens = sqlglot.tokenize(sql, read="duckdb")
    except sqlglot.TokenError:
        return None
    return [Token(token.token_type.name, token.text, token.start, token.end + 1) for token in tokens]
