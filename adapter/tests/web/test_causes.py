"""From a count in the header to the table, its cause and its remedy."""

import pytest
from playwright.sync_api import expect

from dynamic_tables import DynamicTableError
from dynamic_tables.config import parse_config
from dynamic_tables.definition import DataTest
from dynamic_tables.scheduler.retries import FAILURES_TO_SUSPEND
from web.chromium import card, find, opened, tab


@pytest.fixture
def fail(db, tables):
    """The lags are long, so a table fails only when the test refreshes it."""
    db.execute("create table orders as select '1' as amount")
    tables.create("parsed", "select amount::integer as amount from orders", target_lag="1 day")
    tables.create("total", "select sum(amount) as total from parsed", target_lag="1 day")
    tables.create("report", "from total", target_lag="1 day")
    tables.create("unharmed", "from orders", target_lag="1 day")
    db.execute("insert into orders values ('n/a')")

    def fail():
        with pytest.raises(DynamicTableError, match="Conversion Error"):
            tables.refresh("parsed")

    return fail


def test_a_count_leads_to_the_failing_table_and_to_those_that_wait(browser, tables, fail):
    fail()
    with tables.runner(listen=0) as runner, opened(browser, runner.url) as page:
        page.get_by_role("button", name="1 failing").click()
        expect(page.locator("#title")).to_have_text("main.parsed")
        expect(page.locator("#notice")).to_contain_text("2 tables wait for it: main.total, main.report.")
        page.locator("#notice").get_by_role("link", name="main.report").click()
        expect(page.locator("#notice")).to_have_text("It waits for main.parsed.")
        page.locator("#notice").get_by_role("link", name="main.parsed").click()
        expect(page.locator("#notice")).to_contain_text("Conversion Error")

        page.get_by_role("button", name="2 waiting").click()
        expect(page.locator(".name")).to_have_text(["total", "report"])
        for text, names in {"failing": ["parsed"], "on time": ["unharmed"], "waiting rep": ["report"]}.items():
            find(page, text)
            expect(page.locator(".name")).to_have_text(names)
        find(page, "is:late")
        expect(page.locator("#empty")).to_have_text("No table has that name or state.")


def test_a_table_that_was_suspended_for_errors_stays_red(browser, tables, fail):
    for _ in range(FAILURES_TO_SUSPEND):
        fail()
    tables.suspend("unharmed")
    with tables.runner(listen=0) as runner, opened(browser, runner.url) as page:
        page.get_by_role("button", name="1 suspended for errors").click()
        expect(card(page, "parsed")).to_contain_class("failing")
        expect(card(page, "unharmed")).not_to_contain_class("failing")
        expect(page.locator("#notice code")).to_have_text("tables.resume('main.parsed')")
        reasons = ["Conversion Error", *["the same error"] * (FAILURES_TO_SUSPEND - 1), "first build"]
        expect(page.locator("#tab .reason")).to_contain_text(reasons)


def test_a_late_table_names_the_input_that_keeps_it_back(page, tables):
    tables.create("manual", "from other", auto_refresh_enable=False)
    tables.create("behind", "from manual", target_lag="1 second")
    expect(card(page, "behind")).to_contain_class("late")
    card(page, "behind").click()
    expect(page.locator("#notice")).to_contain_text("as old as main.manual, whose auto_refresh_enable is false")


def test_failed_tests_are_shown_until_the_data_is_mended(page, db, tables):
    for name, policy in {"held": "hold", "warned": "warn"}.items():
        config = parse_config(name, {"on_test_failure": policy, "target_lag": "1 second"})
        tables.deploy(name, "from other", config, tests=[DataTest("positive", f"from memory.main.{name} where n < 0")])
    db.execute("insert into other values (-1)")
    page.get_by_role("button", name="2 with failed tests").click()
    expect(page.locator(".remarks")).to_have_text(["held by 1 test", "fails 1 test"])
    card(page, "held").click()
    expect(page.locator("#notice")).to_contain_text("it is held, because 1 data test failed: positive")
    card(page, "warned").click()
    expect(page.locator("#notice")).to_contain_text("Its rows fail 1 data test: positive.")

    db.execute("delete from other where n < 0")
    expect(page.locator(".card")).to_have_count(0)
    expect(page.locator("#notice")).not_to_contain_text("positive")


def test_a_table_that_rebuilds_says_why_and_what_to_do(page, db, tables):
    tables.create("told", "select n, count(*) from other group by n", refresh_mode="full")
    tables.create("numbered", "select n, ntile(2) over (order by n) from other")
    card(page, "numbered").click()
    expect(page.locator("#notice")).to_contain_text("has no PARTITION BY, so one row can change all. Give the window")

    card(page, "told").click()
    expect(card(page, "told")).to_contain_text("rebuilds")
    expect(page.locator("#notice")).to_contain_text("refresh_mode is full. Set refresh_mode to auto")
    expect(page.locator("#facts")).to_contain_text("Modefull")
    expect(tab(page, "Plan")).to_contain_text("Not incremental: refresh_mode is full")
    expect(page.get_by_role("tabpanel")).not_to_contain_text("[")
    expect(tab(page, "Rebuild SQL")).not_to_contain_text("_sign")


def test_a_rebuild_that_may_come_again_has_a_remedy_until_the_next_merge(page, db, tables):
    db.execute("create table events as select range as n from range(100)")
    tables.configure_source("events", change_capture="append_only")
    tables.create("copied", "from events", target_lag="1 second", refresh_mode="incremental")
    card(page, "copied").click()
    db.execute("delete from events where n = 1")
    expect(page.locator("#notice")).to_contain_text("Its last refresh was a rebuild: main.events is append_only, but")
    expect(page.locator("#notice")).to_contain_text("Stop updating and deleting its rows")
    db.execute("insert into events values (100)")
    expect(page.locator("#tab .action")).to_have_text(["incremental", "full", "full"])
    expect(page.locator("#notice")).not_to_contain_text("rebuild")
