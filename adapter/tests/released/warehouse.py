"""What `warehouse.tar.xz`, an Iceberg warehouse that the first release wrote through Trino, was told to hold.

`trino_journal.json` has the rows of its catalog, for tests that have no server.
"""

import json
import tarfile
from pathlib import Path

ARCHIVE = Path(__file__).with_name("warehouse.tar.xz")
JOURNAL = Path(__file__).with_name("trino_journal.json")
NODE = "coordinator"
# Iceberg stores absolute paths. On Linux, this one leads into the server's working directory, wherever that is.
_LOCATION = "file:///proc/self/cwd/warehouse"
# `orders` then counts as large, so its file lists are kept.
LARGE_ROWS = 6

MODELS = {
    "revenue": (
        'select region, sum(amount) as revenue, max(amount) as most from "released"."shop"."orders" group by region',
        {"target_lag": "1 minute", "partition_by": "region", "cluster_by": ["revenue"], "distribution_key": ["most"]},
    ),
    "total": ("select sum(revenue) as total from revenue", {"target_lag": "downstream"}),
    # Iceberg has no smallint, so this state is encoded.
    "interrupted": (
        "select sum(size) as sizes from (select cast(amount / 10 as smallint) from orders group by 1) t(size)",
        {"refresh_settings": {"query_max_run_time": "1h"}},
    ),
    "failing": ("select cast(code as integer) as code from codes", {}),
}
MODELS = {name: (sql, config | {"refresh_mode": "incremental"}) for name, (sql, config) in MODELS.items()}
REGISTERED = "select id, amount from orders where amount > 20"


def add_catalog(directory):
    """To the cluster that is about to start in `directory`."""
    file = directory / NODE / "etc/catalog/released.properties"
    file.parent.mkdir(parents=True)
    keys = {
        "connector.name": "iceberg",
        "iceberg.catalog.type": "TESTING_FILE_METASTORE",
        "hive.metastore.catalog.dir": _LOCATION,
    }
    file.write_text("".join(f"{key}={value}\n" for key, value in keys.items()))


def unpack(directory):
    """Returns what the release reported just before the archive was made."""
    add_catalog(directory)
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(directory / NODE, filter="data")
    return json.loads((directory / NODE / "reported.json").read_text())


def connect(port):
    import trino

    return trino.dbapi.connect("127.0.0.1", port, "dbt", catalog="released", schema="shop", timezone="UTC")


def fetch(connection, sql):
    return connection.cursor().execute(sql).fetchall()


def change_orders(connection, n):
    """Each call needs a higher `n`."""
    fetch(connection, f"insert into orders values ({100 + n}, 'north', {100 * n})")
    fetch(connection, f"delete from orders where id = {n}")
