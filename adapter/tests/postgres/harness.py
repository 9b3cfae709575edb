from collections import Counter

from dynamic_tables import DynamicTables
from support import actions, rows

ORDERS = """
create table orders (id integer primary key, region text, amount integer);
insert into orders values (1, 'east', 10), (2, 'east', 20), (3, 'west', 5);
"""
REFUNDS = "create table refunds (id integer primary key, amount integer); insert into refunds values (1, 1);"
LARGE = "(select string_agg(md5(n::text || '{}'), '') from generate_series(1, 300) n)"
"""Too random to compress, so that it is stored out of line."""


class Shop:
    """Each followed table `t` is mirrored as `public.t`, and copied by the dynamic table `t_copy`."""

    def __init__(self, pg, db):
        self.pg, self.db, self.tables = pg, db, DynamicTables(db)
        self.names = []

    def declare(self, name, **keys):
        self.tables.configure_source(f"public.{name}", **{"format": "postgres", "location": self.pg.location} | keys)

    def follow(self, *names, ddl=None):
        if ddl:
            self.pg.sql(ddl)
        for name in names:
            self.declare(name)
            self.tables.create(f"{name}_copy", f"select * from public.{name}", refresh_mode="incremental")
        self.names += names

    def refresh(self, *names, **options):
        return actions(self.tables.refresh(*names, **options))

    def assert_current(self, *names):
        for name in names or self.names:
            expected = Counter(self.pg.sql(f"select * from {name}"))
            assert Counter(rows(self.db, f"from public.{name}")) == expected
            assert Counter(rows(self.db, f"from {name}_copy")) == expected

    def step(self, statements, action="incremental", loads=False):
        """The first table must take that action, and be read whole only with `loads`."""
        before = self.mirror_id()
        self.pg.sql(statements)
        assert self.refresh()[f"{self.names[0]}_copy"] == action
        assert (self.mirror_id() != before) == loads
        self.assert_current()

    def mirror_id(self):
        """A snapshot replaces the table."""
        return rows(self.db, f"select table_oid from duckdb_tables() where table_name = '{self.names[0]}'")
