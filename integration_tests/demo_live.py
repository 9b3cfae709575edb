"""Serve the example project beside a writer, until Ctrl-C."""

import argparse
import math
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import psycopg

from dynamic_tables import DynamicTableError
from integration_tests.demo import ROOT, step
from integration_tests.tpch.live import COMMITS_SHOWN, OrderSystem, build_example, serving

QUERY = "select region, sum(revenue) from ads_region_revenue group by 1 order by 1"


def main() -> None:
    options = parse_options()
    database = options.directory.resolve() / "demo-live" / "example.duckdb"
    shutil.rmtree(database.parent, ignore_errors=True)
    with step(f"Building the example on TPC-H at scale factor {options.scale:g}"):
        build_example(database, options.scale, {"target_lag": "2 seconds"})
    with serving(database, options.port, options.dashboard_port) as server, server.connect() as connection:
        print(f"\n  PGPASSWORD={server.password} psql -h 127.0.0.1 -p {server.port} -U admin {server.name}")
        print(f"  {QUERY} \\watch 1\n\nThe dashboard is at {server.dashboard}\nCtrl-C stops.\n")
        orders, end = OrderSystem(connection, orders_each=8), time.monotonic() + options.seconds
        while time.monotonic() < end:
            orders.commit()
            ((shown,),) = connection.execute(COMMITS_SHOWN).fetchall()
            print(f"\rThe writer has made {orders.commits} commits. The last layer shows {shown}.", end="", flush=True)
            time.sleep(0.5)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--scale", type=float, default=0.1, help="TPC-H scale factor")
    parser.add_argument("--port", type=int, default=5433, help="for PostgreSQL clients")
    parser.add_argument("--dashboard-port", type=int, default=8080, help="for the browser")
    parser.add_argument("--seconds", type=float, default=math.inf, help="how long the writer runs")
    parser.add_argument("--directory", type=Path, default=ROOT / ".cache", help="where to make demo-live/")
    return parser.parse_args()


if __name__ == "__main__":
    # Without this, SIGTERM would leave the server behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            main()
        print()
    except (DynamicTableError, psycopg.OperationalError) as error:
        sys.exit(f"\n{error}")
