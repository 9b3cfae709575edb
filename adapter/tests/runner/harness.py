"""A database file with a real runner beside it."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

import duckdb
import psycopg

from dynamic_tables import DynamicTables
from dynamic_tables.project.file_lock import wait_for_file
from dynamic_tables.runner.status_file import StatusFile
from dynamic_tables.server.logins import Logins

PATIENCE = 120
PASSWORD = "correct horse"
COMMAND = [sys.executable, "-m", "dynamic_tables.cli"]
fetch = build_opener(ProxyHandler({})).open


def eventually(condition, pause=0.05):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(pause)
    return value


def paste(command):
    """Runs it as a user's shell would, in a directory that has nothing to do with it."""
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    subprocess.run(command, shell=True, check=True, cwd="/", env=os.environ | {"PATH": path}, timeout=PATIENCE)


class Site:
    def __init__(self, path, flags=None, logs=None):
        self.path = path
        self.flags = flags or ["--database", str(path)]
        self._logs = logs or path.parent
        self._runners = []

    @contextmanager
    def connect(self, read_only=False):
        with wait_for_file(lambda: duckdb.connect(self.path, read_only=read_only), PATIENCE) as connection:
            yield connection

    @contextmanager
    def tables(self):
        with self.connect() as connection:
            yield DynamicTables(connection)

    def sql(self, statement):
        with self.connect() as connection:
            return connection.execute(statement).fetchall()

    def shows(self, query, rows):
        eventually(lambda: self.sql(query) == rows, pause=0.3)

    def command(self, *words):
        return subprocess.run([*COMMAND, *words, *self.flags], capture_output=True, text=True, timeout=PATIENCE)

    def json(self, *words):
        done = self.command(*words, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def status_of(self, name):
        """As the runner last saw it."""
        notice = StatusFile(self.path).read()
        return next((table for table in (notice.tables if notice else ()) if table.name.name == name), None)

    def start(self, *flags):
        runner = RunnerProcess([*COMMAND, "run", *flags, *self.flags], self._logs / f"runner{len(self._runners)}.log")
        self._runners.append(runner)
        runner.logs("Keeping the dynamic tables")
        return runner

    def serve(self, *flags):
        Logins.beside(self.path).add("admin", PASSWORD)
        return self.start("--serve", "0", *flags)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for runner in self._runners:
            runner.kill()
            runner.wait()
        if self._runners:
            print(self._runners[-1].log)


class RunnerProcess(subprocess.Popen):
    def __init__(self, command, log):
        self._log = log
        with log.open("w") as output:
            super().__init__(command, stdout=output, stderr=output)

    @property
    def log(self):
        return self._log.read_text()

    @property
    def url(self):
        return re.search(r"http://\S+", self.log)[0]

    def client(self, **options):
        port, name = re.search(r"psql -h \S+ -p (\d+) -U admin (\S+)", self.log).groups()
        login = {"user": "admin", "password": PASSWORD, "autocommit": True}
        return psycopg.connect(host="127.0.0.1", port=port, dbname=name, **login | options)

    def logs(self, text):
        eventually(lambda: text in self.log or self.poll() is not None)
        assert text in self.log, self.log

    def stop(self):
        self.terminate()
        return self.wait(PATIENCE)
