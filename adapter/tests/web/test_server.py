import json
from urllib.error import HTTPError
from urllib.request import Request

import pytest

from dynamic_tables import DynamicTableError
from runner.harness import Site, eventually, fetch


def text(url):
    with fetch(url) as response:
        return response.read().decode()


def refusal(request):
    with pytest.raises(HTTPError) as caught:
        fetch(request)
    with caught.value as response:
        return response.code


def test_metrics_count_refreshes_and_escape_names(db, tables):
    db.execute("create table orders as select 1 as n")
    tables.create('"a""b\\\nc"', "select n from orders", target_lag="1 second", refresh_mode="incremental")
    db.execute("insert into orders values (2), (3)")
    labels = r'database="memory",table="main.\"a\"\"b\\\nc\""'
    with tables.runner(listen=0) as runner:
        refreshed = f'dynamic_table_refreshes_total{{{labels},action="incremental"}} 1'
        eventually(lambda: refreshed in text(f"{runner.url}metrics"))
        eventually(lambda: f"dynamic_table_rows{{{labels}}} 3" in text(f"{runner.url}metrics"))
        lines = text(f"{runner.url}metrics").splitlines()
    samples = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    assert all(name.startswith("dynamic_") and float(value) >= 0 for name, value in samples.items())
    assert samples[f'dynamic_table_changed_rows_total{{{labels},change="inserted"}}'] == "2"
    assert samples[f'dynamic_table_state{{{labels},state="active"}}'] == "1"
    assert samples[f"dynamic_table_target_lag_seconds{{{labels}}}"] == "1.0"


def test_it_is_read_only_and_private(tables):
    with tables.runner(listen=":0") as runner:
        assert runner.url.startswith("http://127.0.0.1:")
        assert refusal(Request(f"{runner.url}api/overview", data=b"{}")) == 501
        assert refusal(Request(f"{runner.url}api/overview", headers={"Host": "elsewhere.example"})) == 403
        for path in ("../server.py", "api/table", "api/table?id=nothing"):
            assert refusal(runner.url + path) == 404


def test_an_address_in_use_is_reported_and_nothing_stays_claimed(tables, tmp_path):
    with tables.runner(listen=0) as first, Site(tmp_path / "other.duckdb").tables() as other:
        with pytest.raises(DynamicTableError, match="Cannot listen on 127.0.0.1"):
            other.runner(listen=first.url.split("/")[2]).start()
        with other.runner() as second:
            assert second.is_running


def test_it_answers_while_another_process_holds_the_file_and_reports_ill_health(tmp_path):
    with Site(tmp_path / "shop.duckdb") as site:
        with site.tables() as tables:
            tables.create("one", "select 1 as n", target_lag="1 hour")
        runner = site.start("--listen", "127.0.0.1:0")
        details = f"{runner.url}api/table?id=%22shop%22.%22main%22.%22one%22"
        eventually(lambda: site.status_of("one") and "select 1 as n" in text(details))
        with site.connect():
            assert json.loads(text(f"{runner.url}healthz"))["tables"] == {"fresh": 1}
            assert json.loads(text(details))["refreshes"][0]["action"] == "full"
        site.path.unlink()
        eventually(lambda: "\ndynamic_runner_healthy 0" in text(f"{runner.url}metrics"))
        assert refusal(f"{runner.url}healthz") == 503
