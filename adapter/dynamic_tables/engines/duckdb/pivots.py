"""DuckDB gives no parse tree for a PIVOT without listed values. With a dummy list it does, which shows its inputs."""

from __future__ import annotations

from sqlglot import tokenize
from sqlglot.errors import TokenError

_AFTER_ON = {"USING", "GROUP BY", "ORDER BY", "LIMIT", "OFFSET", "UNION", "INTERSECT", "EXCEPT", ")"}


def with_dummy_values(sql: str) -> str:
    sql = f"({sql}\n)"
    try:
        tokens = tokenize(sql, read="duckdb")
    except TokenError:
        return sql
    # For each open parenthesis: whether we are in a PIVOT's source, in an unlisted ON value, or in a listed one.
    places, ends = [""], []
    for token in tokens:
        word = " ".join(sql[token.start : token.end + 1].upper().split())
        if places[-1] == "unlisted" and word in _AFTER_ON | {","}:
            ends.append(token.start)
        match places[-1], word:
            case _, "(":
                places.append("")
            case _, ")":
                places.pop()
            case _, "PIVOT" | "PIVOT_WIDER":
                places[-1] = "source"
            case ("source", "ON") | ("listed", ","):
                places[-1] = "unlisted"
            case "unlisted", "IN":
                places[-1] = "listed"
            case _ if word in _AFTER_ON:
                places[-1] = ""
    return " IN (NULL) ".join(sql[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True))
