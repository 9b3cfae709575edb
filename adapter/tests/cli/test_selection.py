import pytest

from dynamic_tables.cli.selection import Selection
from dynamic_tables.errors import ConfigError
from dynamic_tables.reports.status import table_statuses
from runner.sketch import sketch

GRAPH = sketch(
    {
        "a": {"reads": ["raw.orders"], "tags": ("daily",)},
        "b": {"reads": ["a"], "tags": ("daily", "finance")},
        "c": {"reads": ["b"], "model": "c_model"},
        "other.a": {},
        "x.twin": {},
        "y.twin": {},
        '"odd, name+"': {},
    }
)


def pick(*selectors, excluded=()):
    names = Selection(table_statuses(GRAPH)).pick(selectors, excluded)
    return " ".join(str(name).removeprefix("main.") for name in names)


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("a", "a"),
        ("other.A", "other.a"),
        ("shop.main.c", "c"),
        ("c_model", "c"),
        ("+c", "a b c"),
        ("1+c", "b c"),
        ("a+1", "a b"),
        ("+b+", "a b c"),
        ("orders+", "a b c"),
        ("tag:daily", "a b"),
        ("tag:fin*+", "b c"),
        ("tag:daily,b+", "b"),
        ("c a", "a c"),
        ("*.twin", "x.twin y.twin"),
        ('"odd, name+"', '"odd, name+"'),
    ],
)
def test_selector(selector, expected):
    assert pick(selector) == expected


def test_exclude():
    assert pick("a+", excluded=["tag:finance"]) == "a c"


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        ("twin", "Name one in full"),
        ("orders", "not a dynamic table"),
        ("path:models", "only dbt knows"),
        ("@a", "only dbt knows"),
        ("", "selects nothing"),
        (",", "selects nothing"),
        ("+", "not a dynamic table"),
    ],
)
def test_a_selector_that_finds_nothing_is_refused(selector, message):
    with pytest.raises(ConfigError, match=message):
        pick(selector)
