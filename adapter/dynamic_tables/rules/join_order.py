"""Orders a tree of inner joins for one refresh, so that the inputs that changed are joined first.

Their changes then pass through the other inputs once, together, and not once for each. Joins keep no state, so any
order gives the same change.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from dynamic_tables.plan.operators import Join, Operator, readers
from dynamic_tables.plan.plan import Plan
from dynamic_tables.syntax.expressions import NULL_SAFE, Column, Op, used_by

_COMPARING = {"=", "<>", "<", "<=", ">", ">=", NULL_SAFE, "AND", "OR"}


@dataclass(frozen=True)
class JoinTree:
    joins: tuple[Join, ...]
    """Each after those that it reads."""
    inputs: tuple[Operator, ...]

    def changed_first(self, has_changed: Callable[[Operator], object]) -> Sequence[Join]:
        """The joins to run. The last has the columns of the tree."""
        changed = list(filter(has_changed, self.inputs))
        pair = next((pair for pair in combinations(changed, 2) if self._links(pair[:1], pair[1])), None)
        if not pair or any(set(pair) == set(join.inputs) for join in self.joins):
            return self.joins
        order = list(pair)
        waiting = [each for each in dict.fromkeys([*changed, *self.inputs]) if each not in pair]
        while waiting:
            if not (linked := next((each for each in waiting if self._links(order, each)), None)):
                return self.joins
            order.append(linked)
            waiting.remove(linked)
        return list(self._joined(order))

    def _links(self, joined: Sequence[Operator], added: Operator) -> bool:
        """Whether all keys of one of the joins lie between the two. On only some of them, a row may match far more."""
        sides = frozenset().union(*(each.offered for each in joined)), added.offered
        return any(
            all(any(k.left.uses <= a and k.right.uses <= b for a, b in (sides, sides[::-1])) for k in join.keys)
            for join in self.joins
        )

    def _joined(self, order: Sequence[Operator]) -> Iterator[Join]:
        node, top = order[0], self.joins[-1]
        waiting = [condition for join in self.joins for condition in join.conditions]
        for added in order[1:]:
            offered = node.offered | added.offered
            conditions = tuple(condition for condition in waiting if condition.uses <= offered)
            waiting = [condition for condition in waiting if not condition.uses <= offered]
            needed = top.offered | used_by(waiting)
            columns = tuple(column for column in (*node.columns, *added.columns) if column in needed)
            columns = top.columns if added is order[-1] else columns
            yield (node := Join(kind="inner", inputs=(node, added), conditions=conditions, columns=columns))


def join_trees(plan: Plan, may_move: Callable[[Operator], bool]) -> dict[Operator, JoinTree]:
    """The trees of two or more inner joins on keys, by their last join."""
    counts = readers(plan.root)
    trees: dict[Operator, JoinTree] = {}
    for node in plan.operators:
        if isinstance(node, Join) and node.kind == "inner" and node.keys and may_move(node):
            merged = [s for s in node.inputs if s in trees and counts[s] == 1 and not _may_fail(node)]
            left, right = (trees.pop(s) if s in merged else JoinTree((), (s,)) for s in node.inputs)
            trees[node] = JoinTree((*left.joins, *right.joins, node), left.inputs + right.inputs)
    return {node: tree for node, tree in trees.items() if tree.joins[1:] and _have_own_columns(tree.inputs)}


def _may_fail(node: Join) -> bool:
    """The joins below it may be what keeps a row from a cast or a calculation in its conditions."""
    parts = (part for condition in node.conditions for part in condition.walk() if part.uses)
    return not all(isinstance(part, Column) or (isinstance(part, Op) and part.symbol in _COMPARING) for part in parts)


def _have_own_columns(inputs: Sequence[Operator]) -> bool:
    """Two inputs may be, or read, one operator, and rely on the joins between them to hide its columns."""
    columns = [column for each in inputs for column in each.columns]
    return len(set(columns)) == len(columns)
