"""What an entity's page says at a glance, and its SQL tab."""

import html
import re

import pytest
from playwright.sync_api import expect

from kg import Catalog
from tests.builders import EVERYTHING, edge, entity, load, table

SOURCE = "\n\n{{ config(a=1) }}\nselect '<b>' as x\n\n  from {{ ref('raw') }}\n"
COMPILED = "select '<b>' as x from db.raw"
AVRO = '{"type":"record","name":"Sale","fields":[{"name":"id","type":"long"}]}'
LONG = "converted_amount_in_the_reporting_currency_of_the_parent"


@pytest.fixture(scope="module", autouse=True)
def catalog(shared_server):
    dbt = {"modelType": "DBT", "dbtSourceProject": "books"}
    model = dbt | {"resourceType": "model", "rawSql": SOURCE, "sql": COMPILED}
    columns = [
        {"name": name, "dataTypeDisplay": "timestamp without time zone", "description": "So. " * 60}
        for name in ("transaction_source", "averageordervaluebeforediscounts", LONG)
    ]
    owners = [f"u{n}" for n in range(7)]
    with Catalog.open(shared_server.folder) as opened:
        load(opened, EVERYTHING, source="everything")
        load(
            opened,
            *(entity("user", name, displayName=f"Person {name[1]}") for name in owners),
            table("ledger", *columns, tableType="View", dataModel=model, owners=owners),
            table("rates", dataModel=dbt | {"resourceType": "seed", "checksum": "c0ffee"}),
            table("clicks", dbtSourceOf="books"),
            table("totals", tableType="MaterializedView", schemaDefinition="select 2"),
            *(table(f"feed{n}") for n in range(9)),
            *(edge(f"feed{n}", "ledger") for n in range(9)),
            entity("topic", "kafka.weekly", retentionTime=604_800_000, maximumMessageSize=2**20),
            entity(
                "topic",
                "kafka.typed",
                messageSchema={"schemaType": "Avro", "schemaText": AVRO},
            ),
            entity("chart", "bi.4a3af1dd", displayName="Best sellers", owners=["u1"]),
            entity("dashboard", "bi.8bfe7483", displayName="Sales", charts=["bi.4a3af1dd"]),
            edge("chart:bi.4a3af1dd", "totals"),
            entity("team", "g17", displayName="Platform", users=["u2"]),
            entity(
                "pipeline",
                "airflow.p9",
                displayName="Nightly",
                tasks=[{"name": "t9", "displayName": "Load", "owners": ["g17"], "taskSQL": "go"}],
            ),
            entity(
                "storedProcedure",
                "wh.db.public.tidy",
                storedProcedureCode={"language": "Python", "code": "def tidy(): pass"},
            ),
        )
        yield opened


@pytest.fixture
def read(shared_server):
    """The text of a page's main part, without what is folded away."""

    def text_of(ref):
        answer = shared_server.http.get(f"/entity/{ref}")
        assert answer.status_code == 200, answer.text
        main = answer.text[answer.text.index("<main") :].replace("<wbr>", "")
        shown = re.sub(r"(?s)<svg.*?</svg>|(?<=</summary>).*?</details>", "", main)
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", shown)).split())

    return text_of


@pytest.mark.parametrize(
    ("ref", "said", "unsaid"),
    [
        ("ledger", "ledger dbt model · view Postgres project books", "config("),
        ("ledger", "Owners Edit Person 0 Person 1 Person 2 4 more Health Not known", "Person 3"),
        ("ledger", "9 upstream, 0 downstream", "No source links"),
        ("ledger", "feed4 and 4 more", "feed5"),
        ("rates", "rates dbt seed · table Postgres project books", "c0ffee"),
        ("rates", "Usage Not known No query log covers it.", "SQL"),
        ("clicks", "clicks dbt source · table Postgres project books", "Source of"),
        ("totals", "totals materialized view Postgres", "MaterializedView"),
        ("totals", "Directly upstream Edit Best sellers", "4a3af1dd"),
        ("wh.db.public.orders", "1 of 1 test passed", "PRIMARY_KEY"),
        ("wh.db.public.orders", "Retention period 7 years", "P7Y"),
        ("wh.db.public.orders", "select * from orders", "modelType"),
        ("kafka.weekly", "Retention time 7 days Maximum message size 1 MB", "604800000"),
        ("bi.8bfe7483", "Charts 1 Best sellers", "4a3af1dd"),
        ("team:g17", "Members 1 Edit Person 2", "u2"),
        ("airflow.p9", "Load Owners Platform", "t9"),
        ("wh.db", "Owners Edit None", "Health"),
    ],
)
def test_overview_speaks_a_readers_words(read, ref, said, unsaid):
    text = read(ref)
    assert said in text
    assert unsaid not in text


def test_what_health_does_not_know_has_display_names(catalog, shared_server):
    case = {"entityType": "testCase", "name": "filled", "entity": "wh.db.public.totals"}
    load(catalog, case | {"testCaseStatus": "Success"}, source="tests")
    gap = "Nothing is known of 1 asset upstream: {}."
    assert gap.format("bi / Best sellers") in shared_server.http.get("/entity/totals").text
    assert catalog.health("totals").gaps == [gap.format("bi.4a3af1dd")]


def test_no_type_shows_the_name_of_a_field_or_a_raw_value(catalog, read):
    hits = catalog.search("*", limit=500).hits
    assert len({hit.type for hit in hits}) > 30
    raw = r"\b(?:[a-z]+[A-Z]\w+|[A-Z]+_[A-Z_]+|\d{7,}|P\d+[YD]|[0-9a-f]{32})\b"
    found = {hit.full_name: re.findall(raw, read(hit.id)) for hit in hits}
    assert {name: words for name, words in found.items() if words} == {}


@pytest.mark.parametrize(
    ("ref", "said"),
    [
        ("ledger/sql", "Source Compiled 4 lines Copy {{ config(a=1) }} select '<b>' as x from {{"),
        ("ledger/sql?part=1", f"1 line Copy {COMPILED}"),
        ("ledger/sql?part=9", "4 lines"),
        ("totals/sql", "Definition 1 line Copy select 2"),
        ("refresh/sql", "select 1"),
        ("bi.model.sales/sql", "select 1"),
        ("metric:revenue/sql", "sum (amount)"),
        ("airflow.p9/sql", "Load 1 line Copy go"),
        ("tidy/sql", "Overview Code Lineage"),
        ("kafka.typed/sql", "Overview Schema Lineage"),
        ("kafka.typed/sql", 'Messages Avro · 10 lines Copy { "type" : "record" ,'),
        ("rates/sql", "No source has given its SQL"),
    ],
)
def test_sql_has_its_own_tab(read, ref, said):
    assert said in read(ref)


def test_columns_stay_whole_and_sql_is_copied(shared_server, visit, a11y_problems):
    size, allowed = {"width": 1280, "height": 800}, ["clipboard-read", "clipboard-write"]
    page = visit(shared_server, "/entity/ledger", viewport=size, permissions=allowed)
    lines_of_each_word = """all => all.flatMap(link => [...link.childNodes]).filter(n => n.data).map(text => {
        const range = new Range();
        range.selectNode(text);
        return range.getClientRects().length;
    })"""
    assert set(page.eval_on_selector_all(".columns tbody a", lines_of_each_word)) == {1}
    assert page.eval_on_selector("#columns .scrolling", "e => e.scrollWidth <= e.clientWidth")
    edit = page.get_by_label(f"Edit the description of {LONG}")
    expect(edit).to_have_css("opacity", "1")
    assert page.locator(".facts .unset").first.bounding_box()["height"] < 45

    page.set_viewport_size({"width": 390, "height": 800})
    assert min(edit.bounding_box()[side] for side in ("width", "height")) >= 44
    assert a11y_problems(page) == []

    page.get_by_role("link", name="SQL").click()
    assert page.locator(".code .keyword").all_inner_texts() == ["select", "as", "from"]
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == SOURCE.strip()
    assert a11y_problems(page) == []
