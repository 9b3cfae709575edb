"""What each way to capture a table costs its writers, the refresh and the file."""

import statistics

import duckdb

from benchmarks.sources.events import MODEL, events, megabytes, ms, rebuild, refresh_after, seconds, stored_bytes
from dynamic_tables import DynamicTables

METHODS = ["stream", "binlog", "append_only"]


def measure(db: duckdb.DuckDBPyConnection, method: str, rows: int) -> dict[str, str]:
    db.execute(f"create table events as {events(0, rows)}")
    alone, tables, batch = stored_bytes(db), DynamicTables(db), rows // 1000
    tables.configure_source("events", change_capture=method)
    tables.create("totals", MODEL.format("events"), refresh_mode="incremental")
    stored = f"{megabytes(stored_bytes(db) - alone)} on {megabytes(alone)}"
    times: dict[str, list[float]] = {"insert a row": [], "insert 0.1%": [], "update 0.1%": [], "delete 0.1%": []}

    def write(kind: str, sql: str) -> None:
        times[kind].append(seconds(lambda: db.execute(sql)))

    def change(turn: int) -> None:
        for _ in range(10):
            write("insert a row", "insert into events values (-1, 1, 'country 1', 'view', 1, '2024-01-01')")
        write("insert 0.1%", f"insert into events {events(rows + turn * batch, batch)}")
        if method != "append_only":
            write("update 0.1%", f"update events set cents = cents + 1 where id % 1000 = {turn}")
            write("delete 0.1%", f"delete from events where id between {turn * batch} and {(turn + 1) * batch - 1}")

    refresh = refresh_after(tables, change)
    writes = {kind: ms(statistics.median(each)) if each else "" for kind, each in times.items()}
    return writes | {"refresh": ms(refresh), "rebuild": ms(rebuild(db, "events")), "stored": stored}
