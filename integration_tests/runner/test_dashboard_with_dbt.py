"""The dashboard of a dbt project, in Chromium."""

from playwright.sync_api import expect

from runner.harness import Site, paste
from web.chromium import card, find, launched, opened


def test_ordinary_models_are_in_the_graph_and_in_the_search(shop):
    shop.model("staged", "select * from {{ source('raw', 'orders') }}", materialized="view")
    shop.model("inlined", "select * from {{ ref('staged') }}", materialized="ephemeral")
    shop.model("rates", "select 'east' as region, 2 as rate", materialized="table")
    shop.model("sales", "from {{ ref('inlined') }} join {{ ref('rates') }} using (region)", target_lag="1 hour")
    shop.model("export", "from {{ ref('sales') }}", materialized="table")
    shop.model("unrelated", "select 1 as n", materialized="table")
    shop.dbt("run")
    with shop.tables() as tables:
        tables.suspend("sales")
    flags = ["--project-dir", str(shop.directory), "--profiles-dir", str(shop.directory)]
    with Site(shop.database, flags) as site:
        url = site.start("--listen", "0").url
        with launched() as browser, opened(browser, url) as page:
            for name, kind in {"staged": "view", "orders": "source", "rates": "table", "export": "table"}.items():
                expect(card(page, name)).to_have_text(name + kind)
            expect(page.locator(".card")).to_have_count(5)

            card(page, "sales").click()
            expect(page.locator("#neighbours dd")).to_have_text(["main.staged, main.rates", "main.export"])
            paste(page.locator("#notice code").inner_text())
            expect(page.locator("#counts")).to_have_text("1 needs dbt")
            expect(page.locator("#notice")).to_contain_text("Only a dbt run updates rates")

            find(page, "view")
            page.keyboard.press("Enter")
            expect(page.locator("#neighbours dd")).to_have_text(["raw.orders", "main.sales"])
