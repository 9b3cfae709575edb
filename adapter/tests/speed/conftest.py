import pytest

from dynamic_tables.engines.duckdb.session import DuckDBSession


@pytest.fixture
def statements(monkeypatch):
    """Every statement that refreshes run."""
    seen, fetch = [], DuckDBSession.fetch

    def recording(session, sql, *parameters):
        seen.append(sql)
        return fetch(session, sql, *parameters)

    monkeypatch.setattr("dynamic_tables.engines.duckdb.shadowing._TRUSTED_SECONDS", float("inf"))
    monkeypatch.setattr(DuckDBSession, "fetch", recording)
    return seen
