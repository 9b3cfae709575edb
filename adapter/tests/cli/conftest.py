import json
from dataclasses import dataclass

import duckdb
import pytest

from dynamic_tables import DynamicTables
from dynamic_tables.cli import main
from dynamic_tables.config import Config
from dynamic_tables.definition import Origin


@dataclass
class Reply:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def field(self, key):
        return {row["table"].removeprefix("main."): row[key] for row in self.json}


@pytest.fixture
def command(capsys):
    def run(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return Reply(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def shop_bytes(tmp_path_factory):
    """orders -> clean -> revenue, whose model is called revenue_model; and an unrelated `numbers`."""
    path = tmp_path_factory.mktemp("shop") / "shop.duckdb"
    with duckdb.connect(path) as db:
        db.execute("create table orders as from (values ('east', '10'), ('west', '5')) t(region, amount)")
        db.execute("create table raw_numbers as from range(3) t(n)")
        tables = DynamicTables(db)
        options = {"target_lag": "1 minute", "refresh_mode": "incremental"}
        tables.create("clean", "select region, amount::integer as amount from orders", **options)
        origin = Origin("model.shop.revenue_model", "revenue_model", ("finance",))
        sql = "select region, sum(amount) as total from clean group by region"
        tables.deploy("revenue", sql, Config(refresh_mode="incremental"), origin=origin)
        tables.create("numbers", "select n from raw_numbers", immutable_where="n < 2", **options)
    return path.read_bytes()


@pytest.fixture
def shop(shop_bytes, tmp_path):
    path = tmp_path / "shop.duckdb"
    path.write_bytes(shop_bytes)
    return path


@pytest.fixture
def cli(command, shop):
    return lambda *words: command(*words, "--database", shop)


@pytest.fixture
def sql(shop):
    def run(statement):
        with duckdb.connect(shop) as db:
            return db.execute(statement).fetchall()

    return run
