"""That the lineage picture of real projects can be read, measured on the screen."""

import pytest
from playwright.sync_api import expect

from kg import Catalog
from tests.builders import shared

LEDGER = "/entity/quickbooks__general_ledger/lineage"
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}

MEASURE = """() => {
  const stage = document.querySelector(".stage").getBoundingClientRect();
  const isFar = document.querySelector(".tile").checkVisibility();
  const each = (selector) => [...document.querySelectorAll(selector)];
  const boxes = each(isFar ? ".tile" : "[data-box]").map((box) => box.getBoundingClientRect());
  const names = each(isFar ? ".tile .title" : "[data-box] text[font-weight=bold]");
  const sizeOf = (name) => parseFloat(getComputedStyle(name).fontSize) * (name.getScreenCTM?.().d ?? 1);
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  return {
    boxes: boxes.length,
    seen: boxes.filter((b) => b.left >= stage.left && b.right <= stage.right
      && b.top >= stage.top && b.bottom <= stage.bottom).length,
    overlaps: boxes.filter((a) => boxes.some((b) => a !== b && meet(a, b))).length,
    text: Math.min(...names.map(sizeOf)),
    narrowest: Math.min(...names.map((name) => name.getBoundingClientRect().width)),
    share: (stage.width * stage.height) / (innerWidth * innerHeight),
  };
}"""

LOOK_ALIKE = """() => {
  const shown = (part) => {
    if (part.scrollWidth <= part.clientWidth) return part.textContent;
    const room = part.getBoundingClientRect().right - 12, range = new Range();
    const texts = [...part.childNodes].filter((node) => node.data);
    return texts.flatMap((text) => [...text.data].filter((_, at) => {
      range.setStart(text, at);
      range.setEnd(text, at + 1);
      return range.getBoundingClientRect().right <= room;
    })).join("") + "…";
  };
  const names = [...document.querySelectorAll(".tile")].map((tile) => [
    tile.style.left, ...[...tile.querySelectorAll(".title span:not(:has(span))")].map(shown),
  ].join(""));
  return names.filter((name) => names.indexOf(name) !== names.lastIndexOf(name));
}"""


@pytest.fixture(scope="module")
def site(shared_server):
    project = shared("dbt/quickbooks_postgres_v12")
    with Catalog.connect(shared_server.url) as catalog:
        catalog.ingest([project / "manifest.json", project / "catalog.json"])
    return shared_server


def legible(page):
    found = page.evaluate(MEASURE)
    assert (found["text"] >= 11, found["narrowest"] > 40, found["overlaps"]) == (True, True, 0), (
        found
    )
    return found


def place(page):
    return pytest.approx(page.locator(".picture > svg").bounding_box(), abs=1)


def tile(page, name):
    return page.locator(f".tile .head[title$='.{name}']")


def drawn(page, which=""):
    return page.locator(f"[data-box]{which}").evaluate_all(
        "boxes => boxes.map(box => box.dataset.name)"
    )


def test_all_is_in_view_at_first_and_names_are_legible_at_every_zoom(site, visit, a11y_problems):
    page = visit(site, LEDGER, **DESKTOP)
    first = legible(page)
    assert (first["seen"], first["boxes"], first["share"] > 0.7) == (18, 18, True)
    expect(tile(page, "quickbooks__general_ledger")).to_contain_text("Pg")
    assert a11y_problems(page) == []
    page.get_by_role("button", name="Fill the window").click()
    assert legible(page)["share"] > 0.88

    page.get_by_label("Depth").select_option("0")
    expect(page.locator("[data-box][data-name=bill_data]")).to_have_count(1)
    assert page.evaluate(LOOK_ALIKE) == []
    for key in "+" * 10 + "-" * 16:
        page.locator(".stage").press(key)
        assert legible(page)["boxes"] > 100

    for _ in range(8):
        page.locator(".stage").press("+")
    page.locator(".minimap").click(position={"x": 30, "y": 22})
    stage, whole, small = (
        page.locator(each).bounding_box() for each in (".stage", ".picture > svg", ".minimap")
    )
    middle = (stage["x"] + stage["width"] / 2 - whole["x"]) / whole["width"]
    assert middle == pytest.approx(30 / small["width"], abs=0.01)
    frame = page.locator(".minimap rect").bounding_box()
    assert frame["y"] + frame["height"] / 2 == pytest.approx(small["y"] + 22, abs=2)


def test_a_traced_column_has_every_asset_of_its_path_and_can_hide_all_else(site, visit):
    with Catalog.connect(site.url) as catalog:
        column = "quickbooks__general_ledger.amount"
        nodes = [*catalog.lineage(column).nodes, *catalog.impact(column).nodes]
    with_joins = {"quickbooks__general_ledger", *(node.full_name.split(".")[3] for node in nodes)}
    page = visit(site, LEDGER, **DESKTOP)
    page.locator(".tile .field", has_text="amount").first.click()
    expect(page.get_by_role("status")).to_contain_text(f"The path of {column}")
    expect(page.get_by_role("status")).not_to_contain_text("not shown")
    path = {*drawn(page, "[data-light]")}
    assert (len(path), len(drawn(page))) == (83, 87)
    wide = page.locator(".picture > svg").get_attribute("width")
    page.get_by_role("link", name="Hide all else").click()
    expect(page.locator("[data-box]")).to_have_count(len(path))
    assert ({*drawn(page)}, legible(page)["seen"]) == (path, len(path))
    assert int(page.locator(".picture > svg").get_attribute("width")) < int(wide)
    saved = site.http.get(page.get_by_role("link", name="Download SVG").get_attribute("href"))
    assert saved.text.count('font-weight="bold"') == len(path)
    page.get_by_role("link", name="Show filters and joins").click()
    expect(page.locator("[data-box]")).to_have_count(len(with_joins))
    assert {*drawn(page)} == with_joins


def test_a_box_opens_the_side_panel_and_back_restores_the_position(site, visit, a11y_problems):
    page, name = visit(site, LEDGER, **DESKTOP), "int_quickbooks__invoice_double_entry"
    tile(page, name).click()
    panel = page.get_by_role("complementary", name="The chosen asset")
    for said in (name, "model", "Postgres", "Nobody owns it", "Health", "debit", "transaction_id"):
        expect(panel).to_contain_text(said)
    assert a11y_problems(page) == []
    for key in ("+", "ArrowLeft", "ArrowUp"):
        page.locator(".stage").press(key)
    left = place(page)
    for link in ("Open its page", "Centre on it"):
        panel.get_by_role("link", name=link).click()
        expect(page.locator("h1")).to_have_text(name)
        page.go_back()
        expect(panel).to_contain_text(name)
        assert page.locator(".picture > svg").bounding_box() == left
    page.get_by_label("Direction").select_option("down")
    expect(page.locator("[data-box]")).to_have_count(4)
    page.go_back()
    expect(page.locator("[data-box]")).to_have_count(18)
    assert page.locator(".picture > svg").bounding_box() == left
    page.locator(".stage").press("Escape")
    expect(panel).to_be_hidden()


def test_on_a_phone_it_fills_the_screen_and_works_by_touch(site, visit, a11y_problems):
    page = visit(site, LEDGER, **PHONE)
    first = legible(page)
    assert (first["share"] > 0.85, first["seen"] >= 14) == (True, True), first
    assert a11y_problems(page) == []
    tile(page, "quickbooks__general_ledger").tap()
    column = page.locator("#panel").get_by_role("link", name="amount").first
    assert column.bounding_box()["height"] >= 44
    column.tap()
    expect(page.get_by_role("status")).to_contain_text("The path of")
    page.get_by_role("button", name="Options").tap()
    page.get_by_label("Direction").select_option("down")
    expect(page.locator("[data-box]")).to_have_count(4)
    page.get_by_role("button", name="Fill the window").tap()
    expect(page.get_by_role("link", name="Overview")).to_be_visible()
