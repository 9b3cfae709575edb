"""One suite of changes, which every kind of source must pass."""

from collections import Counter

import pyarrow as pa
import pytest

from sources.kinds import KINDS, AppendOnly, Binlog, Csv, Delta, Files, Iceberg, Paimon, Table, orders
from support import actions, assert_equals_query, internal_tables, rows

QUERIES = {
    "lines": "select id, region, amount from {}",
    "totals": "select region, count(*) as orders, sum(amount) as amount, max(id) as last from {} group by region",
}


def values(table):
    return [(row["id"], row["region"], row["amount"]) for row in table.to_pylist()]


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_changes(db, tables, tmp_path, kind):
    source = kind(db, tables, tmp_path)
    source.create(orders(*range(6)))
    for name, sql in QUERIES.items():
        tables.create(name, sql.format(source.relation), refresh_mode="incremental")
    assert list(tables.explain("lines").sources.values()) == [source.method]

    def check(action, expected, breaks_append_only=False):
        action = "full" if breaks_append_only and kind is AppendOnly else action
        results = tables.refresh()
        assert actions(results) == dict.fromkeys(QUERIES, action), results[0].reason
        assert Counter(rows(db, "from lines")) == Counter(expected)
        assert_equals_query(db, "totals", QUERIES["totals"].format("lines"))

    held = values(orders(*range(6)))
    check("no_change", held)

    source.append(orders(6, 7, 8))
    source.append(orders(9))
    held += values(orders(6, 7, 8, 9))
    check("incremental", held)

    source.update(7, amount=1)
    held[7] = (7, "south", 1)
    check("incremental", held, breaks_append_only=True)

    source.delete("id = 4 or id = 9")
    held = [row for row in held if row[0] not in (4, 9)]
    check("incremental", held, breaks_append_only=True)

    source.compact()
    check("no_change", held, breaks_append_only=True)

    source.overwrite(orders(1, 2, 20, amount=3))
    held = values(orders(1, 2, 20, amount=3))
    check("incremental", held, breaks_append_only=True)

    source.add_column(orders(21).append_column("note", pa.array(["new"])))
    held += values(orders(21))
    check("incremental", held)

    # One consumer falls two changes behind the other.
    for id_ in (22, 23):
        source.append(orders(id_))
        assert actions(tables.refresh("lines")) == {"lines": "incremental"}
    assert actions(tables.refresh()) == {"lines": "no_change", "totals": "incremental"}
    held += values(orders(22, 23))
    check("no_change", held)

    assert actions(tables.refresh("lines", full=True)) == {"lines": "full"}
    check("no_change", held)

    tables.drop("lines", "totals")
    assert not internal_tables(db)


@pytest.mark.parametrize(
    "kinds",
    [(Table, Binlog, AppendOnly, Files, Csv), (Binlog, Files, Delta, Iceberg), (Table, Csv, Paimon)],
    ids=lambda kinds: "-".join(kind.__name__ for kind in kinds),
)
def test_a_join_across_kinds(db, tables, tmp_path, kinds):
    sources = [kind(db, tables, tmp_path, f"orders_{n}") for n, kind in enumerate(kinds)]
    for source in sources:
        source.create(orders(1, 2, 3))
    first, *others = (f"{source.relation} as {source.name}" for source in sources)
    total = " + ".join(f"{source.name}.amount" for source in sources)
    sql = f"select id, {total} as total from {first} " + " ".join(f"join {other} using (id)" for other in others)
    tables.create("joined", sql, refresh_mode="incremental")

    for source in sources:
        source.append(orders(4, 4))
    sources[0].delete("id = 1")
    sources[-1].update(2, amount=0)
    assert actions(tables.refresh()) == {"joined": "incremental"}
    count = len(sources)
    assert Counter(rows(db, "from joined")) == {(2, 20 * (count - 1)): 1, (3, 30 * count): 1, (4, 40 * count): 2**count}
