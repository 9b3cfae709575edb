"""The kinds of rule."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from dynamic_tables.plan.operators import Columns, Equality, Operator
from dynamic_tables.rules.changes import SIGN, Delta, Probe, Reach, probe, same_keys
from dynamic_tables.rules.script import select

if TYPE_CHECKING:
    from dynamic_tables.rules.program import Program

N = TypeVar("N", bound=Operator)


class Rule(ABC, Generic[N]):
    hint = "rows"
    """Names its steps."""
    subject = "the rows"
    """What the purposes of statements call its rows."""

    def __init__(self, node: N, program: Program) -> None:
        self.node = node
        self.program = program
        self.script = program.script
        self.dialect = program.dialect

    @abstractmethod
    def rows(self, wanted: Probe | None) -> str:
        """A relation of the operator's current rows: exactly those that match `wanted`."""

    @abstractmethod
    def delta(self) -> Delta | None:
        """The operator's change, after bringing its state up to date. None if there is none."""

    def reach(self) -> Reach | None:
        """Asked before `delta`, once the inputs' changes are known. It changes no state."""
        return None

    def build(self) -> None:  # noqa: B027
        """Creates the operator's state, if it has any."""

    def restricted(self, relation: str, wanted: Probe | None, hint: str = "") -> str:
        if not wanted:
            return relation
        return self.script.view(hint or f"matching {self.hint}", select(["*"], relation, self.dialect.matches(wanted)))


class Wrapper(Rule[Operator]):
    """A rule that adds to another."""

    def __init__(self, inner: Rule[Any]) -> None:
        super().__init__(inner.node, inner.program)
        self.inner = inner
        self.hint, self.subject = inner.hint, inner.subject

    def build(self) -> None:
        self.inner.build()

    def reach(self) -> Reach | None:
        return self.inner.reach()

    def rows(self, wanted: Probe | None) -> str:
        return self.inner.rows(wanted)


class RowByRow(Rule[N]):
    """d f(A) = f(dA), with no state."""

    @abstractmethod
    def apply(self, relation: str, carried: Sequence[str]) -> str:
        """The query for f. It passes on the columns in `carried`."""

    def lowered(self, key: Equality) -> Equality | None:
        """The same test on the input, if there is one."""
        return key if key.left.uses <= self.node.input.offered else None

    def rows(self, wanted: Probe | None) -> str:
        lowered = {key: self.lowered(key) for key in wanted.keys} if wanted else {}
        below = wanted and probe(wanted.relation, filter(None, lowered.values()))
        relation = self.script.view(self.hint, self.apply(self.program.rows(self.node.input, below), ()))
        return relation if all(lowered.values()) else self.restricted(relation, wanted)

    def delta(self) -> Delta | None:
        change = self.program.delta(self.node.input)
        if not change:
            return None
        return Delta(self.script.view(f"{self.hint} changes", self.apply(change.relation, [SIGN])), change.inserts_only)


class Stateful(Rule[N]):
    """Keeps a table, from which its rows are read and its old rows are retracted."""

    @property
    def state(self) -> str:
        return self.program.state_table(self.node)

    @property
    def keys(self) -> Columns:
        """The columns by which the state is looked up."""
        return ()

    @abstractmethod
    def compute(self, wanted: Probe | None) -> str:
        """The query for the state's rows, from the inputs."""

    def build(self) -> None:
        query = self.dialect.clustered(self.compute(None), self.keys)
        self.dialect.create_state(self.script, self.state, self.script.complete(query), self.subject)

    def output(self, state: str) -> str:
        """A relation of the operator's rows, given one of the state's."""
        return state

    def rows(self, wanted: Probe | None) -> str:
        return self.restricted(self.output(self.state), wanted)

    def replace(self, touched: Probe | None, fresh: str) -> Delta | None:
        """Swaps the state's rows that match `touched` for `fresh`, and returns the difference."""
        before = self.output(self.restricted(self.state, touched, f"{self.hint} before"))
        change = self.program.difference(self.hint, self.node.columns, self.output(fresh), before, self.subject)
        if change:
            self.dialect.replace_state(self.script, self.state, touched, fresh)
        return change

    def recomputed(self, touched: Probe | None, purpose: str) -> Delta | None:
        """Replaces the state's rows that match `touched` with those that the inputs give now."""
        return self.replace(touched, self.script.gather(f"{self.hint} after", self.compute(touched), purpose))


class AffectedKeys(Stateful[N]):
    """df = f(A restricted to K) - (stored rows restricted to K), where K is the keys that occur in dA.

    The stored rows are retracted, not computed again: ties and float rounding need not repeat.
    """

    def delta(self) -> Delta | None:
        change = self.program.settled(self.node.input)
        if not change:
            return None
        touched = same_keys(change.relation, self.keys)
        return self.recomputed(
            touched, f"Compute {self.subject} again{' for the keys that changed' if touched else ''}."
        )
