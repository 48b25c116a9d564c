import html
import re

import pytest
from playwright.sync_api import expect

from kg import Catalog
from tests.builders import SHOP, entity, load, project, table
from tests.web.test_home import text_of

CHARTS = [f"{'Sales' if n % 2 else 'costs'} {n:03}" for n in range(120)]
IN_ORDER = sorted(CHARTS, key=str.casefold)


@pytest.fixture(scope="module")
def shop(shared_server):
    """The charts' names are in another order than their display names."""
    named = {"owners": ["analytics"], "tags": ["Tier.Tier4"], "domains": ["Charts"]}
    with Catalog.connect(shared_server.url) as catalog:
        load(catalog, SHOP, [entity("domain", "Charts"), entity("dataProduct", "Menu")])
        load(catalog, project("postgres", "stg_a", "stg_b", name="jaffle"))
        load(catalog, [entity("application", "till"), table("dishes", dataProducts=["Menu"])])
        load(
            catalog,
            [entity("dashboard", "tableau.guid-board", displayName="Summary")]
            + [
                entity("chart", f"tableau.guid-{999 - n}", displayName=name, **named)
                for n, name in enumerate(CHARTS)
            ],
        )
        catalog.edit("tableau.guid-950", description="Changed last.")
    return shared_server


def listed(shop, path, **query):
    """The names in a list, over all its pages."""
    page, found = shop.http.get(path, params=query or None), []
    while True:
        assert page.status_code == 200, page.text
        found += map(text_of, re.findall(r'(?s)<td>\s*<span class="entity">(.*?)</a>', page.text))
        if not (more := re.search(r'rel="next" href="(.*?)"', page.text)):
            return found
        page = shop.http.get(html.unescape(more[1]))


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("/browse", "warehouse"),
        ("/browse/services", "warehouse"),
        ("/browse/others", "till"),
        ("/browse/domains", "Sales"),
        ("/browse/products", "Menu"),
        ("/browse/products?in=dataProduct:Menu", "dishes"),
        ("/browse/glossaries", "Business"),
        ("/browse/tags?in=classification:PII", "Sensitive"),
        ("/browse/teams", "analytics"),
        ("/browse/dbt?in=jaffle", "stg_b"),
    ],
)
def test_each_group_lists_its_entities(shop, path, shown):
    assert shown in listed(shop, path)


def test_a_container_lists_display_names_in_order_over_all_pages(shop):
    assert listed(shop, "/entity/tableau") == [*IN_ORDER, "Summary"]
    assert listed(shop, "/entity/tableau", sort="-name") == ["Summary", *IN_ORDER[::-1]]
    by_time = listed(shop, "/entity/tableau", sort="-changed")
    assert by_time[0] == "Sales 049"
    assert sorted(by_time) == sorted([*CHARTS, "Summary"])
    assert listed(shop, "/entity/tableau", sort="changed")[-1] == "Sales 049"
    assert "guid-" not in text_of(shop.http.get("/entity/tableau").text)


@pytest.mark.parametrize(
    ("path", "query"),
    [
        ("/entity/tableau", {}),
        ("/browse/services", {"in": "tableau"}),
        ("/entity/team:analytics", {"list": "uses"}),
        ("/entity/domain:Charts", {"list": "uses"}),
        ("/entity/Tier.Tier4", {"list": "uses"}),
    ],
)
def test_a_list_is_filtered_and_sorted_over_all_its_pages(shop, path, query):
    found = listed(shop, path, named="sale", kind="chart", sort="-name", **query)
    assert found == IN_ORDER[:59:-1]


def test_each_kind_has_the_count_that_choosing_it_gives(shop):
    for path in ("/entity/tableau", "/browse/dbt?in=jaffle"):
        kinds = re.findall(r'<option value="(\w+)">.*?\((\d+)\)', shop.http.get(path).text)
        assert len(kinds) == 2
        for kind, count in kinds:
            address = f"{path}{'&' if '?' in path else '?'}kind={kind}"
            assert len(listed(shop, address)) == int(count)


def test_a_filter_cannot_reach_beyond_its_list(shop):
    assert listed(shop, "/entity/tableau", named="summary) OR type:table") == ["Summary"]


def test_wrong_addresses_are_explained(shop):
    assert listed(shop, "/entity/tableau", start=10**12) == [*IN_ORDER[100:], "Summary"]
    assert "Unknown type" in shop.http.get("/entity/tableau?named=type:tabel").text
    assert "Show all 121" in shop.http.get("/entity/tableau?named=zzzzzzzz").text
    assert "Use one of" in shop.http.get("/entity/tableau?sort=size").text
    for path in ("/browse/dbt?in=nothing", "/browse/services?in=nothing"):
        assert shop.http.get(path).status_code == 404


def test_the_tree_is_open_down_to_the_chosen_branch_without_a_script(shop):
    page = shop.http.get("/browse/services", params={"in": "warehouse.shop.marts"}).text
    tree = page.partition('class="tree"')[2].partition("</aside>")[0]
    opened = re.findall(r'aria-expanded="true" aria-label="Inside (.*?)"', tree)
    assert opened == ["Services", "warehouse", "shop", "marts"]
    assert "fact_orders" in tree
    assert "Summary" not in tree


def test_the_tree_has_the_chosen_branch_even_if_it_is_not_among_the_first(shop):
    with Catalog.connect(shop.url) as catalog:
        load(catalog, [table(f"wide.db.s{n:02}.t{n}") for n in range(60)])
    page = shop.http.get("/browse/services", params={"in": "wide.db.s59"}).text
    tree = text_of(page.partition('class="tree"')[2].partition("</aside>")[0])
    assert "s49 1 s59 1 t59 Show more" in tree


def test_the_tree_loads_as_it_opens_and_a_list_filters_as_one_types(shop, visit, a11y_problems):
    page = visit(shop, "/browse")
    tree = page.get_by_label("Catalog tree")
    tree.get_by_label("Inside tableau").click()
    charts = tree.get_by_role("link", name=re.compile(r"(Sales|costs) \d"))
    expect(charts).to_have_count(50)
    tree.get_by_role("link", name="Show more").click()
    expect(charts).to_have_text(IN_ORDER[:100])
    tree.get_by_label("Inside tableau").click()
    expect(charts).to_have_count(0)

    tree.get_by_role("link", name="tableau").click()
    page.get_by_label("Filter contents by name").fill("sale")
    expect(page.get_by_role("status")).to_have_text("60 of 121")
    page.get_by_role("link", name="Name", exact=True).click()
    expect(page.locator("tbody tr").first).to_contain_text("Sales 119")
    expect(page.get_by_label("Filter contents by name")).to_have_value("sale")
    assert a11y_problems(page) == []

    page.set_viewport_size({"width": 390, "height": 800})
    page.goto("/entity/tableau")
    page.get_by_role("button", name="Filters").click()
    page.get_by_label("Kind").select_option("dashboard")
    page.get_by_role("button", name="Close").click()
    expect(page.locator("tbody .entity")).to_have_text(["Summary"])
    assert a11y_problems(page) == []
    page.goto("/browse")
    page.get_by_role("button", name="Catalog tree").click()
    tree.get_by_label("Inside dbt projects").click()
    tree.get_by_role("link", name="jaffle").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("jaffle")
    assert a11y_problems(page) == []
