import csv
import html
import io
import re
import time

import pytest
from playwright.sync_api import expect

from api.web.links import to
from api.web.query import questions
from kg import Catalog
from kg.model.times import now
from tests.builders import ROOT, SHOP, entity, load
from tests.servers import InProcessServer

MARKUP = "<img src=x onerror=alert(1)>"
REPORTING = ROOT / "examples" / "reporting" / "reporting"
MANY = "SELECT ?a ?b { VALUES ?a { %s } VALUES ?b { %s } }" % ((" ".join(map(str, range(40))),) * 2)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workbench") / "data"
    with InProcessServer(folder, query_rows=5000) as server, Catalog.open(folder) as catalog:
        load(catalog, SHOP)
        server.catalog, server.token_of_reader = catalog, server.token("rita", "reader")
        server.headers = {"authorization": f"Bearer {server.token_of_reader}"}
        server.reader = server.client(server.token_of_reader)
        yield server


def ask(site, query, status=200, **more):
    response = site.reader.get("/query", params={"query": query, **more})
    assert response.status_code == status, response.text
    return response.text


def cells(text):
    found = re.findall(r"<td[^>]*>(.*?)</td>", re.sub("<svg.*?</svg>", "", text), re.DOTALL)
    return [html.unescape(re.sub("<[^>]*>", "", each)) for each in found]


def downloaded(site, query, form="csv"):
    response = site.reader.post("/query/download", data={"query": query, "format": form})
    assert response.status_code == 200, response.text
    return response


@pytest.mark.parametrize("question", questions())
def test_example_has_answers_on_the_demo(site, question):
    assert question.endswith("?")
    text = ask(site, questions()[question])
    assert 'class="boolean">Yes' in text or any(cells(text))


def test_reader_picks_a_question_and_runs_their_own_by_keyboard(site, visit, a11y_problems):
    page = visit(site, "/query", extra_http_headers=site.headers)
    page.get_by_role("link", name="Where does personal data end up?").click()
    name = "warehouse.shop.marts.customer_value"
    address = f"/entity/{site.catalog.get(name)['id']}?column=email#column"
    expect(
        page.get_by_role("link", name="email").and_(page.get_by_title(f"{name}.email"))
    ).to_have_attribute("href", address)
    assert a11y_problems(page) == []

    query = 'SELECT ?class {\n ?it om:fullyQualifiedName "bi.sales" ; a ?class }'
    page.get_by_label("SPARQL query").fill(query)
    expect(page.locator(".gutter > *")).to_have_text(["1", "2"])
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("link", name="om:Dashboard")).to_be_visible()
    expect(page.get_by_label("SPARQL query")).to_be_focused()

    shared = visit(site, page.url, extra_http_headers=site.headers)
    expect(shared.get_by_label("SPARQL query")).to_have_value(query)
    shared.get_by_role("link", name="om:Dashboard").click()
    expect(shared.locator(":target h3")).to_have_text("om:Dashboard")


def test_fault_puts_the_caret_at_its_line_and_column(site, visit, a11y_problems):
    query = '\nSELECT * {\n  ?s ?p "😀" oops\n}'
    address = to("/query", query=query.replace("\n", "\r\n"))
    options = {"color_scheme": "dark", "viewport": {"width": 390, "height": 800}}
    page = visit(site, address, expected=[400], extra_http_headers=site.headers, **options)
    expect(page.get_by_role("alert")).to_contain_text("line 3, column 13")
    expect(page.locator(".faulty")).to_have_text("3")
    expect(page.locator("mark")).to_have_text("oops")
    assert a11y_problems(page) == []
    page.keyboard.type("#")
    expect(page.get_by_label("SPARQL query")).to_have_value(query.replace("oops", "#oops"))


def test_markup_stays_text_in_a_query_too_long_for_an_address(site, visit_as):
    load(site.catalog, entity("dashboard", f"bi.{MARKUP}", description=f"</textarea>{MARKUP}"))
    query = f'SELECT ?it ?text {{ ?it dct:description ?text, "</textarea>{MARKUP}" }}'
    page = visit_as(site, site.token_of_reader, "/query")
    page.get_by_label("SPARQL query").fill(query + " " * 70_000)
    page.get_by_role("button", name="Run").click()
    expect(page.locator("td")).to_have_text([f"{MARKUP} dashboard bi", f"</textarea>{MARKUP}"])
    assert page.locator("main img").count() == 0
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert f'"bi.{MARKUP}"' in download.value.path().read_text()


@pytest.mark.parametrize(
    ("term", "shown"),
    [
        (r'"a\tb\n\"c\" \\n \u0001 \u2028"', 'a\tb\n"c" \\n \x01 \u2028'),
        ('"chat"@fr', "chat @fr"),
        ('"2026-03-01"^^xsd:date', "2026-03-01"),
        ("-1.5", "-1.5"),
        ("true", "true"),
        ("UNDEF", ""),
        ("<javascript:alert(1)>", "javascript:alert(1)"),
        (
            "<urn:uuid:00000000-0000-0000-0000-000000000000#a>",
            "urn:uuid:00000000-0000-0000-0000-000000000000#a",
        ),
    ],
)
def test_value_that_names_nothing_here_is_plain_text(site, term, shown):
    text = ask(site, f"SELECT ?v {{ VALUES ?v {{ {term} }} }}")
    assert cells(text) == [shown]
    assert "<td><a" not in text


def test_each_form_of_query_is_answered(site):
    assert 'class="boolean">No' in ask(site, "ASK { ?s a om:Nothing }")
    assert "No results" in ask(site, "SELECT ?s { ?s a om:Nothing }")
    graph = 'CONSTRUCT { ?s rdfs:label "a b ." } { ?s om:fullyQualifiedName "bi.sales" }'
    assert cells(ask(site, graph)) == ["sales dashboard bi", "rdfs:label", "a b ."]
    assert 'rdfs:label "a b ."' in downloaded(site, graph, "standard").text


def test_edges_and_parts_with_no_name_go_by_what_holds_them(site):
    edge = 'SELECT ?e { ?e cg:downstream/om:fullyQualifiedName "bi.sales" }'
    assert cells(ask(site, edge)) == ["daily_revenue → sales lineage"]
    assert "warehouse.shop.marts.daily_revenue -> bi.sales" in downloaded(site, edge).text
    part = "SELECT ?c { ?t om:hasConstraint ?c }"
    assert cells(ask(site, part)) == ["fact_orders @tableConstraints/0 warehouse / shop / marts"]


def test_results_have_display_names_and_namesakes_their_full_names(site):
    columns = [{"name": "c9", "displayName": "Net total", "dataType": "INT"}]
    load(
        site.catalog,
        entity("dashboardService", "x7", displayName="Finance"),
        entity("dashboardDataModel", "x7.model.a1", displayName="Costs", columns=columns),
        entity("dashboard", "x7.b2", displayName="Margin"),
        entity("dashboard", "x7.b3", displayName="Margin"),
    )
    query = "SELECT ?it { ?it om:fullyQualifiedName ?n FILTER STRSTARTS(?n, 'x7.') } ORDER BY ?n"
    assert cells(ask(site, query)) == [
        "Margin dashboard x7.b2",
        "Margin dashboard x7.b3",
        "Costs dashboard data model Finance",
        "Net total column Finance / Costs",
    ]
    assert downloaded(site, query).text.split()[-2:] == ['"x7.model.a1"', '"x7.model.a1.c9"']


def test_editor_colours_and_completes_by_keyboard(site, visit, a11y_problems):
    site.catalog.add_model(REPORTING)
    page = visit(site, "/query", extra_http_headers=site.headers)
    page.wait_for_load_state("networkidle")
    editor, options = page.get_by_label("SPARQL query"), page.get_by_role("option")
    editor.press_sequentially("sel\n ?table { ?t")
    editor.press("Tab")
    editor.press_sequentially(" a tab")
    expect(options.first).to_contain_text("om:TableclassA table or view")
    expect(editor).to_have_attribute("aria-activedescendant", options.first.get_attribute("id"))
    assert a11y_problems(page) == []
    editor.press_sequentially("\n ; sho\npaid\n ?t\n; rdf:ty\n\n[] } ORDER BY\n# om:")
    query = "SELECT ?table { ?table a om:Table ; shop:paidBy ?t\n; rdf:type\n[] } ORDER BY\n# om:"
    expect(editor).to_have_value(query)
    expect(options).to_have_count(0)
    expect(page.locator(".sparql-keyword")).to_have_text(["SELECT", "a", "ORDER", "BY"])
    expect(page.locator(".sparql-name")).to_have_text(["om:Table", "shop:paidBy", "rdf:type"])
    expect(page.locator(".sparql-comment")).to_have_text("# om:")
    assert page.locator(".colours").text_content() == query

    editor.fill(f'PREFIX my: <https://shop.example/terms/> ASK {{ "{MARKUP}" my:')
    editor.press("Control+Space")
    expect(options.locator(".mono").first).to_have_text("my:paidBy")
    for key in ("ArrowUp", "Enter"):
        editor.press(key)
    expect(editor).to_have_value(re.compile(" my:Report$"))
    editor.press("Control+z")
    expect(editor).to_have_value(re.compile(" my:$"))
    assert page.locator("main img").count() == 0
    for key in ("End", "Control+Space", "Escape", "Tab"):
        editor.press(key)
    expect(page.get_by_role("button", name="Run")).to_be_focused()


def test_editor_is_a_plain_textarea_without_scripts(site, visit):
    page = visit(site, "/query", extra_http_headers=site.headers, java_script_enabled=False)
    editor = page.get_by_label("SPARQL query")
    editor.fill("ASK {}")
    expect(editor).not_to_have_css("color", "rgba(0, 0, 0, 0)")
    page.get_by_role("button", name="Run").click()
    expect(page.locator(".boolean")).to_have_text("Yes")


def test_ontology_starts_with_a_diagram_and_lists_what_a_class_inherits(site):
    site.catalog.add_model(REPORTING)
    text = site.reader.get("/ontology").text
    drawn = re.findall(r'aria-label="([^"]*)"', text.partition('class="diagram-list')[0])
    assert {"om:Table", "om:hasColumn, to om:Column", "om:hasOwner, to cg:Owner"} < set(drawn)
    assert {"shop:Report", "shop:figuresFrom, to om:Table", "shop:paidBy, to cg:Owner"} < set(drawn)
    report = re.search(r'id="shop:Report".*?</article>', text, re.DOTALL)[0]
    rows = re.findall(r"<dt>(.*?)</dd>", report, re.DOTALL)
    listed = [re.sub("<[^>]*>", "", row).split() for row in rows]
    inherited = {words[1]: words[2:] for words in listed if words[0] == "From"}
    assert [*inherited] == ["cg:Asset", "cg:Entity"]
    assert "om:hasOwner" in inherited["cg:Asset"] and "rdfs:label" in inherited["cg:Entity"]


def test_big_result_is_cut_on_the_page_and_whole_in_a_download(site):
    text = ask(site, MANY)
    assert "Only the first 1,000 are shown. A download has all 1,600." in text
    assert len(cells(text)) == 2000
    assert len(set(downloaded(site, MANY).text.splitlines())) == 1601
    assert len(downloaded(site, MANY, "standard").json()["results"]["bindings"]) == 1600
    long = ask(site, f'SELECT ("{"x" * 2500}" AS ?v) {{}}')
    assert cells(long) == ["x" * 2000 + "… A download has all 2,500 characters."]


def test_cells_of_a_download_stay_text_in_a_spreadsheet(site):
    text = downloaded(site, 'SELECT ?v { VALUES ?v { "=1+1" "-2" -2 } }').text
    assert [*csv.reader(io.StringIO(text))] == [["v"], ["'=1+1"], ["'-2"], ["-2"]]


@pytest.mark.parametrize(
    ("query", "more", "status", "told"),
    [
        ("SELECT * { ?a ?b ?c . ?d ?e ?f }", {}, 422, "its limit of 5,000 rows"),
        ("DELETE WHERE { ?a ?b ?c }", {}, 400, "DELETE is refused"),
        ("ASK {}", {"asOf": "soon"}, 400, "is not a time"),
    ],
)
def test_refusal_is_shown_with_the_query_kept(site, query, more, status, told):
    text = ask(site, query, status, **more)
    assert told in text and f"{query}</textarea>" in text


def test_misspelt_term_is_pointed_out_even_where_there_are_rows(site):
    query = "SELECT ?t { ?t a om:Table FILTER NOT EXISTS { ?t om:%s ?owner } } # om:comment"
    text = html.unescape(ask(site, query % "hasOwnr"))
    assert cells(text) and 'has no om:hasOwnr. Did you mean "om:hasOwner"?' in text
    assert "Warning" not in ask(site, query % "hasOwner")


def test_results_of_the_past_have_the_names_of_that_time(site):
    load(site.catalog, entity("chart", "bi.before"))
    then = now()
    time.sleep(0.005)
    site.catalog.rename("bi.before", "after")
    query = "SELECT ?chart { ?chart a om:Chart }"
    assert cells(ask(site, query, asOf=then)) == ["before chart bi"]
    assert cells(ask(site, query, asOf="")) == ["after chart bi"]


def test_ontology_has_users_own_terms_and_each_can_be_queried(site, visit, a11y_problems):
    site.catalog.add_model(REPORTING)
    page = visit(site, "/ontology", extra_http_headers=site.headers)
    dangling = "links => links.map(a => a.getAttribute('href')).filter(h => !document.getElementById(decodeURIComponent(h.slice(1))))"
    assert page.eval_on_selector_all("main a[href^='#']", dangling) == []
    page.get_by_label("Filter the terms").fill("paid by")
    expect(page.locator("article:visible h3")).to_have_text(["shop:paidBy"])
    expect(page.locator("article:visible dd")).to_have_text(["om:Table", "om:Team"])
    expect(page.locator("article:visible")).to_contain_text("model reporting")
    assert a11y_problems(page) == []
    page.locator("article:visible").get_by_role("link", name="om:Table").click()
    expect(page.locator(":target")).to_contain_text("dcat:Dataset")
    page.get_by_role("link", name="Query om:Table", exact=True).click()
    expect(page.get_by_role("heading", name="3 rows")).to_be_visible()
