"""Runs the rules of a plan: to build its state, or to pass a change from its sources to its result."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from dynamic_tables.plan import operators as op
from dynamic_tables.plan.operators import Columns, Operator, Source, is_single_row, readers
from dynamic_tables.plan.plan import Plan
from dynamic_tables.rules.aggregate import RunningTotalsRule
from dynamic_tables.rules.changes import SIGN, Delta, Probe, Reach, SourceDelta, SourceRows, is_large_change
from dynamic_tables.rules.extents import Extent, extent_over, extents
from dynamic_tables.rules.inner_join import InnerJoinRule
from dynamic_tables.rules.join_order import JoinTree, join_trees
from dynamic_tables.rules.ordered_window import OrderedWindowRule
from dynamic_tables.rules.outer_join import OuterJoinRule
from dynamic_tables.rules.recompute import ClockRule, GroupsRule, OpaqueRule, WindowRule
from dynamic_tables.rules.row_by_row import FilterRule, ProjectRule, TableFunctionRule, UnnestRule
from dynamic_tables.rules.rule import Rule
from dynamic_tables.rules.scan import ScanRule, ValuesRule
from dynamic_tables.rules.script import Script, select, union_all
from dynamic_tables.rules.store import StoreRule
from dynamic_tables.rules.threshold import ThresholdRule
from dynamic_tables.rules.top_k import TopKRule
from dynamic_tables.rules.union_all import UnionAllRule

_RULES: dict[type[Operator], type[Rule[Any]]] = {
    op.Scan: ScanRule,
    op.Values: ValuesRule,
    op.Clock: ClockRule,
    op.Filter: FilterRule,
    op.Project: ProjectRule,
    op.Unnest: UnnestRule,
    op.TableFunction: TableFunctionRule,
    op.UnionAll: UnionAllRule,
    op.Join: OuterJoinRule,
    op.Aggregate: GroupsRule,
    op.Window: WindowRule,
    op.TopK: TopKRule,
    op.Opaque: OpaqueRule,
    op.Store: StoreRule,
}


def _rule_for(node: Operator) -> type[Rule[Any]]:
    match node:
        case op.Join(kind="inner"):
            return InnerJoinRule
        case op.Join(kind="semi", keys=()) if is_single_row(node.right):
            return ThresholdRule
        case op.Window(by_position=True):
            return OrderedWindowRule
        case op.Aggregate(running=True):
            return RunningTotalsRule
    return _RULES[type(node)]


def state_names(plan: Plan, table_id: str) -> dict[Operator, str]:
    stateful = [node for node in plan.operators if node.stateful]
    return {node: f"state_{table_id}_{number}" for number, node in enumerate(stateful, 1)}


class Program:
    def __init__(self, plan: Plan, table_id: str, script: Script, source_rows: Callable[[Source], SourceRows]) -> None:
        self.plan = plan
        self.script = script
        self.dialect = script.executor.dialect
        self.collated = plan.collated
        self.source_rows = source_rows
        self.source_changes: Mapping[Source, SourceDelta] = {}
        self.extents: dict[Operator, Extent] = {}
        self.rules = {node: _rule_for(node)(node, self) for node in plan.operators}
        self._states = state_names(plan, table_id)
        self._all_rows: dict[Operator, str] = {}
        self._deltas: dict[Operator, Delta | None] = {}

    def build(self) -> str:
        """Creates every state table, and returns a relation of the plan's rows."""
        for rule in self.rules.values():
            rule.build()
        return self.rows(self.plan.root)

    def propagate(
        self, changes: Mapping[Source, SourceDelta], sizes: Mapping[Source, int] | None = None
    ) -> Delta | None:
        """Brings every state table up to date, and returns the change of the plan's rows."""
        for _ in self.advance(changes, sizes or {}):
            pass
        return self.delta(self.plan.root)

    def advance(self, changes: Mapping[Source, SourceDelta], sizes: Mapping[Source, int]) -> Iterator[Reach]:
        """As `propagate`, but it pauses before each operator that computes more rows than changed."""
        self.source_changes = changes
        self.extents = extents(self.plan, changes, sizes)
        counts = readers(self.plan.root)
        trees = join_trees(self.plan, self._may_reorder)
        within_trees = {join for tree in trees.values() for join in tree.joins[:-1]}
        for node in (node for node in self.plan.operators if node not in within_trees):
            if reach := self.rules[node].reach():
                yield reach
            self._deltas[node] = self._joined(trees[node]) if node in trees else self.rules[node].delta()
            if counts[node] > 1:
                self.settled(node)

    def _may_reorder(self, node: Operator) -> bool:
        return self.dialect.joins_prune and isinstance(self.rules[node], InnerJoinRule)

    def _joined(self, tree: JoinTree) -> Delta | None:
        for step in tree.changed_first(self.delta):
            self.rules[step], self.extents[step] = InnerJoinRule(step, self), extent_over(step, self.extents)
            change = self._deltas[step] = self.rules[step].delta()
        return change

    def state_table(self, node: Operator) -> str:
        return self.script.executor.internal(self._states[node])

    def rows(self, node: Operator, wanted: Probe | None = None) -> str:
        if wanted:
            return self.rules[node].rows(wanted)
        if node not in self._all_rows:
            self._all_rows[node] = self.rules[node].rows(None)
        return self._all_rows[node]

    def delta(self, node: Operator) -> Delta | None:
        return self._deltas[node]

    def withhold(self, node: Operator, rest: Delta | None) -> None:
        """Leaves only `rest` of an operator's change for the rules that have not run yet."""
        self._deltas[node] = rest

    def settled(self, node: Operator) -> Delta | None:
        rule = self.rules[node]
        self._deltas[node] = self.settle(f"{rule.hint} net", node.columns, self._deltas[node], rule.subject)
        return self._deltas[node]

    def narrowed(self, node: Operator, columns: Columns) -> Delta | None:
        """The settled change of some of an operator's columns."""
        change = self.delta(node)
        if not change or set(columns) == node.offered:
            return self.settled(node)
        rule = self.rules[node]
        return self.settle(f"{rule.hint} net", columns, Delta(change.relation, change.inserts_only), rule.subject)

    def settle(self, hint: str, columns: Columns, change: Delta | None, subject: str = "the rows") -> Delta | None:
        """Stores the change to `subject`, without the rows that cancel."""
        if not change or change.rows is not None:
            return change
        if change.inserts_only:
            query, purpose = select([*columns, SIGN], change.relation), f"Compute the additions to {subject}."
        else:
            is_large = is_large_change(sum(each.count for each in self.source_changes.values()))
            net = self.dialect.net_of_many if is_large else self.dialect.net
            query = net(change.relation, columns, self.collated)
            purpose = f"Compute the change to {subject}, and net it."
        table = self.script.table(hint, query, purpose)
        return Delta(table.name, change.inserts_only, table.rows) if table.rows else None

    def difference(self, hint: str, columns: Columns, new: str, old: str, subject: str) -> Delta | None:
        signed = [select([*columns, f"1 AS {SIGN}"], new), select([*columns, f"-1 AS {SIGN}"], old)]
        change = Delta(self.script.view("after minus before", union_all(signed)))
        return self.settle(f"{hint} net", columns, change, subject)

    def before(self, columns: Columns, rows: str, change: Delta) -> str:
        """Those rows as they were before the change."""
        signed = [
            select([*columns, f"1 AS {SIGN}"], rows),
            select([*columns, f"-{SIGN} AS {SIGN}"], change.relation),
        ]
        net = self.dialect.net(self.script.view("after minus changes", union_all(signed)), columns, self.collated)
        return self.script.view("rows before", select(columns, self.script.view("before net", net), f"{SIGN} > 0"))
