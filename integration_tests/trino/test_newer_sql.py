"""SQL and types that only a later Trino accepts, so that no server can check them."""

import pytest

from dynamic_tables.engines.trino.reader import read_query
from dynamic_tables.engines.trino.types import stored_type
from dynamic_tables.syntax.queries import Unreadable


@pytest.mark.parametrize(
    "sql",
    [
        "select a, count(*) from t group by auto",
        "select a, b from t union all corresponding select b, a from u",
        "select a between symmetric 2 and 1 from t",
        "select f(x => 1) from t",
        "select sum(a) over (order by b rows between 1 preceding and current row exclude ties) from t",
        "select * from t pivot (sum(a) for b in (1, 2))",
    ],
)
def test_a_new_clause_is_not_read_as_if_it_were_absent(sql):
    assert isinstance(read_query(sql).body, Unreadable)


def test_narrow_types_are_stored_as_wider_ones():
    given = ["SMALLINT", "ARRAY(CHAR(2))", "row(smallint tinyint, b varchar(3))"]
    assert list(map(stored_type, given)) == ["INTEGER", "ARRAY(VARCHAR)", "row(smallint integer, b varchar)"]
