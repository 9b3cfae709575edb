"""The dashboard of a runner on Trino, in Chromium."""

import pytest
from playwright.sync_api import expect

from web.chromium import card, find, launched, opened, tab


@pytest.mark.short
def test_the_dashboard_follows_a_table_and_leads_to_its_error(lake):
    lake.sql("create table orders as select '1' as amount")
    lake.create("parsed", "select cast(amount as integer) as amount from orders", target_lag="5 seconds")
    # The server is shared, and the runner takes on every table that has a lag.
    if others := [name for name in lake.tables.records() if name.schema != lake.schema]:
        lake.tables.suspend(*others)
    with launched() as browser, lake.open().runner(listen=0) as runner, opened(browser, runner.url) as page:
        find(page, lake.schema)
        expect(page.locator(".name")).to_have_text(["orders", "parsed"])
        expect(page.locator("#edges path")).to_have_count(1)
        card(page, "parsed").click()
        expect(page.locator("#tab .reason")).to_have_text(["first build"])

        lake.sql("insert into orders values '2'")
        expect(page.locator("#tab .action")).to_have_text(["incremental", "full"])
        expect(page.locator("#tab .reason").first).to_have_text(f"1 changed row in {lake.schema}.orders")
        lake.check("parsed")
        expect(tab(page, "Plan")).to_contain_text(f"Reads {lake.schema}.orders by")

        lake.sql("insert into orders values 'x'")
        expect(card(page, "parsed")).to_contain_class("failing")
        expect(page.locator("#notice")).to_contain_text("Cannot cast 'x'")
