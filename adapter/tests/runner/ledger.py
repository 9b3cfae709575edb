"""A writer that knows what every table must hold after each of its commits."""

import threading
from contextlib import contextmanager

import duckdb

SOURCES = """
create table orders as select id, id % 50 as customer, id % 7 as amount from range(3000) t(id);
create table customers as select id, id % 5 as region from range(50) t(id);
"""
MODELS = {
    "sales": "select o.id, o.customer, c.region, o.amount from orders o join customers c on c.id = o.customer",
    "by_customer": "select customer, region, sum(amount) as amount, max(id) as latest from sales group by all",
    "by_region": "select region, sum(amount) as amount, count(*) as orders from sales group by all",
    "ranked": "select *, rank() over (partition by region order by amount) as place from by_customer",
    "diamond": "select c.customer, c.amount, r.amount as whole from by_customer c left join by_region r using (region)",
}
CHANGE = """
insert into orders select id, id % 50, {version} from range(3000 + {version} * 20, 3020 + {version} * 20) t(id);
update orders set amount = amount + 1 where id % 97 = {version} % 97;
delete from orders where id < {version} * 20;
update customers set region = (region + 1) % 5 where id = {version} % 50;
"""


def contents(connection, name):
    return hash(tuple(connection.execute(f"from {name} order by all").fetchall()))


class Ledger:
    """The expected rows come from plain views, in a database of its own that gets the same writes."""

    def __init__(self, site):
        self.site, self.version = site, 0
        self._model = duckdb.connect()
        self._model.execute(SOURCES + "".join(f"create view {name} as {sql};" for name, sql in MODELS.items()))
        self._versions = {}
        self._turn = threading.Lock()
        self._note_version()

    def deploy(self):
        self.site.sql("drop table if exists orders;" + SOURCES)
        with self.site.tables() as tables:
            tables.configure_source("customers", change_capture="binlog")
            for name, sql in MODELS.items():
                tables.create(name, sql, target_lag="1 second", refresh_mode="incremental")

    def write(self):
        change = CHANGE.format(version=self.version + 1)
        with self._turn:
            self.site.sql(f"begin; {change} commit")
            self._model.execute(change)
            self.version += 1
            self._note_version()

    @contextmanager
    def writing(self, pause=0.2):
        stop, errors = threading.Event(), []

        def keep_writing():
            try:
                while not stop.wait(pause):
                    self.write()
            except Exception as error:
                errors.append(error)

        writer = threading.Thread(target=keep_writing)
        writer.start()
        try:
            yield
        finally:
            stop.set()
            writer.join()
        assert not errors

    def oldest_version_shown(self):
        """Fails unless every table equals its query after one of the commits."""
        with self._turn, self.site.connect(read_only=True) as connection:
            shown = {name: self._versions.get((name, contents(connection, name))) for name in MODELS}
        assert None not in shown.values(), f"Some table matches no commit: {shown}"
        return min(shown.values())

    def actions_since(self, moment):
        with self.site.tables() as tables:
            return {result.action for result in tables.history(limit=10**6) if result.started_at > moment}

    def _note_version(self):
        self._versions |= {(name, contents(self._model, name)): self.version for name in MODELS}
