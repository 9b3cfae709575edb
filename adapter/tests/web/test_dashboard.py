"""What the page shows, and how it is worked by mouse, keyboard and touch."""

import psycopg
import pytest
from playwright.sync_api import expect

from web.chromium import card, find, opened, tab

MARKUP = "<img src=x onerror=alert(1)>"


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

    find(page, "TOT")
    expect(page.locator(".name")).to_have_text(["total"])


def test_a_table_shows_its_past_its_plan_and_its_sql(page, db):
    card(page, "total").click()
    expect(page.locator("#tab .action")).to_have_text(["full"])
    db.execute("insert into orders values ('2')")
    expect(page.locator("#tab .action")).to_have_text(["incremental", "full"])
    expect(page.locator("#tab .reason").first).to_have_text("1 changed row in main.parsed")
    expect(page.locator("#duration-chart rect")).to_have_count(2)
    expect(page.locator("#lag-chart")).to_contain_text("target 1 s")
    for name, text in [("Plan", "Reads main.parsed"), ("Query", "sum(amount)"), ("Merge SQL", '"total"')]:
        expect(tab(page, name)).to_contain_text(text)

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


def test_it_says_since_when_the_runner_is_gone(page, runner):
    page.clock.set_fixed_time("2030-01-01T10:20:30")
    page.reload()
    expect(card(page, "total")).to_be_visible()
    runner.stop()
    expect(page.get_by_role("alert")).to_contain_text("does not answer. It has been silent since 10:20:30")
    page.clock.set_fixed_time("2030-01-02T11:00:00")
    expect(page.get_by_role("alert")).to_contain_text("since 2030-01-01 10:20:30")


def test_a_link_to_a_missing_table_says_so(page, tables):
    card(page, "hourly").click()
    tables.drop("hourly")
    expect(page.locator("#panel")).to_be_hidden()
    page.reload()
    expect(page.get_by_role("status")).to_contain_text('There is no table "memory"."main"."hourly"')
    card(page, "total").click()
    expect(page.get_by_role("status")).to_be_hidden()


def test_the_keyboard_goes_into_the_panel_and_back(page):
    card(page, "total").press("Enter")
    expect(page.locator("#title")).to_be_focused()
    page.get_by_role("tab", name="History").focus()
    for key, name in [
        ("ArrowRight", "Plan"),
        ("End", "Merge SQL"),
        ("ArrowRight", "History"),
        ("ArrowLeft", "Merge SQL"),
    ]:
        page.keyboard.press(key)
        expect(page.get_by_role("tab", name=name, selected=True)).to_be_focused()
    page.keyboard.press("Escape")
    expect(card(page, "total")).to_be_focused()


def test_enter_opens_a_single_match(page):
    expect(card(page, "total")).to_be_visible()
    find(page, "o")
    page.keyboard.press("Enter")
    page.keyboard.type("t")
    expect(page.locator(".name")).to_have_text(["other", "total"])
    expect(page.locator("#panel")).to_be_hidden()
    page.keyboard.type("a")
    page.keyboard.press("Enter")
    expect(page.locator("#title")).to_have_text("main.total")
    expect(page.locator("#title")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.get_by_label("Find a table")).to_be_focused()


@pytest.mark.parametrize(("width", "height"), [(360, 640), (740, 340)])
def test_on_a_phone_a_table_opens_at_its_error(page, db, width, height):
    page.set_viewport_size({"width": width, "height": height})
    db.execute("insert into orders values ('n/a')")
    expect(card(page, "parsed")).to_contain_class("failing")
    card(page, "hourly").click()
    page.locator("#tab .reason").scroll_into_view_if_needed()
    assert page.locator("#panel").evaluate("panel => panel.scrollTop") > 0
    card(page, "parsed").click()
    expect(page.locator("#notice li", has_text="Conversion Error")).to_be_in_viewport(ratio=1)
    expect(card(page, "parsed")).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("document.documentElement.scrollWidth") == width

    close = page.get_by_label("Close")
    expect(close).to_be_in_viewport(ratio=1)
    assert min(close.bounding_box()["width"], close.bounding_box()["height"]) >= 44
    close.click()
    expect(page.locator("#panel")).to_be_hidden()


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
    with tables.runner(listen=0, serve=0) as runner, opened(browser, runner.url) as page:
        login = {"user": "admin", "password": runner.password, "application_name": MARKUP}
        with psycopg.connect(host="127.0.0.1", port=runner.address.port, dbname="memory", **login) as client:
            client.execute("select 1")
            page.get_by_role("button", name="1 session").click()
            row = page.locator("#sessions tbody tr")
            expect(row).to_contain_text(["admin" + MARKUP])
            expect(row).to_contain_text(["idle in transaction"])
        expect(page.locator("#clients")).to_have_text("0 sessions")
        expect(page.locator("#sessions")).to_contain_text("3 succeeded")
