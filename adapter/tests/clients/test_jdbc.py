import os
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

from clients.harness import require
from server.harness import PASSWORD

DRIVER = Path(os.environ.get("POSTGRESQL_JDBC_JAR", "/usr/share/java/postgresql.jar"))


@pytest.fixture(scope="module")
def found(shop):
    """The lines that Jdbc.java prints, by label."""
    require(shutil.which("javac") and DRIVER.exists(), "a JDK, and libpostgresql-jdbc-java or POSTGRESQL_JDBC_JAR")
    program, url = Path(__file__).with_name("Jdbc.java"), f"jdbc:postgresql://{shop.server.address}/shop"
    result = subprocess.run(
        ["java", "-cp", DRIVER, program, url, PASSWORD], capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr
    lines = defaultdict(list)
    for line in result.stdout.splitlines():
        label, _, values = line.partition("\t")
        lines[label].append(values)
    return lines


def test_objects_are_listed(found):
    assert found["catalogs"] == ["shop"]
    assert found["schemas"] == ["information_schema", "main", "pg_catalog", "sales"]
    assert found["tables"] == [
        "main|customers|TABLE|",
        "main|orders|TABLE|One row for each order",
        "sales|Order Lines|TABLE|",
        "main|paid_orders|VIEW|",
    ]
    assert {"numeric|2", "timestamptz|93", "_text|2003"} <= set(found["types"])
    assert "qualify" in found["keywords"][0].split(",")


def test_a_table_is_described(found):
    assert found["columns"] == [
        "id|bigserial|19|0|NO|",
        "customer_id|int4|10|0|NO|",
        "amount|numeric|12|2|YES|In euros",
        "paid|bool|1|0|YES|",
        "placed_at|timestamptz|35|6|YES|",
    ]
    assert found["primary key"] == ["1|line", "2|Order"]
    assert found["foreign keys"] == ["customer_id|customers|id"]
    assert found["row identifier"] == ["id"]
    assert found["indexes"] == [
        "orders_id_pkey|false|1|id",
        "orders_by_time|true|1|placed_at",
        "orders_by_time|true|2|customer_id",
    ]


def test_queries(found):
    assert found["read"] == ["10.50|2025-01-01T10:00Z|[early, a,b]|numeric"] * 7
    assert found["fetched"] == [str(sum(range(1000)))]


def test_a_batch_is_inserted(found, shop):
    assert found["generated keys"] == ["100", "101"]
    assert shop.rows("select amount::text, placed_at::text from orders where id >= 100 order by id") == [
        ("0.01", "2025-03-01 10:00:00+00"),
        ("9999999999.99", "2025-03-01 10:00:00+00"),
    ]
