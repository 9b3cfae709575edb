"""Helpers that many tests share."""

import math
from collections import Counter


def rows(connection, sql):
    return connection.execute(sql).fetchall()


def actions(results):
    return {result.table.removeprefix("main."): result.action for result in results}


def internal_tables(connection):
    """The state, logs and images, without the catalog itself."""
    found = rows(connection, "select table_name from duckdb_tables() where schema_name = '_dynamic_tables'")
    return sorted(name for (name,) in found if name.startswith(("state_", "source_")))


def assert_equals_query(connection, table, sql):
    """Same columns and the same multiset of rows. Text is compared by bytes, and floats to rounding."""
    query = f"select * from (\n{sql}\n)"
    columns = [row[:2] for row in rows(connection, f"describe {query}")]
    assert [row[:2] for row in rows(connection, f"describe select * from {table}")] == columns
    names = ", ".join(f"c{n}" for n in range(len(columns)))
    items = ", ".join(f"c{n}" if t in ("DOUBLE", "FLOAT") else f"c{n}::varchar" for n, (_, t) in enumerate(columns))
    held, expected = (
        Counter(tuple(map(_comparable, row)) for row in rows(connection, f"select {items} from {source} t({names})"))
        for source in (table, f"({query})")
    )
    extra, missing = list((held - expected).elements()), []
    for row in (expected - held).elements():
        twin = next((other for other in extra if _close(row, other)), None)
        extra.remove(twin) if twin else missing.append(row)
    assert not missing and not extra, f"missing {missing[:5]}, extra {extra[:5]}"


def _comparable(value):
    return "nan" if isinstance(value, float) and math.isnan(value) else value


def _close(first, second):
    return all(
        a == b or (isinstance(a, float) and isinstance(b, float) and math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-12))
        for a, b in zip(first, second, strict=True)
    )


def shadow(db, *functions):
    """Hides built-in functions behind macros that give NULL."""
    for name in functions:
        db.execute(f'create macro "{name}"(a, b := 0, c := 0) as null')
