import pytest
from playwright.sync_api import expect

from kg import Catalog
from kg.model.search_syntax import filter_for, parse
from tests.builders import SHOP, entity, load


@pytest.fixture(scope="module")
def shop(shared_server):
    with Catalog.connect(shared_server.url) as catalog:
        load(catalog, SHOP, [entity("chart", f"bi.revenue_{n:02}") for n in range(45)])
    return shared_server


def test_suggestion_is_chosen_by_keyboard(shop, visit, a11y_problems):
    page = visit(shop, "/browse/teams")
    page.keyboard.press("/")
    page.keyboard.type("fact_ord")
    expect(page.get_by_role("option").first).to_contain_text("fact_orders")
    assert a11y_problems(page) == []
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("fact_orders")


def test_search_is_narrowed_by_a_facet_and_leads_to_a_column(shop, visit):
    page = visit(shop)
    page.keyboard.type("email OR revenue")
    page.keyboard.press("Enter")
    page.get_by_role("complementary").get_by_role("link", name="Topic").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("1 result for")
    page.get_by_role("link", name="Remove the filter type:topic").click()
    expect(page.locator(".pager")).to_contain_text("1 to 20 of")
    page.goto("/search?q=email&f=type:topic")
    page.get_by_role("link", name="customer.email").click()
    expect(page.locator("#column")).to_contain_text("PII.Sensitive")


def test_paging_keeps_the_search(shop):
    last = shop.http.get("/search", params={"q": "revenue", "f": "type:chart", "offset": 40}).text
    assert "41 to 45 of 45" in last
    assert "/search?q=revenue&amp;f=type%3Achart&amp;offset=20" in last


def test_wrong_search_is_explained_in_place(shop):
    assert "Unknown type" in shop.http.get("/search?q=type:tabel").text
    assert "Shorten it" in shop.http.get("/search", params={"q": "a" * 1001}).text
    assert shop.http.get("/suggest", params={"q": "a" * 1001}).json() == []


@pytest.mark.parametrize("value", ["a", "a b", 'a."b.c"', '"a.b".c', "(OR", "-a", "é"])
def test_a_facets_filter_parses_back_to_its_value(value):
    [term] = parse(filter_for("owner", value)).parts
    assert (term.field, term.text) == ("owner", value)
