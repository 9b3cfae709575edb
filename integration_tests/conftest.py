"""A scratch dbt project, run in this process."""

import os
from contextlib import contextmanager
from dataclasses import dataclass

import duckdb
import pytest
import yaml
from dbt.cli.main import dbtRunner
from dbt_common.behavior_flags import BehaviorFlagRendered

from dynamic_tables import DynamicTables

os.environ["DBT_SEND_ANONYMOUS_USAGE_STATS"] = "false"
# dbt inspects the stack for this label, which in an xdist worker takes three quarters of each run.
BehaviorFlagRendered._default_source = staticmethod(lambda: "dbt.adapters")

ORDERS = """
create schema raw;
create table raw.orders (id integer, region varchar, amount integer);
insert into raw.orders values (1, 'east', 10), (2, 'east', 20), (3, 'west', 5), (4, null, 7);
"""
SOURCES = {"sources": [{"name": "raw", "tables": [{"name": "orders"}]}]}


@dataclass
class Run:
    results: dict
    log: str

    @property
    def actions(self):
        """What the refresh of each dynamic table did."""
        responses = {name: result.adapter_response for name, result in self.results.items()}
        return {name: response["action"] for name, response in responses.items() if "action" in response}

    @property
    def errors(self):
        return {name: result.message for name, result in self.results.items() if result.status == "error"}


class Project:
    """Starts with one source, `raw.orders`, and no models."""

    def __init__(self, directory):
        self.directory = directory
        self.database = directory / "shop.duckdb"
        self.configure()
        self.profile()
        self.write("models/sources.yml", SOURCES)
        self.sql(ORDERS)

    def write(self, path, content):
        file = self.directory / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else yaml.safe_dump(content))

    def configure(self, **keys):
        self.write("dbt_project.yml", {"name": "shop", "profile": "shop"} | keys)

    def profile(self, **keys):
        dev = {"type": "dynamic", "path": str(self.database)} | keys
        outputs = {"dev": dev, "ci": dev | {"schema": "ci"}}
        self.write("profiles.yml", {"shop": {"target": "dev", "outputs": outputs}})

    def model(self, name, sql, materialized="dynamic_table", **config):
        keys = ", ".join(f"{key}={value!r}" for key, value in ({"materialized": materialized} | config).items())
        self.write(f"models/{name}.sql", f"{{{{ config({keys}) }}}}\n{sql}\n")

    def dbt(self, *args, succeeds=True):
        lines = []

        def collect(event):
            if event.info.level != "debug":
                lines.append(event.info.msg)

        where = ["--project-dir", str(self.directory), "--profiles-dir", str(self.directory)]
        outcome = dbtRunner(callbacks=[collect]).invoke([*args, *where, "--log-level-file", "none"])
        log = "\n".join(lines)
        assert outcome.success == succeeds, outcome.exception or log
        results = getattr(outcome.result, "results", ())
        return Run({result.node.name: result for result in results if hasattr(result, "node")}, log)

    def sql(self, statement):
        with duckdb.connect(self.database) as connection:
            return connection.execute(statement).fetchall()

    def rows(self, table):
        return self.sql(f"select * from {table} order by all")

    @contextmanager
    def tables(self):
        with duckdb.connect(self.database) as connection:
            yield DynamicTables(connection)

    def refresh(self, *names):
        """Refresh without dbt, as the runner does."""
        with self.tables() as tables:
            return {result.table: result.action for result in tables.refresh(*names)}


@pytest.fixture
def shop(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def make_project(tmp_path_factory):
    """For fixtures that share one project between tests."""
    return lambda: Project(tmp_path_factory.mktemp("project"))
