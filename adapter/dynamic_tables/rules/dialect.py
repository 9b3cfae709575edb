"""The few pieces of SQL that the rules cannot write in the same way for every engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from dynamic_tables.plan.operators import Columns, Join
from dynamic_tables.rules.changes import SIGN, Delta, Probe
from dynamic_tables.rules.script import Script, select
from dynamic_tables.syntax.expressions import NULL_SAFE, Column, listed

CANCELS_OUT = "Check whether the change cancels out in the columns that the query reads."


@dataclass(frozen=True)
class SortedJoin:
    query: Callable[[str, str], str]
    """Given the two tables, which its items know as l and r."""
    busy_rows: int
    """It pays if both have more rows than this under one key."""


class Dialect(ABC):
    joins_prune = False
    """Whether a join on one key reads as little of its larger input as a probe would."""
    can_abandon_merge = False
    """Whether a rebuild may follow a merge that has changed some of the state."""
    after_left_join = ""
    """What follows one in its FROM clause. It changes no row."""
    netting_note: str
    """How to read the SQL of `net`."""
    rehearsal_note = ""
    """What else a real refresh adds to the statements of a rehearsal."""

    def built_in(self, function: str) -> str:
        """Its name, such that no macro of the user's can take its place."""
        return function

    def stored_type(self, type_: str) -> str:
        """The type of the column that CREATE TABLE AS makes for a value."""
        return type_

    def matches(self, wanted: Probe) -> str:
        """The condition that a row matches a probe."""
        keys = listed(f"{key.right} AS _key{n}" for n, key in enumerate(wanted.keys, 1))
        tests = (f"{key.left} {NULL_SAFE if key.null_safe else '='} _key{n}" for n, key in enumerate(wanted.keys, 1))
        return f"EXISTS (SELECT 1 FROM (SELECT {keys} FROM {wanted.relation}) AS wanted WHERE {' AND '.join(tests)})"

    @abstractmethod
    def identity(self, columns: Columns, collated: bool) -> Sequence[object]:
        """What to group by, so that only identical rows fall together."""

    @abstractmethod
    def net(self, relation: str, columns: Columns, collated: bool) -> str:
        """The query for signed rows without the pairs that cancel. Rows cancel only if they are identical."""

    def net_of_many(self, relation: str, columns: Columns, collated: bool) -> str:
        """As `net`, in a form that may take longer to plan and less for each row."""
        return self.net(relation, columns, collated)

    def nets_to_nothing(self, script: Script, relation: str, columns: Columns) -> bool:
        net = self.net(relation, columns, collated=True)
        return script.row(f"SELECT count(*) FROM ({net}) AS net", CANCELS_OUT) == (0,)

    @abstractmethod
    def average(self, total: str, count: str, value_type: str, result_type: str) -> str:
        """avg() of exact numbers, as the engine computes it."""

    @abstractmethod
    def wide_sum(self, value: str) -> str:
        """An exact sum of BIGINTs that does not overflow."""

    def signed(self, value: str) -> str:
        """The value, negated in a row that went."""
        return f"CASE WHEN {SIGN} < 0 THEN -{value} ELSE {value} END"

    def sorted_join(self, node: Join, kind: str, items: Sequence[object], collated: bool) -> SortedJoin | None:
        """A form of the join that does not compare every pair of rows under a key, if there is one."""
        return None

    def fenced(self, query: str) -> str:
        """The query, such that the optimizer moves no condition or join into it or out of it."""
        return query

    def clustered(self, query: str, keys: Columns) -> str:
        """The query, in an order that lets a probe on those keys skip most of its rows."""
        return query

    @abstractmethod
    def create_state(self, script: Script, table: str, query: str, subject: str) -> None:
        """`subject` says what the table holds."""

    @abstractmethod
    def replace_state(self, script: Script, table: str, touched: Probe | None, fresh: str) -> None:
        """Swaps the rows that match `touched`, or all rows, for those of the relation `fresh`."""

    def take_state(self, script: Script, table: str, touched: Probe | None) -> str:
        """The first half of `replace_state`: a copy of the rows to replace, which may be gone until `put_state`."""
        query = select(["*"], table, self.matches(touched) if touched else "")
        return script.gather("state before", query, "Copy the stored state of the groups that changed.")

    def put_state(self, script: Script, table: str, touched: Probe | None, fresh: str) -> None:
        self.replace_state(script, table, touched, fresh)

    @abstractmethod
    def apply(
        self, script: Script, table: str, columns: Mapping[str, Column], change: Delta, collated: bool
    ) -> tuple[int, int]:
        """Applies a settled change, given the change's column for each of the table's.

        Returns the rows inserted and deleted. Raises Drift if a row to delete is not there.
        """

    @abstractmethod
    def difference(self, script: Script, new: str, old: str, columns: Columns, most: float) -> str | None:
        """A relation of signed rows that nets to new - old, for large inputs. None if over `most` rows differ."""
