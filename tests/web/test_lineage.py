"""The lineage page."""

import re
import time
from datetime import UTC, datetime

import pytest
from markupsafe import escape
from playwright.sync_api import expect

from kg import Catalog
from kg.pictures.elements import COLOURS
from tests.builders import ROOT, SHOP, edge, load, table

PAGE = "/entity/fact_orders/lineage"
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def site(shared_server):
    readers = [f"reader{n:02}" for n in range(30)]
    with Catalog.connect(shared_server.url) as catalog:
        load(catalog, SHOP, table("hub", MARKUP, displayName=MARKUP), [*map(table, readers)])
        load(catalog, [edge("hub", each) for each in readers])
    return shared_server


def link(page, name):
    return page.locator(".stage").get_by_role("link", name=name)


def highlighted(page):
    return page.locator("a[data-light] text:first-of-type")


def test_a_column_is_traced_in_place_and_its_address_shows_the_same(site, visit, a11y_problems):
    page = visit(site, PAGE, viewport={"width": 1800, "height": 1100})
    assert a11y_problems(page) == []
    page.get_by_role("button", name="Zoom out").click()
    before = link(page, "Trace fact_orders.amount").bounding_box()
    link(page, "Trace fact_orders.amount").click()
    path = ["amount", "amount", "total_spent", "revenue", "spend"]
    expect(highlighted(page)).to_have_text(path)
    expect(page.locator("[data-box][data-light=possible]")).to_contain_text("sales")
    traced = link(page, "Stop tracing fact_orders.amount")
    expect(traced).to_be_focused()
    assert traced.bounding_box() == pytest.approx(before, abs=1)
    assert page.url.endswith("/lineage?column=amount")

    narrow = {"viewport": {"width": 390, "height": 800}, "color_scheme": "dark"}
    shared = visit(site, page.url, **narrow)
    expect(highlighted(shared)).to_have_text(path)
    assert a11y_problems(shared) == []
    page.go_back()
    expect(highlighted(page)).to_have_count(0)
    sales, dashboard = (
        link(page, "dashboard bi.sales"),
        site.http.get("/api/kg/entity?ref=bi.sales"),
    )
    sales.click(trial=True)
    expect(sales).to_have_attribute("href", f"/entity/{dashboard.json()['id']}")


def test_the_keyboard_expands_a_group_and_keeps_the_focus_in_view(site, visit):
    page = visit(site, "/entity/hub/lineage")
    expect(page.locator("[data-box] text").first).to_have_text(MARKUP)
    link(page, f"Open: assets downstream of {MARKUP}").press("Enter")
    expect(link(page, "Fold")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".stage")).to_contain_text("21 to 30 of 30 are shown")
    expect(link(page, "reader20")).not_to_be_in_viewport()
    link(page, "reader20").focus()
    expect(link(page, "reader20")).to_be_in_viewport()
    link(page, f"Trace {MARKUP}.{MARKUP}").press("Enter")
    expect(page.get_by_role("status")).to_contain_text(f"The path of {MARKUP}.{MARKUP} has")


def test_the_picture_pans_and_zooms_by_mouse_keys_and_touch(site, visit):
    page = visit(site, PAGE, has_touch=True)
    where, column = (
        page.locator(".picture > svg").bounding_box,
        link(page, "Trace fact_orders.amount"),
    )
    fitted, start = where(), column.bounding_box()
    page.mouse.move(x := start["x"] + 20, y := start["y"] + 10)
    page.mouse.down()
    page.mouse.move(x + 60, y - 30, steps=3)
    page.mouse.up()
    assert (where()["x"], where()["y"]) == pytest.approx(
        (fitted["x"] + 60, fitted["y"] - 30), abs=1
    )
    expect(page.locator(".stage")).not_to_have_attribute("aria-busy", re.compile("."))
    page.mouse.wheel(0, -100)
    page.wait_for_function(
        "(was) => document.querySelector('.picture svg').getBoundingClientRect().width > was + 9",
        arg=fitted["width"],
    )
    page.locator(".stage").press("0")
    page.keyboard.press("ArrowLeft")
    assert where() == pytest.approx(fitted | {"x": fitted["x"] + 80}, abs=1)
    devtools = page.context.new_cdp_session(page)
    for kind, apart in (("touchStart", 50), ("touchMove", 75), ("touchMove", 100), ("touchEnd", 0)):
        fingers = [{"x": x + side * apart, "y": y, "id": side + 1} for side in (-1, 1) if apart]
        devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert where()["width"] == pytest.approx(2 * fitted["width"], rel=0.02)


def test_the_date_control_shows_the_past_in_the_readers_zone(site, visit):
    with Catalog.connect(site.url) as catalog:
        load(catalog, table("was"), table("old"), edge("old", "was"))
        then = int(time.time()) + 1
        time.sleep(then + 0.01 - time.time())
        catalog.delete("old")
    page = visit(site, "/entity/was/lineage", timezone_id="Asia/Tokyo", expected=[404])
    expect(page.get_by_role("status")).to_contain_text("No lineage is recorded.")
    page.get_by_label("As of").fill("2001-01-01T00:00")
    page.get_by_role("button", name="Show").click()
    expect(page.get_by_role("status")).to_contain_text("There was no catalog as of 2000-12-31T15")
    there = f"{datetime.fromtimestamp(then + 9 * 3600, UTC):%Y-%m-%dT%H:%M:%S}".removesuffix(":00")
    page.get_by_label("As of").fill(there)
    page.get_by_label("Direction").select_option("up")
    expect(link(page, "table wh.db.public.old")).to_be_visible()
    expect(visit(site, page.url).locator("[data-box]")).to_have_count(2)
    page.get_by_role("link", name="Back to today").click()
    expect(page.locator("[data-box]")).to_have_count(1)


def test_the_page_works_without_javascript(site, visit):
    page = visit(site, PAGE, java_script_enabled=False)
    link(page, "Trace fact_orders.customer_email").click()
    page.get_by_label("Depth").select_option("1")
    page.get_by_role("button", name="Show").click()
    expect(link(page, "application order-service")).to_have_count(0)
    expect(highlighted(page)).to_have_text(["customer_email", "customer.email", "email"])


@pytest.mark.parametrize(
    ("path", "status", "said"),
    [
        (f"{PAGE}?asOf=soon", 400, "is not a time"),
        (f"{PAGE}?direction=in", 400, "direction"),
        (f"{PAGE}?depth=far", 400, "depth"),
        (f"{PAGE}?depth=-1", 400, "depth"),
        (f"{PAGE}?only=true", 200, "7 assets."),
        (f"{PAGE}?column=nothing&only=true", 200, "7 assets."),
        (f"{PAGE}?column=nothing", 200, "There is no column"),
        (f"{PAGE}?pages=c00000000-99.x&open=%00&depth=77&asOf=9999-12-31", 200, "7 assets."),
        (f"{PAGE}?find=zebra", 200, "No name in what is open holds"),
        ("/entity/fact_orders.amount/lineage", 200, "The path of fact_orders.amount"),
        ("/entity/team:analytics/lineage", 400, "has no lineage"),
        ("/entity/nothing/lineage", 404, "No entity"),
    ],
)
def test_odd_addresses_get_an_answer(site, path, status, said):
    response = site.http.get(path)
    assert (response.status_code, said in response.text) == (status, True), response.text


def test_the_side_panel_tells_of_an_asset_as_text(site):
    told = site.http.get("/entity/hub/lineage/panel").text
    assert (MARKUP in told, told.count(escape(MARKUP)[:8]) >= 2) == (False, True)
    assert "Nobody owns it yet." in told
    assert site.http.get("/entity/hub/lineage/panel?asOf=2001-01-01").status_code == 404


def test_the_side_panel_has_owners_health_and_description(site):
    owner = {"entityType": "user", "name": "u17", "displayName": "Night shift"}
    case = {"entityType": "testCase", "name": "filled", "entity": "wh.db.public.ailing"}
    ailing = table("ailing", "x", owners=["u17"], description="Counts **parcels**.")
    with Catalog.connect(site.url) as catalog:
        load(catalog, owner, ailing, case | {"testCaseStatus": "Failed"})
    told = site.http.get("/entity/ailing/lineage/panel").text
    for said in ("Night shift", "1 problem", "filled", "Counts parcels.", "/lineage?column=x"):
        assert said in told


def test_the_command_writes_the_pages_picture_through_a_server(site, cli, monkeypatch):
    monkeypatch.setenv("CATAGRAPH_URL", site.url)
    written = cli("lineage", "fact_orders", "--direction", "both", "--format", "svg").out
    plain = site.http.get("/api/kg/picture?ref=fact_orders&direction=both")
    assert (plain.text + "\n", plain.headers["content-type"]) == (written, "image/svg+xml")
    shown, saved = (site.http.get(f"{PAGE}?format={each}").text for each in ("html", "svg"))
    names = [re.findall(r'font-weight="bold">(.*?)<', each) for each in (written, shown, saved)]
    assert (len(names[0]), names[1], names[2]) == (7, names[0], names[0])


def test_pages_have_each_colour_of_the_picture():
    styles = (ROOT / "api" / "web" / "static" / "base.css").read_text()
    assert [name for name in COLOURS if f"--{name}:" not in styles] == []
    assert len({light for light, _ in COLOURS.values()}) == len(COLOURS)


def test_a_traced_column_leads_to_its_impact_and_back(site, visit):
    page = visit(site, "/entity/daily_revenue/lineage?column=revenue")
    link(page, "Trace fact_orders.amount").click()
    expect(page.get_by_role("status")).to_contain_text("The path of fact_orders.amount")
    page.get_by_role("link", name="See its impact").click()
    expect(page.locator("h1")).to_have_text("fact_orders")
    expect(page.locator("h2").first).to_contain_text("depend on amount")
    page.get_by_role("link", name="Trace it").click()
    expect(page.get_by_role("status")).to_contain_text("The path of fact_orders.amount")


@pytest.mark.parametrize(("ref", "holds"), [("warehouse", True), ("marts", True), ("hub", False)])
def test_a_container_points_to_the_lineage_of_what_it_holds(site, ref, holds):
    assert ("lineage of its own" in site.http.get(f"/entity/{ref}/lineage").text) is holds
