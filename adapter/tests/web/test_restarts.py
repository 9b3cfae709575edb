"""What the page knows of the time before its runner started, and of deploys since."""

import pytest
from playwright.sync_api import expect

from dynamic_tables.refresh.access import read_graph
from dynamic_tables.runner import timelines
from runner.harness import Site, paste
from web.chromium import card, opened, tab


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path / "Ann's $hop.duckdb") as site:
        site.sql("create table orders as select 1 as n")
        yield site


def test_a_quiet_table_keeps_its_history_beside_a_busy_one(browser, db, tables, monkeypatch):
    monkeypatch.setattr(timelines, "_REFRESHES_KEPT", 2)
    for name in ("quiet", "busy"):
        tables.create(name, "select 1 as n")
    for _ in range(5):
        tables.refresh("busy", full=True)
    with tables.runner(listen=0) as runner, opened(browser, runner.url) as page:
        card(page, "quiet").click()
        expect(page.locator("#tab .reason")).to_have_text(["first build"])
        card(page, "busy").click()
        expect(page.locator("#tab .action")).to_have_text(["full", "full"])


def test_the_plan_of_the_open_table_is_read_first(tables, monkeypatch):
    names = [tables.qualify(name) for name in "abc"]
    for name in names:
        tables.create(name, "select 1 as n")
    read, kept = [], timelines.Timelines()
    monkeypatch.setattr(timelines, "explain", lambda _, name: read.append(name))
    kept.viewed = names[1]
    kept.read_plans(tables.engine, tables.apply(read_graph))
    assert read[0] == names[1]


def test_the_plan_follows_a_change_of_capture(page, tables):
    card(page, "hourly").click()
    expect(tab(page, "Plan")).to_contain_text("Reads main.other by stream")
    tables.configure_source("other", change_capture="append_only")
    expect(page.get_by_role("tabpanel")).to_contain_text("Reads main.other by append_only")


def test_a_locked_file_is_not_shown_as_empty(browser, site):
    with site.connect() as lock:
        runner = site.start("--listen", "0")
        with opened(browser, runner.url) as page:
            expect(page.locator("#empty")).to_contain_text("Another process holds Ann's $hop.duckdb")
            lock.close()
            expect(page.locator("#empty")).to_contain_text("There are no dynamic tables yet")


def test_a_command_can_be_pasted_into_a_shell(browser, site):
    name = '"it\'s $HOME, * and more"'
    with site.tables() as tables:
        tables.create(name, "from orders", target_lag="1 hour")
        tables.suspend(name)
    with opened(browser, site.start("--listen", "0").url) as page:
        page.get_by_role("button", name="1 suspended").click()
        paste(page.locator("#notice code").inner_text())
        expect(page.locator("#condition")).to_have_text("on time")
