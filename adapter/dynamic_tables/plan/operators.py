"""The operator vocabulary. A plan is a graph of these: a CTE that is read twice is one node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from dynamic_tables.names import TableName, digest, slug
from dynamic_tables.syntax.expressions import NULL_SAFE, Binding, Column, Expr, Op, Row, Tree, used_by

Columns = tuple[Column, ...]


@dataclass(frozen=True)
class Source:
    """A table, or a call that reads rows from outside the database, such as read_parquet(...)."""

    table: TableName | None = None
    sql: str = ""

    def __str__(self) -> str:
        return str(self.table or self.sql)

    def identifier(self, home: str) -> str:
        return self.table.identifier(home) if self.table else f"{slug(self.sql)}_{digest(self.sql)}"


@dataclass(frozen=True, eq=False, kw_only=True)
class Operator(Tree):
    inputs: tuple[Operator, ...] = ()
    columns: Columns

    @property
    def input(self) -> Operator:
        return self.inputs[0]

    @property
    def produces(self) -> Iterable[Column]:
        """The columns that come into being here."""
        return ()

    @property
    def stateful(self) -> bool:
        return False

    @property
    def recomputes(self) -> str:
        """Why any change makes this operator read all of its input, if it does."""
        return ""

    @cached_property
    def offered(self) -> frozenset[Column]:
        return frozenset(self.columns)

    @cached_property
    def outer(self) -> frozenset[Column]:
        """The columns of an enclosing query that this operator, or one below it, refers to."""
        own = used_by(self.children()).difference(self.produces, *[node.offered for node in self.inputs])
        return own.union(*[node.outer for node in self.inputs])


@dataclass(frozen=True, eq=False, kw_only=True)
class Scan(Operator):
    source: Source
    names: tuple[str, ...]
    collations: str = ""

    @property
    def produces(self) -> Columns:
        return self.columns


@dataclass(frozen=True, eq=False, kw_only=True)
class Producing(Operator):
    """Makes a fixed list of columns, whichever of them are used."""

    produced: Columns

    @property
    def produces(self) -> Columns:
        return self.produced


@dataclass(frozen=True, eq=False, kw_only=True)
class Computing(Operator):
    """Makes one column from each of its expressions."""

    computed: tuple[Binding, ...] = ()

    @property
    def produces(self) -> Columns:
        return tuple(binding.column for binding in self.computed)


@dataclass(frozen=True, eq=False, kw_only=True)
class Values(Producing):
    rows: tuple[Row, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Clock(Computing):
    """One row of expressions over the current time."""

    @property
    def stateful(self) -> bool:
        return True


@dataclass(frozen=True, eq=False, kw_only=True)
class Project(Computing):
    pass


@dataclass(frozen=True, eq=False, kw_only=True)
class Filter(Operator):
    conditions: tuple[Expr, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Unnest(Producing):
    """unnest() in a select list: its calls advance in step."""

    calls: tuple[Expr, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class TableFunction(Producing):
    """The rows that a pure function returns for each input row."""

    call: Expr
    ordinality: bool = False
    keeps_unmatched: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class UnionAll(Operator):
    arms: tuple[Row, ...]
    """For each input, the columns that fill `columns`."""

    @property
    def produces(self) -> Columns:
        return self.columns


@dataclass(frozen=True)
class Equality:
    left: Expr
    right: Expr
    null_safe: bool = False

    @property
    def flipped(self) -> Equality:
        return Equality(self.right, self.left, self.null_safe)

    @property
    def condition(self) -> Op:
        return Op(NULL_SAFE if self.null_safe else "=", (self.left, self.right))


def equality(condition: Expr, left: frozenset[Column], right: frozenset[Column]) -> Equality | None:
    """The condition as a key, if it equates an expression over `left` with one over `right`."""
    if isinstance(condition, Op) and condition.symbol in ("=", NULL_SAFE):
        for first, second in (condition.args, condition.args[::-1]):
            if first.uses and second.uses and first.uses <= left and second.uses <= right:
                return Equality(first, second, condition.symbol == NULL_SAFE)
    return None


@dataclass(frozen=True, eq=False, kw_only=True)
class Join(Operator):
    kind: str
    """inner, left, semi, anti, asof, asof left; or mark, which keeps every left row and says if it matched."""
    conditions: tuple[Expr, ...] = ()
    mark: Column | None = None

    @property
    def left(self) -> Operator:
        return self.inputs[0]

    @property
    def right(self) -> Operator:
        return self.inputs[1]

    @property
    def produces(self) -> Columns:
        return (self.mark,) if self.mark else ()

    @cached_property
    def keys(self) -> tuple[Equality, ...]:
        found = (equality(condition, self.left.offered, self.right.offered) for condition in self.conditions)
        return tuple(filter(None, found))


@dataclass(frozen=True, eq=False, kw_only=True)
class Aggregate(Computing):
    """GROUP BY; with nothing computed, DISTINCT. Without keys it always has one row."""

    keys: Columns
    running: bool = False
    """Whether each result follows from running totals, without reading the group's rows again."""

    @property
    def stateful(self) -> bool:
        return True

    @property
    def recomputes(self) -> str:
        if self.keys or self.running:
            return ""
        return "an aggregate without GROUP BY that has no running form needs every value each time"


@dataclass(frozen=True, eq=False, kw_only=True)
class Window(Computing):
    """Columns that depend on all the rows with the same keys, and a filter on the result."""

    keys: Columns
    conditions: tuple[Expr, ...] = ()
    reason: str = ""
    by_position: bool = False
    """Whether its calls share one order, in which the rows before a change keep their results."""

    @property
    def stateful(self) -> bool:
        return True

    @property
    def recomputes(self) -> str:
        return "" if self.keys else self.reason


@dataclass(frozen=True, eq=False, kw_only=True)
class TopK(Operator):
    order: tuple[Expr, ...]
    limit: int

    @property
    def stateful(self) -> bool:
        return True


@dataclass(frozen=True, eq=False, kw_only=True)
class Opaque(Producing):
    """A query that runs as written. It calls its inputs _input_1, _input_2, ..."""

    sql: str
    arms: tuple[Row, ...] = ()
    headers: tuple[str, ...] = ()
    """For each input, the quoted names by which `sql` knows the columns in `arms`."""
    reason: str
    volatile: bool = False
    untracked: bool = False
    """It reads something whose changes cannot be seen, so every refresh runs it."""

    @property
    def stateful(self) -> bool:
        return True

    @property
    def recomputes(self) -> str:
        return self.reason


@dataclass(frozen=True, eq=False, kw_only=True)
class Store(Operator):
    """Keeps its input's rows, so that a look-up from above ends here."""

    @property
    def stateful(self) -> bool:
        return True


def inputs_first(root: Operator) -> list[Operator]:
    """Every operator once, each after its inputs."""
    ordered: dict[Operator, None] = {}
    pending = [root]
    while pending:
        waiting = [node for node in reversed(pending[-1].inputs) if node not in ordered]
        if waiting:
            pending += waiting
        else:
            ordered[pending.pop()] = None
    return list(ordered)


def readers(root: Operator) -> Counter[Operator]:
    return Counter(child for node in inputs_first(root) for child in node.inputs)


def rewrite(root: Operator, change: Callable[[Operator, Operator], Operator]) -> Operator:
    """Rebuilds a plan from the leaves up. `change` gets each node on its new inputs, then the original."""
    rebuilt: dict[Operator, Operator] = {}
    for node in inputs_first(root):
        inputs = tuple(rebuilt[child] for child in node.inputs)
        rebuilt[node] = change(node if inputs == node.inputs else replace(node, inputs=inputs), node)
    return rebuilt[root]


def is_single_row(node: Operator) -> bool:
    """Whether the operator always has exactly one row."""
    match node:
        case Aggregate():
            return not node.keys
        case Values():
            return len(node.rows) == 1
        case Project() | Store() | Clock() | Join(kind="inner", conditions=()):
            return all(map(is_single_row, node.inputs))
        case Join(kind="left", inputs=(left, TopK(limit=1))):
            return is_single_row(left)
    return False
