import os
import shutil

import psycopg
import pytest
from playwright.sync_api import expect, sync_playwright

from runner.harness import PATIENCE

expect.set_options(timeout=PATIENCE * 1000)
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or shutil.which("chromium-browser") or playwright.chromium.executable_path
        if not os.path.exists(path) and not os.environ.get("CI"):
            pytest.skip("needs Chromium, on PATH or from `playwright install chromium`")
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def runner(db, tables):
    db.execute("create table orders as select '1' as amount; create table other as select 1 as n")
    tables.create("parsed", "select amount::integer as amount from orders", target_lag="downstream")
    tables.create("total", "select sum(amount) from parsed", target_lag="1 second", refresh_mode="incremental")
    tables.create("hourly", "select n from other", target_lag="1 hour")
    with tables.runner(listen=0) as runner:
        yield runner


@pytest.fixture
def page(browser, runner):
    faults, requests = [], []
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(runner.url)
        yield page
    assert not faults
    assert all(url.startswith(runner.url) for url in requests)


def card(page, name):
    return page.locator(".card", has=page.get_by_text(name, exact=True))


def test_the_graph_is_laid_out_by_layer_and_follows_the_database(page, tables):
    expect(page.locator(".layer").nth(0).locator(".name")).to_have_text(["orders", "other"])
    expect(page.locator(".layer").nth(1).locator(".name")).to_have_text(["parsed", "hourly"])
    expect(page.locator(".layer").nth(2).locator(".name")).to_have_text(["total"])
    expect(page.locator("#edges path")).to_have_count(3)
    expect(card(page, "hourly")).to_contain_class("fresh")

    tables.create("manual", "select n from other", scheduler="disable")
    tables.create("behind", "select n from manual", target_lag="1 second")
    tables.suspend("hourly")
    expect(card(page, "behind")).to_contain_class("late")
    expect(card(page, "hourly")).to_contain_text("suspended")
    expect(page.locator("#counts")).to_contain_text("1 suspended")

    page.get_by_label("Find a table").fill("TOT")
    expect(page.locator(".name")).to_have_text(["total"])


def test_a_table_shows_its_past_its_plan_and_its_sql(page, db):
    card(page, "total").click()
    expect(page.locator("#tab .action")).to_have_text(["full"])
    db.execute("insert into orders values ('2')")
    expect(page.locator("#tab .action")).to_have_text(["incremental", "full"])
    expect(page.locator("#duration-chart rect")).to_have_count(2)
    expect(page.locator("#lag-chart")).to_contain_text("target 1 s")
    for tab, text in [("Plan", "Reads main.parsed"), ("Query", "sum(amount)"), ("Merge SQL", '"total"')]:
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_role("tabpanel")).to_contain_text(text)

    page.reload()
    expect(page.locator("#title")).to_have_text("main.total")
    page.keyboard.press("Escape")
    expect(page.locator("#panel")).to_be_hidden()


def test_names_and_errors_are_shown_as_text(page, db, tables):
    tables.create(f'"{MARKUP} #&%"', "select amount from parsed", target_lag="1 second")
    db.execute("insert into orders values (?)", [MARKUP])
    card(page, "parsed").click()
    expect(page.locator("#notice")).to_contain_text(MARKUP)
    card(page, f"{MARKUP} #&%").click()
    expect(page.locator("#notice")).to_have_text("It waits for main.parsed.")
    expect(page.locator("#tab .action").last).to_have_text("full")
    expect(page.locator("main img")).to_have_count(0)


def test_it_says_when_the_runner_is_gone(page, runner):
    expect(card(page, "total")).to_be_visible()
    runner.stop()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")


def test_a_narrow_window_shows_the_chosen_table_and_its_reasons(page):
    page.set_viewport_size({"width": 400, "height": 700})
    card(page, "total").dispatch_event("click")
    expect(card(page, "total")).to_be_in_viewport(ratio=1)
    reason = page.locator("#tab .reason").last
    expect(reason).to_have_text("first build")
    page.locator("#panel").evaluate("panel => panel.scrollTo(0, panel.scrollHeight)")
    expect(reason).to_be_in_viewport(ratio=0.95)
    expect(page.get_by_label("Close")).to_be_in_viewport()


def test_an_old_peak_does_not_flatten_the_lag_chart(page):
    draw = "import('./charts.js').then(({ lagChart }) => lagChart(400, [[3600, 0], [3601, 3600]], 3603, 5).textContent)"
    labels = page.evaluate(draw)
    assert "peak" in labels
    assert "10 s" in labels


def test_the_servers_sessions(browser, tables):
    with tables.runner(listen=0, serve=0) as runner, browser.new_context() as context:
        login = {"user": "admin", "password": runner.password, "application_name": MARKUP}
        with psycopg.connect(host="127.0.0.1", port=runner.address.port, dbname="memory", **login) as client:
            client.execute("select 1")
            page = context.new_page()
            page.goto(runner.url)
            page.get_by_role("button", name="1 session").click()
            row = page.locator("#sessions tbody tr")
            expect(row).to_contain_text(["admin" + MARKUP])
            expect(row).to_contain_text(["idle in transaction"])
        expect(page.locator("#clients")).to_have_text("0 sessions")
        expect(page.locator("#sessions")).to_contain_text("3 succeeded")
