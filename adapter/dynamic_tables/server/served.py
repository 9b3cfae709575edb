"""What all sessions of a server share."""

from __future__ import annotations

from dataclasses import dataclass

from dynamic_tables.engines.duckdb.served.database import ServedDatabase
from dynamic_tables.server.immediate.tables import ImmediateTables
from dynamic_tables.server.query_rewrite.rewriter import Rewriter


@dataclass(frozen=True)
class Served:
    database: ServedDatabase
    immediate: ImmediateTables
    rewriter: Rewriter
