"""Where the cards and the edges are drawn, and how cards are told apart."""

import random

import pytest
from playwright.sync_api import expect

from web.chromium import card, find

LONG = "net_revenue_by_region_and_channel_over_the_trailing_twelve_months_in_"
# Follows each edge as it is drawn. Gives the cards at its ends, and those that it passes behind.
TRACE = """() => {
  const origin = document.getElementById("edges").getBoundingClientRect();
  const cards = [...document.querySelectorAll(".card")].map((card) => [card.dataset.id, card.getBoundingClientRect()]);
  return [...document.querySelectorAll("#edges path")].map((path) => {
    const at = (length, margin) => {
      const point = path.getPointAtLength(length);
      const [x, y] = [point.x + origin.left, point.y + origin.top];
      const covers = (box) => x > box.left - margin && x < box.right + margin && y > box.top && y < box.bottom;
      return cards.filter(([, box]) => covers(box)).map(([id]) => id);
    };
    const length = path.getTotalLength();
    const behind = Array.from({ length: 100 }, (_, step) => at((length * step) / 100, -1)).flat();
    return { ends: [...at(0, 2), ...at(length, 2)], behind };
  });
}"""
OVERLAPS = """() => {
  const boxes = [...document.querySelectorAll(".card")].map((card) => card.getBoundingClientRect());
  const meet = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  return boxes.filter((a) => boxes.some((b) => meet(a, b))).length;
}"""
CLIPPED = "cards => cards.filter((card) => card.scrollWidth > card.clientWidth).map((card) => card.title)"


def random_graph(size, like):
    """Copies of one table's report, with names of all lengths and with edges that skip layers."""
    choose, nodes = random.Random(size), []
    for number in range(size):
        name = f"{LONG[: choose.choice([4, 4, 30, 70])]}{number}"
        parents = choose.sample(nodes[: number // 2], min(number // 2, choose.randint(1, 3)))
        column = 1 + max((parent["column"] for parent in parents), default=0)
        inputs = [parent["id"] for parent in parents]
        nodes.append(like | {"id": name, "name": name, "label": name, "column": column, "inputs": inputs})
    return nodes


@pytest.mark.parametrize("size", [13, 150])
def test_no_edge_passes_behind_a_card(page, runner, size):
    expect(card(page, "hourly")).to_be_visible()
    overview = page.evaluate("fetch('api/overview').then((response) => response.json())")
    nodes = random_graph(size, overview["tables"][0])
    page.route("**/api/overview", lambda route: route.fulfill(json=overview | {"tables": nodes, "others": []}))
    columns = {node["id"]: node["column"] for node in nodes}
    edges = sorted([parent, node["id"]] for node in nodes for parent in node["inputs"])
    assert any(columns[end] - columns[start] > 1 for start, end in edges)

    def check():
        traced = page.evaluate(TRACE)
        assert sorted(edge["ends"] for edge in traced) == edges
        assert not [edge for edge in traced if edge["behind"]]
        assert page.evaluate(OVERLAPS) == 0

    expect(page.locator(".card")).to_have_count(size)
    check()
    # Both make cards taller.
    page.set_viewport_size({"width": 390, "height": 700})
    nodes[3]["mode"] = "full"
    expect(card(page, nodes[3]["name"])).to_contain_text("rebuilds")
    check()

    find(page, nodes[-1]["name"])
    page.keyboard.press("Enter")
    expect(page.locator("#title")).to_have_text(nodes[-1]["name"])
    find(page, "")
    expect(card(page, nodes[-1]["name"])).to_be_in_viewport(ratio=0.9)


def test_a_source_is_found_and_leads_to_its_readers(page):
    find(page, "source")
    expect(page.locator(".name")).to_have_text(["orders", "other"])
    card(page, "orders").click()
    expect(page.locator("#condition")).to_have_text("source")
    page.get_by_role("button", name="Lineage").click()
    expect(page.locator(".name")).to_have_text(["orders", "parsed", "total"])
    page.get_by_role("link", name="main.parsed").click()
    expect(page.locator("#title")).to_have_text("main.parsed")


def test_namesakes_and_long_names_can_be_told_apart(page, db, tables):
    db.execute("create schema finance; attach ':memory:' as archive")
    for name in ("finance.total", "finance.hourly", f"{LONG}eur", f"{LONG}usd"):
        tables.create(name, "from other")
    tables.create("archive.main.hourly", "select 1 as n")
    expect(page.locator(".card")).to_have_count(10)
    shown = {name: sorted(card(page, name).locator(".qualifier").all_inner_texts()) for name in ("total", "hourly")}
    assert shown == {"total": ["finance.", "main."], "hourly": ["archive.main.", "finance.", "memory.main."]}
    expect(card(page, "parsed").locator(".qualifier")).to_have_count(0)
    expect(card(page, f"{LONG}usd")).to_be_visible()
    assert page.locator(".card").evaluate_all(CLIPPED) == []
