"""Numbers the columns afresh, so that a plan does not depend on source columns that it does not read."""

from __future__ import annotations

from collections import Counter

from dynamic_tables.plan.builder import stem
from dynamic_tables.plan.operators import Columns, Operator, inputs_first, rewrite
from dynamic_tables.syntax.expressions import Column


def renumber(root: Operator, outputs: Columns) -> tuple[Operator, Columns]:
    taken: Counter[str] = Counter()
    renamed: dict[Column, Column] = {}
    for node in inputs_first(root):
        for column in node.produces:
            if column not in renamed:
                taken[stem(column)] += 1
                renamed[column] = Column(f"{stem(column)}_{taken[stem(column)]}", column.type)
    root = rewrite(root, lambda node, _: node.map(lambda expression: expression.substitute(renamed)))
    return root, tuple(renamed[column] for column in outputs)
