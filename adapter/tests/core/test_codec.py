"""Whatever can be stored has its names spelled out, so that no rename in Python reaches a user's database."""

from dataclasses import fields, is_dataclass

import pytest

from dynamic_tables.catalog import codec
from dynamic_tables.catalog.shapes import Shape
from dynamic_tables.plan import operators
from dynamic_tables.syntax import expressions

NAMED = [*vars(codec).values(), *codec.PLAN_PARTS.values(), *codec._MEMOS.values()]
SHAPES = [shape for shape in NAMED if isinstance(shape, Shape)]


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.type.__name__)
def test_every_field_has_a_stored_key_of_its_own(shape):
    spelled = {*shape.keys, *{codec.TRACKING: ["memo"], codec.REFRESH: ["database"]}.get(shape, ())}
    assert spelled == {field.name for field in fields(shape.type)}
    assert len({key.name for key in shape.keys.values()}) == len(shape.keys)


def test_every_part_of_a_plan_has_a_stored_name():
    named = [*vars(operators).values(), *vars(expressions).values()]
    classes = {value for value in named if isinstance(value, type) and is_dataclass(value)}
    abstract = {operators.Operator, operators.Producing, operators.Computing}
    stored_apart_or_never = {expressions.Column, operators.TableName, operators.Equality}
    assert classes - abstract - stored_apart_or_never <= {shape.type for shape in codec.PLAN_PARTS.values()}
