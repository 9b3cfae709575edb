"""A served database without the protocol: its clients are cursors."""

from unittest.mock import patch

from dynamic_tables import DynamicTables
from dynamic_tables.engines.duckdb.capture.tables.served import ServedCapture
from dynamic_tables.engines.duckdb.served.database import ServedDatabase
from dynamic_tables.engines.duckdb.shared_file import SharedFile
from dynamic_tables.takeover import take_over
from support import actions


class Client:
    def __init__(self, cursor):
        self.cursor = cursor

    def __call__(self, sql, *parameters):
        return self.cursor.run_script(sql, parameters, lambda result: result.fetchall() if result else None)


class Served:
    def __init__(self, connection):
        self.db = connection
        self.database = ServedDatabase(SharedFile(lambda _: connection, "test", None))
        self._held = self.database.held()
        self._held.__enter__()
        take_over(self.database)
        self.tables = DynamicTables(self.database.engine)
        self.run = self.client()

    def client(self, is_owner=False):
        return Client(self.database.client(is_owner))

    def refresh(self):
        """The actions, and the sources that were scanned."""
        scanned, totals = set(), ServedCapture._totals
        with patch.object(ServedCapture, "_totals", lambda self: scanned.add(self.source.table.name) or totals(self)):
            return actions(self.tables.refresh()), scanned
