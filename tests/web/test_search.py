import html
import re

import pytest
from playwright.sync_api import expect

from api.web.marks import marked_excerpt, marked_name
from kg import Catalog
from kg.model.search_syntax import filter_for, parse
from tests.builders import SHOP, entity, load, table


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
    page.get_by_role("link", name="Remove the filter Type: Topic").click()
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


def test_a_hit_shows_its_name_path_owners_and_tags_and_the_word_that_was_taken(shop):
    text = shop.http.get("/search?q=daily_revnue&f=type:table").text
    assert re.search(r'Took <a href="/search\?q=daily_revenue&amp;f=type%3Atable">', text)
    first = text.partition('<ol class="hits">')[2].partition("</li>")[0]
    assert "<mark>daily_revenue</mark>" in first
    shown = " ".join(re.sub("<svg.*?</svg>|<.*?>", " ", first).split())
    assert shown == "daily_revenue table warehouse / shop / marts finance Revenue"


def test_every_facet_of_the_page_gives_its_count(shop):
    text = shop.http.get("/search?q=order").text
    choices = re.findall(r'<li><a href="(/search[^"]+)".*?"count">(\d+)<', text)
    assert len(choices) > 8
    for address, count in choices:
        assert f"<h1>{count} result" in shop.http.get(html.unescape(address)).text


def test_change_all_is_sent_with_the_filters(shop):
    form = {"search": "revenue", "filter": ["type:chart", "type:topic"]}
    text = shop.http.get("/search", params={"q": "revenue", "f": form["filter"]}).text
    assert re.findall(r'form="selection" name="filter" value="(.*?)"', text) == form["filter"]
    assert 'name="search" value="revenue">Change all 45' in text


def test_filters_on_a_phone_stay_open_and_survive_a_new_query(shop, visit, a11y_problems):
    page = visit(shop, "/search?q=email OR revenue", viewport={"width": 390, "height": 800})
    panel = page.get_by_role("complementary", name="Filters")
    expect(panel).to_be_hidden()
    assert a11y_problems(page) == []
    page.get_by_role("button", name="Filters").click()
    panel.get_by_role("link", name="Topic").click()
    expect(panel.get_by_role("button", name="Show 1 result")).to_be_visible()
    assert panel.get_by_role("link", name="Chart").bounding_box()["height"] >= 44
    assert a11y_problems(page) == []
    panel.get_by_role("link", name="Chart").click()
    panel.get_by_role("button", name="Show 46 results").click()
    page.get_by_role("combobox", name="Search the catalog").fill("revnue")
    expect(page.get_by_role("option").first.locator("mark")).to_have_text(
        re.compile("revenue", re.I)
    )
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("45 results for “revnue”")
    expect(page.get_by_role("link", name="Remove the filter")).to_have_count(2)


@pytest.mark.parametrize(
    ("name", "word", "marked"),
    [
        ("general_ledger", "generalledger", "[general_ledger]"),
        ("paid_id", "id", "paid_[id]"),
        ("labevents", "event", "lab[events]"),
        ("customer_since", "customer", "[customer]_since"),
        ("myCategories", "category", "my[Categories]"),
        ("Café", "cafe", "[Café]"),
        ("客户订单", "订单", "客户[订单]"),
        ("<b>amp&", "amp", "&lt;b&gt;[amp]&amp;"),
    ],
)
def test_matched_words_are_marked(name, word, marked):
    assert str(marked_name(name, [word])).replace("<mark>", "[").replace("</mark>", "]") == marked


def test_an_excerpt_shows_a_late_match():
    shown = marked_excerpt("word " * 100 + "**needle** " + "word " * 100, ["needle"])
    assert re.fullmatch(r"…(word )+<mark>needle</mark>( word)+…", shown)


def test_a_picker_lists_display_names_and_full_names_only_where_they_help(server):
    people = {"u1": "Zoe Park", "u2": "Al Reed", "u3": "Al Reed", "u4": "Kim Day"}
    with Catalog.connect(server.url) as catalog:
        load(catalog, [entity("user", n, displayName=shown) for n, shown in people.items()])

    def listed(q):
        asked = {"q": q, "types": "user", "creates": "true"}
        found = server.http.get("/suggest", params=asked).json()
        return [("".join(t for t, _ in e["pieces"]), e["path"], e["value"]) for e in found]

    assert listed("") == [
        ("Al Reed", "u2", "u2"),
        ("Al Reed", "u3", "u3"),
        ("Kim Day", "", "u4"),
        ("Zoe Park", "", "u1"),
    ]
    assert listed("u4") == [("Kim Day", "u4", "u4")]
    assert listed("kim day") == [("Kim Day", "", "u4")]  # With no offer to create a twin.


def test_a_column_with_a_dot_is_shown_without_quotes(server):
    with Catalog.connect(server.url) as catalog:
        load(catalog, [table("visits", "geo.city")])
    assert ">geo.<mark>city</mark></a>" in server.http.get("/search?q=city").text
