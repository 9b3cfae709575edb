"""A real PostgreSQL on loopback, in a temporary folder, for tests and benchmarks."""

from __future__ import annotations

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psycopg2

_FOUND = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
PROGRAMS = Path(_FOUND).resolve().parent if _FOUND else None
"""None if PostgreSQL is not installed."""
_PATIENCE_SECONDS = 120
_SETTINGS = {
    "wal_level": "logical",
    "fsync": "off",
    "max_replication_slots": 20,
    "password_encryption": "scram-sha-256",
}


class PostgresServer:
    """`postgres` needs no password, and every other user does."""

    def __init__(self, **settings: object) -> None:
        self.settings = _SETTINGS | settings
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def __enter__(self) -> PostgresServer:
        self.folder = Path(tempfile.mkdtemp(prefix="postgres"))
        if self._user:
            shutil.chown(self.folder, self._user)
        self._data = self.folder / "data"
        initdb = [PROGRAMS / "initdb", "--no-sync", "--no-locale", "--encoding=UTF8", "--username=postgres", self._data]
        subprocess.run(initdb, user=self._user, cwd=self.folder, check=True, capture_output=True)
        rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        (self._data / "pg_hba.conf").write_text(rules)
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.crash()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        settings = self.settings | {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": ""}
        command = [PROGRAMS / "postgres", "-D", self._data, *(f"--{name}={value}" for name, value in settings.items())]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, user=self._user, cwd=self.folder, stdout=log, stderr=log)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                self.database().sql("select 1")
                return
            except psycopg2.OperationalError:
                assert self.process.poll() is None and time.monotonic() < deadline, (self.folder / "log").read_text()
                time.sleep(0.05)

    def crash(self) -> None:
        """With no checkpoint, so that the next start recovers from the WAL."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def back_up(self) -> None:
        """As a snapshot of its disk would, with the slots."""
        self.crash()
        subprocess.run(["cp", "-a", self._data, self.folder / "backup"], check=True)
        self.start()

    def restore(self) -> None:
        self.crash()
        shutil.rmtree(self._data)
        (self.folder / "backup").rename(self._data)
        self.start()

    def snapshots(self) -> int:
        """How many it has exported to new slots."""
        return (self.folder / "log").read_text().count("exported logical decoding snapshot")

    def database(self, name: str = "postgres") -> PostgresDatabase:
        return PostgresDatabase(f"postgresql://postgres@127.0.0.1:{self.port}/{name}")


class PostgresDatabase:
    def __init__(self, location: str) -> None:
        self.location = location

    def connect(self) -> closing:
        return closing(psycopg2.connect(self.location, client_encoding="UTF8"))

    def sql(self, statements: str) -> list[tuple]:
        """They are one transaction."""
        with self.connect() as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statements)
            return cursor.fetchall() if cursor.description else []

    def pgbench(self, *flags: str) -> subprocess.Popen:
        command = [PROGRAMS / "pgbench", *flags, self.location]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def slots(self) -> list[str]:
        found = self.sql(
            "select slot_name from pg_replication_slots where database = current_database() and not temporary"
        )
        return sorted(name for (name,) in found)

    def published(self) -> list[str]:
        return sorted(name for (name,) in self.sql("select prrelid::regclass::text from pg_publication_rel"))
