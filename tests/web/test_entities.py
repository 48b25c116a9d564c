import html
import io
import json
import re

import pytest

from kg import Catalog
from kg.model.names import quote
from tests.builders import (
    EVERYTHING,
    REPORTING,
    SHOP,
    edge,
    entity,
    event,
    load,
    policy_file,
    table,
)

MARKUP = """<img src=x onerror=alert(1)>"'&{{ 7 }}/..?#"""
TABS = ("", "/history", "/sources", "/impact", "/usage")


@pytest.fixture(scope="module")
def catalog(shared_server):
    with Catalog.open(shared_server.folder) as opened:
        yield opened


@pytest.fixture
def get(shared_server):
    def text_of(path, status=200, **params):
        answer = shared_server.http.get(path, params=params or None, follow_redirects=True)
        assert answer.status_code == status, answer.text
        return " ".join(html.unescape(re.sub("<[^>]*>", "", answer.text)).split())

    return text_of


def test_each_type_has_its_pages_and_shows_no_secret(catalog, shared_server):
    load(catalog, EVERYTHING, source="everything")
    secret = entity("databaseService", "vault", connection={"password": "hunter2"})
    load(catalog, secret, table("sampled", sampleData={"rows": [["hunter2"]]}), event("job", ["a"]))
    catalog.export(stream := io.BytesIO(), format="jsonl")
    records = [json.loads(line) for line in stream.getvalue().splitlines()]
    for record in (each for each in records if each["entityType"] != "lineage"):
        first = shared_server.http.get(home := f"/entity/{record['id']}")
        for tab in (each for each in (*TABS, "/jsonld") if f'href="{home}{each}"' in first.text):
            answer = shared_server.http.get(home + tab)
            assert (answer.status_code, "hunter2" in answer.text) == (200, False), home + tab
        assert first.status_code == 200


def test_markup_in_any_name_or_description_stays_text(catalog, shared_server, visit, a11y_problems):
    name, label = f"wh.db.public.{quote(MARKUP)}", f"Tier.{quote(MARKUP)}"
    column = {"name": MARKUP, "description": MARKUP, "dataTypeDisplay": MARKUP, "tags": [label]}
    fields = {"description": MARKUP, "owners": [{"type": "team", "name": MARKUP}]}
    fields |= {"deprecated": True, "deprecationNote": MARKUP, "extension": {MARKUP: MARKUP}}
    load(
        catalog,
        {"entityType": "team", "name": MARKUP, "contact": MARKUP},
        entity("tag", label),
        entity("table", name, columns=[column], sourceUrl="javascript:alert(1)", **fields),
        table("feeder"),
        edge("feeder", f"table:{name}"),
        source=MARKUP,
    )
    home = f"/entity/{catalog.edit(f'table:{name}', description=MARKUP * 2)['id']}"
    page = visit(shared_server, home)
    for path in (
        *(home + tab for tab in TABS),
        *(f"{home}?edit=owners", "/entity/feeder", "/entity/feeder/impact"),
        *("/", "/search?q=onerror", "/browse/teams"),
    ):
        page.goto(path)
        assert "<img src=x onerror=alert(1)>" in page.inner_text("main"), path
        assert page.locator("main img, [href^=javascript]").count() == 0
    page.get_by_role("combobox").fill("onerror")
    assert "<img src=x" in page.get_by_role("option").first.inner_text()
    page.goto("/entity/feeder/impact")
    page.locator(".contacts .owner").click()
    assert page.inner_text("h1") == MARKUP


@pytest.mark.parametrize(("scheme", "width"), [("light", 1400), ("dark", 390)])
def test_pages_have_no_accessibility_problem(
    catalog, shared_server, visit, a11y_problems, scheme, width
):
    load(catalog, EVERYTHING, source="everything")
    [hit, *_] = catalog.search("type:table tag:PII").hits
    options = {"color_scheme": scheme, "viewport": {"width": width, "height": 900}}
    page = visit(shared_server, **options)
    for path in ("/", "/search?q=a", "/browse/tags", *(f"/entity/{hit.id}{tab}" for tab in TABS)):
        page.goto(path)
        assert a11y_problems(page) == [], path


def test_page_reports_violations_tests_versions_and_own_properties(
    catalog, shared_server, get, tmp_path
):
    load(
        catalog,
        entity("topic", "kafka.paid", extension={"oncall": "ops"}),
        table("shaky", extension={"costCentre": "CC-42"}),
        entity("testDefinition", "rows"),
        entity(
            "testCase", "wh.db.public.shaky.filled", testDefinition="rows", testCaseStatus="Failed"
        ),
    )
    schema = json.dumps({"type": "record", "name": "R", "fields": []})
    shared_server.http.ok("POST", "/registry/subjects/paid-value/versions", {"schema": schema})
    shapes = """[] sh:targetClass om:Topic ; sh:property [ sh:path om:hasOwner ; sh:minCount 1 ;
        sh:message "give it an owner" ] ; sh:sparql [ sh:message "a query objects" ;
        sh:select "SELECT $this { $this rdfs:label 'paid' }" ] ."""
    catalog.add_policy(policy_file(tmp_path, shapes), mode="audit")
    topic, shaky = get("/entity/kafka.paid"), get("/entity/shaky")
    for told in ("give it an owner", "Schema versions of paid-value", "oncall", "that are queries"):
        assert told in topic
    assert "a query objects" in get("/entity/kafka.paid/policies")
    assert ("1 test is failing" in shaky, "CC-42" in shaky) == (True, True)
    catalog.rename("kafka.paid", "settled")
    assert "a query objects" not in get("/entity/kafka.settled/policies")


def test_wide_table_is_paged_filtered_and_opened_at_a_column(catalog, shared_server, get):
    load(catalog, table("wide", *(f"c{n}" for n in range(5000))))
    assert len(shared_server.http.get("/entity/wide").content) < 300_000
    assert "1 to 200 of 5,000" in get("/entity/wide")
    assert "4,801 to 5,000 of 5,000" in get("/entity/wide.c4999")
    assert re.findall(r"c\d+", get("/entity/wide", find="C499 "))[:2] == ["c499", "c4990"]
    assert "no column “gone”" in get("/entity/wide", column="gone")


def test_wrong_address_gets_a_page(catalog, get):
    load(catalog, table("twin"), table("wh.db.other.twin"), table("gone"))
    catalog.delete("gone")
    assert "wh / db / other" in get("/entity/twin", 400)
    assert "No entity named" in get("/entity/nothing_at_all", 404)
    assert "This is deleted" in get("/entity/gone")


def test_typed_properties_and_own_types_are_shown(server):
    with Catalog.open(server.folder) as catalog:
        catalog.add_model(REPORTING / "reporting")
        load(catalog, SHOP)
        load(catalog, REPORTING / "metadata.yaml", source="finance")
        [report] = catalog.search("costCentre:CC-42 type:table").hits
    assert "<dt>Cost centre</dt><dd>CC-42</dd>" in server.http.get(f"/entity/{report.id}").text


def test_pipeline_tells_what_it_reads_and_writes(catalog, get):
    load(catalog, event("baker", ["flour", "yeast"], ["bread"]))
    shown = get("/entity/pipeline:baker")
    assert re.search(r"2 inputs, 1 output.*Reads flour [^A-Z]*(?:\w+ )?yeast .*Writes bread", shown)
    assert "Directly upstreamEdit Nothing else" in shown.replace(" Edit", "Edit")
    assert "Reads" not in get("/entity/bread")


def test_contract_shows_all_that_it_promises_on_a_narrow_page(catalog, shared_server, visit, get):
    promised = [
        {"name": "day", "logicalType": "date", "unique": True},
        {"name": "sum", "description": "- net"},
    ]
    terms = {"entity": "wh.db.public.bound", "schema": promised, "owners": ["signers"]}
    load(catalog, table("bound"), entity("team", "signers"), entity("dataContract", "vow", **terms))
    page = visit(shared_server, "/entity/vow", viewport={"width": 390, "height": 800})
    page.evaluate("document.querySelectorAll('.edit').forEach(e => e.remove())")  # As for a reader.
    rows = [" ".join(row.split()) for row in page.locator(".columns tbody tr").all_inner_texts()]
    assert rows == ["day date Unique yes", "sum net"]
    assert ("Contracts" in get("/entity/bound"), "Contracts" in get("/entity/signers")) == (
        True,
        False,
    )
