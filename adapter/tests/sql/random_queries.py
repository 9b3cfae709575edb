"""Random queries that have one right answer: every order breaks its ties, and no rounded value is compared."""

import itertools

from sql.random_data import Relation, constant

ROUNDED = "rounded"
"""The type of a float that depends on the order of its terms. It is only ever passed on."""
_COMPARISONS = ["=", "=", "<", ">=", "<>", "is not distinct from"]
_INT_FORMS = ["({} + {})", "({} % 2)", "least({}, {})", "nullif({}, {})", "coalesce({}, {})", "(-{})"]
_FRAMES = ["", "range between 1 preceding and current row", "groups between current row and 1 following exclude ties"]

_BOUNDS = [
    *(f"unbounded preceding and {end}" for end in ("current row", "1 preceding", "1 following")),
    *("2 preceding and current row", "2 preceding and 1 preceding", "1 preceding and 1 following exclude current row"),
    *("current row and 2 following", "1 following and 2 following"),
]


class Queries:
    """A scope is a list of (SQL, type) pairs: the columns that an expression may use."""

    def __init__(self, rng, sources):
        self.rng, self.sources = rng, list(sources)
        self._numbers = itertools.count()

    def query(self, depth, outer=()):
        shapes = {
            self._plain: 5,
            self._grouped: 4,
            self._windowed: 2,
            self._unpartitioned: 2,
            self._by_key: 2,
            self._chained: 1,
            self._top: 1,
            self._unnested: 1,
        }
        if depth:
            shapes |= {self._set_operation: 2, self._shared: 1}
        return self.rng.choices(list(shapes), list(shapes.values()))[0](depth, list(outer))

    def _plain(self, depth, outer):
        source, scope = self._filtered(depth, outer)
        items = self._some(scope, 3) + [self._value(scope + outer, depth) for _ in range(self.rng.randint(0, 2))]
        distinct = self._chance(0.25) and all(type_ != ROUNDED for _, type_ in items)
        return _select(items, source, "distinct " * distinct)

    def _chained(self, depth, outer):
        source, scope = self._item(depth, outer)
        for _ in range(self.rng.randint(2, 3)):
            right, added = self._item(0, [])
            keys = [f"{self._of('int', scope)} = {self._of('int', added)}" for _ in range(self.rng.choice([1, 1, 2]))]
            keys += [self._condition(scope + added, 0)] * self._chance(0.2)
            source, scope = f"{source} join {right} on {' and '.join(keys)}", scope + added
        return _select(self._some(scope, 4), f"from {source}")

    def _grouped(self, depth, outer):
        source, scope = self._filtered(depth, outer)
        keys = self._some(_exact(scope), 2) if self._chance(0.8) else []
        totals = [self._aggregate(scope) for _ in range(self.rng.randint(1, 3))]
        if keys:
            style = self.rng.choice(["{}"] * 5 + ["rollup ({})", "cube ({})"])
            source += " group by " + style.format(_listed(keys))
        if self._chance(0.25):
            source += f" having {self._condition([*keys, ('count(*)::int', 'int')], 0)}"
        return _select(keys + totals, source)

    def _by_key(self, depth, outer):
        """Totals of one table's rows for the keys of another, by a left join or by a subquery."""
        (left, first), (right, second) = self._filtered(depth, outer), self._item(0, [])
        kept, link = self._some(_exact(first), 2), f"{self._of('int', first)} = {self._of('int', second)}"
        total = self.rng.choice([self._aggregate, self._plain_aggregate])
        totals = [total(second) for _ in range(self.rng.randint(1, 2))]
        if " where " in left or self._chance(0.3):
            return _select([*kept, *((f"(select {sql} from {right} where {link})", t) for sql, t in totals)], left)
        return _select([*kept, *totals], f"{left} left join {right} on {link} group by {_listed(kept)}")

    def _plain_aggregate(self, scope):
        """One that can be totalled below a join."""
        value, type_ = self.rng.choice(_exact(scope))
        counted = [
            (f"{call}::int", "int") for call in ("count(*)", f"count({value})", f"sum({self._of('int', scope)})")
        ]
        return self.rng.choice([*counted, (f"min({value})", type_), (f"max({value})", type_)])

    def _aggregate(self, scope):
        rng, (value, type_), number = self.rng, self.rng.choice(_exact(scope)), self._of("int", scope)
        summed = rng.choice([sql for sql, t in scope if t in ("double", "decimal(9,2)")] or [number])
        call, result = rng.choice(
            [
                ("count(*){}::int", "int"),
                (f"count({rng.choice(['', 'distinct '])}{value}){{}}::int", "int"),
                (f"sum({rng.choice(['', '', 'distinct '])}{number}){{}}::int", "int"),
                (f"sum({summed}){{}}::double", "double"),
                (f"min({value}){{}}", type_),
                (f"max({value}){{}}", type_),
                (f"{rng.choice(['avg', 'avg', 'var_pop', 'stddev', 'median'])}({summed}){{}}::double", ROUNDED),
                (f"{rng.choice(['bit_or', 'bit_and', 'quantile_disc'])}({number}, 0.5){{}}", "int"),
                (f"{rng.choice(['bool_and', 'bool_or'])}({number} > 0){{}}", "boolean"),
                (f"list({number} order by {number}){{}}[:3]", "int[]"),
                (f"arg_max({number}, {number} * 2){{}}", "int"),
            ]
        )
        call = call.replace(", 0.5)", ")") if call.startswith("bit_") else call
        before, _, after = call.rpartition("{}")
        condition = f" filter (where {self._condition(scope, 0)})" if self._chance(0.2) else ""
        return f"({before}{condition}){after}", result

    def _windowed(self, depth, outer):
        rng, (source, scope) = self.rng, self._filtered(depth, outer)
        scope = self._some(_exact(scope), 4)
        number, (value, type_) = self._of("int", scope), rng.choice(scope)
        partition = f"partition by {_listed(self._some(scope, 2))}" if self._chance(0.9) else ""
        total = f"over ({partition} order by {self._order(scope)}"
        call = rng.choice(
            [
                (f"{rng.choice(['row_number()', 'ntile(2)'])} {total})::int", "int"),
                (f"{rng.choice(['lag', 'lead', 'last_value'])}({value}) {total})", type_),
                (f"sum({number}) {total} rows between 1 preceding and 1 following)::int", "int"),
                (f"sum({number}) over ({partition} order by {number} {rng.choice(_FRAMES)})::int", "int"),
                (f"{rng.choice(['rank', 'dense_rank'])}() over ({partition} order by {value})::int", "int"),
                (f"{rng.choice(['min', 'max'])}({value}) over ({partition})", type_),
                (f"count(*) over ({partition})::int", "int"),
            ]
        )
        if self._chance(0.3):
            source += f" qualify {self._condition([call], 0)}"
        return _select([*scope, call], source)

    def _unpartitioned(self, depth, outer):
        source, scope = self._filtered(depth, outer)
        scope = self._some(_exact(scope), 4)
        total = self._order(scope)
        calls = [self._in_order(scope, total) for _ in range(self.rng.randint(1, 3))]
        if self._chance(0.2):
            source += f" qualify {self._condition(_exact(calls), 0)}"
        return _select([*scope, *calls], source)

    def _in_order(self, scope, total):
        """`total` leaves only identical rows tied. All calls that tell those apart use it, so that they agree."""
        rng, number, (value, type_) = self.rng, self._of("int", scope), self.rng.choice(scope)
        tied, by_number = self._order(self._some(scope, 2)), self._order([(number, "int")])
        frame = f"between {rng.choice(_BOUNDS)}"
        over = rng.choice(
            [f"order by {total} rows {frame}", f"order by {by_number} range {frame}", f"order by {tied}", ""]
        )
        pick = f"{rng.choice(['first_value', 'last_value'])}({value}{rng.choice(['', ' ignore nulls'])})"
        return rng.choice(
            [
                (f"row_number() over (order by {total})::int", "int"),
                ("(row_number() over () > 0)", "boolean"),
                (f"{rng.choice(['rank', 'dense_rank'])}() over (order by {tied})::int", "int"),
                (f"{rng.choice(['lag', 'lead'])}({value}, {rng.randint(0, 2)}) over (order by {total})", type_),
                (f"{pick} over (order by {total} rows {frame})", type_),
                (f"sum({number}){rng.choice(['', f' filter ({number} > 0)'])} over ({over})::int", "int"),
                (f"count({rng.choice(['*', value])}) over ({over})::int", "int"),
                (f"{rng.choice(['min', 'max'])}({value}) over ({over})", type_),
                (f"avg({number}) over ({over})", ROUNDED),
            ]
        )

    def _top(self, depth, outer):
        source, scope = self._filtered(depth, outer)
        items = self._some(_exact(scope), 3)
        source += f" order by {self._order(items)}"
        if self._chance(0.4):
            return _select(items, source, f"distinct on ({items[0][0]}) ")
        return _select(items, f"{source} limit {self.rng.randint(1, 4)} offset {self.rng.choice([0, 0, 1])}")

    def _unnested(self, depth, outer):
        source, scope = self._filtered(depth, outer)
        return _select([*self._some(scope, 2), (f"unnest({self._of('int[]', scope)})", "int")], source)

    def _set_operation(self, depth, outer):
        left, first = self._item(depth, outer, self.query(depth - 1, outer))
        right, second = self._filtered(depth - 1, outer)
        items = self._some(_exact(first), 2)
        others = [(self._of(type_, second), type_) for _, type_ in items]
        kind = self.rng.choice(["union", "union", "intersect", "except"]) + self.rng.choice(["", " all"])
        arms = _select(items, f"from {left}"), _select(others, right)
        return Relation(f"({arms[0].sql}) {kind} ({arms[1].sql})", arms[0].types)

    def _shared(self, depth, outer):
        name, shared, sources = f"w{next(self._numbers)}", self.query(depth - 1), self.sources
        self.sources = [*sources, *[Relation(name, shared.types)] * len(sources) * 2]
        body, self.sources = self.query(depth - 1, outer), sources
        return Relation(f"with {name} as ({shared.sql}) select * from ({body.sql})", body.types)

    def _filtered(self, depth, outer):
        source, scope = self._item(depth, outer)
        for _ in range(self.rng.choice([0, 0, 0, 1, 1, 2] if depth else [0, 0, 0, 1])):
            source, scope = self._join(source, scope, depth, outer)
        conditions = [self._condition(scope + outer, depth)] if self._chance(0.4) else []
        conditions += [self._link(scope, outer)] if outer and self._chance(0.7) else []
        return f"from {source}" + (f" where {' and '.join(conditions)}" if conditions else ""), scope

    def _join(self, left, scope, depth, outer):
        kind = self.rng.choice(["inner", "inner", "left", "left", "right", "full", "semi", "anti", "lateral", "asof"])
        if kind == "lateral":
            right, added = self._item(depth, outer, self.query(0, scope))
            return f"{left} {self.rng.choice(['inner', 'left'])} join lateral {right} on true", scope + added
        if kind == "asof":
            source = self.rng.choice(self.sources[:3])
            right, added = self._item(0, [], Relation(f"select c0, c1 from {source.sql}", ("int", "int")))
            on = f"{self._of('int', scope)} = {added[0][0]} and {self._of('int', scope)} >= {added[1][0]}"
            return f"{left} asof {self.rng.choice(['', 'left'])} join {right} on {on}", scope + added
        right, added = self._item(depth, [])
        on = self._link(scope, added)
        for bounds in self.rng.choice([[]] * 4 + [["< {}"], [">= {}", "< {}"], ["between {} and {}"]]):
            on += f" and {self._of('int', scope)} " + bounds.format(self._of("int", added), self._of("int", added))
        if self._chance(0.3):
            on += f" {self.rng.choice(['and', 'and', 'or'])} {self._condition(scope + added, 0)}"
        return f"{left} {kind} join {right} on {on}", scope if kind in ("semi", "anti") else scope + added

    def _item(self, depth, outer, relation=None):
        relation = relation or (self.query(depth - 1, outer) if depth and self._chance(0.45) else None)
        source, alias = relation or self.rng.choice(self.sources), f"r{next(self._numbers)}"
        scope = [(f"{alias}.c{n}", type_) for n, type_ in enumerate(source.types)]
        return f"({source.sql}) {alias}" if relation else f"{source.sql} {alias}", scope

    def _link(self, left, right):
        type_ = self.rng.choice([t for _, t in _exact(left) if any(t == other for _, other in right)] or ["int"])
        return f"{self._of(type_, left)} {self.rng.choice(['=', '=', *_COMPARISONS])} {self._of(type_, right)}"

    def _condition(self, scope, depth):
        rng, (value, type_) = self.rng, self.rng.choice(_exact(scope))
        if depth and self._chance(0.5):
            rows, inner = self._item(0, [], self.query(depth - 1, scope if self._chance(0.6) else ()))
            value, type_ = rng.choice(_exact(inner))
            operand, values = self._of(type_, scope), f"(select {value} from {rows})"
            # DuckDB fails on an order between a timetz and a subquery's rows.
            tests = ["in", "in", "not in", *(["= any", "<> all"] if type_ == "timetz" else ["> any", "<= all"])]
            return rng.choice([*(f"{operand} {t} {values}" for t in tests), f"exists {values}", f"not exists {values}"])
        if self._chance(0.2):
            return f"({self._condition(scope, depth)} {rng.choice(['or', 'and not'])} ({self._condition(scope, 0)}))"
        other = self._of(type_, scope) if self._chance(0.3) else constant(rng, type_)
        return rng.choice([f"{value} is not null", *(f"{value} {test} {other}" for test in ("<=", ">=", "<>", "="))])

    def _value(self, scope, depth):
        if depth and self._chance(0.3):
            source, inner = self._filtered(depth - 1, scope if self._chance(0.7) else [])
            total, type_ = self._aggregate(inner)
            return f"(select {total} {source})", type_
        if self._chance(0.3):
            return f"({self._condition(scope, depth)})", "boolean"
        return self.rng.choice(_INT_FORMS).format(self._of("int", scope), self._of("int", scope)), "int"

    def _order(self, scope):
        return ", ".join(sql + self.rng.choice(["", " desc", " nulls first"]) for sql, _ in scope)

    def _of(self, type_, scope):
        matching = [sql for sql, t in scope if t == type_]
        return self.rng.choice(matching) if matching else constant(self.rng, type_)

    def _some(self, scope, most):
        return self.rng.sample(scope, self.rng.randint(1, min(most, len(scope))))

    def _chance(self, probability):
        return self.rng.random() < probability


def _exact(scope):
    return [column for column in scope if column[1] != ROUNDED] or [("(1 + 0)", "int")]


def _listed(columns):
    return ", ".join(sql for sql, _ in columns)


def _select(items, rest, modifier=""):
    named = ", ".join(f"{sql} as c{n}" for n, (sql, _) in enumerate(items))
    return Relation(f"select {modifier}{named} {rest}", tuple(type_ for _, type_ in items))
