"""What all joins share: their SQL, and finding their rows from a few keys outward."""

from __future__ import annotations

from collections.abc import Sequence

from dynamic_tables.plan import operators as op
from dynamic_tables.rules.changes import SIGN, Delta, Probe, is_large_change, probe
from dynamic_tables.rules.row_by_row import tested_in_scan
from dynamic_tables.rules.rule import Rule
from dynamic_tables.rules.script import select
from dynamic_tables.syntax.expressions import Binding, Column, Expr, all_of


class JoinRule(Rule[op.Join]):
    hint = "joined"
    subject = "the join"

    def joined(self, left: str, right: str, carried: Sequence[str] = (), kind: str = "") -> str:
        """The join of two relations, which `carried` knows as l and r."""
        node, kind = self.node, kind or self.node.kind
        if kind not in ("semi", "anti", "mark"):
            on = f"{all_of(node.conditions)}{self.dialect.after_left_join if kind == 'left' else ''}"
            return select([*node.columns, *carried], f"{left} AS l\n{kind.upper()} JOIN {right} AS r ON {on}")
        left, exists = self.exists(left, right)
        items = [f"{exists} AS {column}" if column == node.mark else column for column in node.columns]
        return select([*items, *carried], f"{left} AS l", {"semi": exists, "anti": f"NOT {exists}", "mark": ""}[kind])

    def paired(self, left: Delta | str, right: Delta | str, carried: Sequence[str] = (), kind: str = "") -> str:
        """As `joined`, for some rows and their partners. The side that is a Delta is the cheaper one to count."""
        by_sorting = self.sorted_if_busy(kind or self.node.kind, left, right, [*self.node.columns, *carried])
        return by_sorting or self.joined(_relation(left), _relation(right), carried, kind)

    def sorted_if_busy(self, kind: str, left: Delta | str, right: Delta | str, items: Sequence[object]) -> str | None:
        """A join that sorts, if both sides have many rows under one key."""
        node, sides = self.node, (left, right)
        join = self.dialect.sorted_join(node, kind, items, self.program.collated)
        if not join or any(isinstance(s, Delta) and s.rows is not None and s.rows <= join.busy_rows for s in sides):
            return None
        keyed = [(left, [key.left for key in node.keys]), (right, [key.right for key in node.keys])]
        changes_first = sorted(keyed, key=lambda each: isinstance(each[0], str))
        if not all(self._most_rows(_relation(side), keys) > join.busy_rows for side, keys in changes_first):
            return None
        purpose = "Keep one side of a join that sorts, so that the optimizer knows its size."
        first, second = (self.script.gather("to sort", select(["*"], _relation(side)), purpose) for side in sides)
        # Within a larger statement, the optimizer may plan it as a nested loop.
        return select(["*"], self.script.gather("sorted join", join.query(first, second), "Join the two by sorting."))

    def _most_rows(self, relation: str, keys: Sequence[Expr]) -> int:
        counts = self.script.view("rows by key", select(["count(*) AS _rows"], relation, group_by=keys))
        purpose = "Count the rows under the busiest key of one side of a join. If both have many, the join sorts them."
        (most,) = self.script.row(select(["max(_rows)"], counts), purpose) or (0,)
        return most or 0

    def exists(self, left: str, right: str) -> tuple[str, str]:
        """The left rows, and the condition that one of them has a partner.

        A computed key gets a column, or else DuckDB would pair each left row with all its partners.
        """
        values = dict.fromkeys(key.left for key in self.node.keys if not isinstance(key.left, Column))
        keys: dict[Expr, Column] = {value: Column(f"_left_key{n}", "") for n, value in enumerate(values, 1)}
        if keys:
            left = self.script.view("keyed", select(["*", *(Binding(keys[value], value) for value in keys)], left))
        conditions = [condition.map(lambda part: keys.get(part, part)) for condition in self.node.conditions]
        return left, f"EXISTS (SELECT 1 FROM {right} AS r WHERE {all_of(conditions)})"

    def left_partners(self, right_rows: str) -> str:
        return self.program.rows(self.node.left, probe(right_rows, self.node.keys))

    def right_partners(self, left_rows: str) -> str:
        return self.program.rows(self.node.right, probe(left_rows, (key.flipped for key in self.node.keys)))

    def partners(self, side: op.Operator, other_rows: str) -> str:
        """For an inner join with `other_rows`: a relation that has at least their partners."""
        if self.joins_directly(side):
            return self.program.rows(side)
        return self.left_partners(other_rows) if side is self.node.left else self.right_partners(other_rows)

    def change_of(self, side: op.Operator, other: op.Operator, read_once: bool = False) -> Delta | None:
        """An input's change, netted if that may spare many look-ups. A row of the larger input has few partners."""
        program = self.program
        change, extent = program.delta(side), program.extents[side]
        is_larger = (
            self.dialect.joins_prune and bool(self.node.keys) and extent.rows >= max(program.extents[other].rows, 1)
        )
        if not change or change.rows is not None:
            return change
        if not is_larger or not (is_large_change(extent.changed_rows) or (extent.has_join and read_once)):
            return program.settled(side)
        if read_once or not extent.has_join:
            return change
        purpose = f"Compute the change to {program.rules[side].subject}, which the next join reads twice."
        table = self.script.table("joined changes", select([*side.columns, SIGN], change.relation), purpose)
        return Delta(table.name, change.inserts_only) if table.rows else None

    def joins_directly(self, side: op.Operator) -> bool:
        while isinstance(side, op.Project) or (isinstance(side, op.Filter) and tested_in_scan(side) == side.conditions):
            side = side.input
        has_one_key = len(self.node.keys) == len(self.node.conditions) == 1
        return self.dialect.joins_prune and has_one_key and (isinstance(side, op.Scan) or side.stateful)

    def rows(self, wanted: Probe | None) -> str:
        node, program = self.node, self.program
        keys = wanted.keys if wanted else ()
        on_left = [key for key in keys if key.left.uses <= node.left.offered]
        on_right = [key for key in keys if key.left.uses <= node.right.offered]
        if node.kind != "inner":
            # Padding has NULLs on the right, so an equality with a right column only finds true matches.
            on_right = [k for k in on_right if node.kind == "left" and isinstance(k.left, Column) and not k.null_safe]
        if wanted and len(on_right) > len(on_left):
            right = self._gathered(node.right, probe(wanted.relation, on_right))
            query, applied = self.paired(self.partners(node.left, right.relation), right, kind="inner"), on_right
        elif wanted and on_left:
            left = self._gathered(node.left, probe(wanted.relation, on_left))
            keyed = left.relation
            partners = self.partners(node.right, keyed) if node.kind == "inner" else self.right_partners(keyed)
            query, applied = self.paired(left, partners), on_left
        else:
            query, applied = self.joined(program.rows(node.left), program.rows(node.right)), []
        relation = self.script.view(self.hint, query)
        return relation if len(applied) == len(keys) else self.restricted(relation, wanted)

    def _gathered(self, side: op.Operator, wanted: Probe | None) -> Delta:
        relation = self.program.rows(side, wanted)
        if not self.node.keys:
            return Delta(relation)
        purpose = "Look up the wanted rows on one side of a join, so that their keys can find the other side's."
        table = self.script.table(f"wanted {self.program.rules[side].hint}", select(side.columns, relation), purpose)
        return Delta(table.name, rows=table.rows)


def _relation(rows: Delta | str) -> str:
    return rows if isinstance(rows, str) else rows.relation
