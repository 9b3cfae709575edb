"""DuckDB gives no parse tree for a PIVOT without listed values. With a dummy list it does, which shows its inputs."""

from __future__ import annotations

from dynamic_tables.syntax.tokens import tokenize

_AFTER_ON = {"USING", "GROUP BY", "ORDER BY", "LIMIT", "OFFSET", "UNION", "INTERSECT", "EXCEPT", ")"}


def with_dummy_values(sql: str) -> str:
    sql = f"({sql}\n)"
    # For each open parenthesis: whether we are in a PIVOT's source, in an unlisted ON value, or in a listed one;
    # and where that value starts.
    places, spans = [("", 0)], []
    for token in tokenize(sql) or ():
        word = " ".join(sql[token.start : token.end].upper().split())
        place, start = places[-1]
        if place == "unlisted" and word in _AFTER_ON | {","}:
            spans.append((start, token.start))
        match place, word:
            case _, "(":
                places.append(("", 0))
            case _, ")":
                places.pop()
            case _, "PIVOT" | "PIVOT_WIDER":
                places[-1] = ("source", 0)
            case ("source", "ON") | ("listed" | "unlisted", ","):
                places[-1] = ("unlisted", token.end)
            case "unlisted", "IN":
                places[-1] = ("listed", 0)
            case _ if word in _AFTER_ON:
                places[-1] = ("", 0)
    marks = [mark for start, end in spans for mark in ((start, " ("), (end, ") IN (NULL) "))]
    for position, text in sorted(marks, reverse=True):
        sql = sql[:position] + text + sql[position:]
    return sql
