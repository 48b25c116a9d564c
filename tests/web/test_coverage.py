import html
import re
import threading
from unittest.mock import Mock

import pytest
from playwright.sync_api import expect

from kg import Catalog, UnavailableError
from kg.governance import scoring
from kg.model.times import now
from tests.builders import SHOP, edge, entity, load, policy_file, table

MARKUP = "<img src=x onerror=alert(1)>"
NARROW = {"color_scheme": "dark", "viewport": {"width": 390, "height": 800}}


@pytest.fixture(scope="module")
def filled(shared_server):
    with Catalog.open(shared_server.folder) as catalog:
        load(catalog, SHOP)
        load(
            catalog,
            entity("team", MARKUP),
            table("wide", *(f"c{n}" for n in range(105)), owners=[MARKUP]),
            table("people", {"name": MARKUP, "tags": ["PII.Sensitive"]}),
            table("checked", {"name": "id", "tags": ["PII.None"]}),
            table("mail", "to"),
            table("sent", "to"),
            table("hashed", {"name": "to", "tags": ["PII.NonSensitive"]}),
            edge("people", "mail", {"to": [MARKUP]}),
            edge("mail", "sent", {"to": ["to"]}),
            edge("checked", "hashed", {"to": ["id"]}),
        )
        catalog.add_policy("ownership", mode="audit")
        catalog.add_policy("tier1-documentation", mode="audit")
    return shared_server


def text_of(server, address):
    response = server.http.get(html.unescape(address))
    assert response.status_code == 200, response.text
    return response.text


def rows_of(server, address):
    """The rows of a page's first table, and of the pages after it."""
    text = text_of(server, address)
    rows = re.findall("(?s)<tr>(.*?)</tr>", text.partition("<tbody>")[2].partition("</tbody>")[0])
    later = re.search('rel="next" href="(.*?)"', text)
    plain = [html.unescape(" ".join(re.sub("<.*?>", "", row).split())) for row in rows]
    return plain + (rows_of(server, later[1]) if later else [])


@pytest.mark.parametrize("query", ["", "of=columns", "service=wh&of=columns", "team=analytics"])
def test_each_figure_links_to_a_list_of_that_length(filled, query):
    links = re.findall(r'href="([^"]*)">(\d+) missing', text_of(filled, f"/coverage?{query}"))
    assert len(links) > 5
    assert [len({*rows_of(filled, address)}) for address, _ in links] == [int(n) for _, n in links]


def test_http_and_python_give_the_same_report(filled):
    with Catalog.open(filled.folder) as catalog:
        report = catalog.coverage(team="none", missing="owner", columns=True)
    address = "/api/kg/coverage?team=none&missing=owner&columns=true"
    assert report.as_json() == filled.http.ok("GET", address)
    assert len(report.missing) == 5


def test_steward_goes_from_a_figure_to_the_column_to_fix(filled, visit, a11y_problems):
    page = visit(filled, "/coverage", **NARROW)
    expect(page.get_by_role("img", name="The three shares by day")).to_be_visible()
    assert a11y_problems(page) == []
    page.get_by_role("link", name="129 columns").click()
    page.get_by_role("link", name=MARKUP).click()
    page.get_by_role("link", name="105 missing").first.click()
    expect(page.get_by_role("heading", name="105 columns with no description")).to_be_visible()
    assert a11y_problems(page) == []
    page.get_by_role("link", name="wide.c7", exact=True).click()
    expect(page.locator("#column")).to_contain_text("c7")


def test_personal_data_says_where_it_came_from(filled):
    origin = f"people.{MARKUP}"
    rows = [
        row.replace(" wh / db / public", "") for row in rows_of(filled, "/personal-data?service=wh")
    ]
    assert rows == [
        "hashed.to PII.NonSensitive Tagged here Made from checked.id No owner",
        f"mail.to PII.Sensitive From people.{MARKUP} No owner",
        f"people.{MARKUP} PII.Sensitive Tagged here No owner",
        f"sent.to PII.Sensitive From people.{MARKUP} By way of mail.to No owner",
    ]
    links = re.findall(r'href="([^"]*)">(\d+) cop', text_of(filled, "/personal-data"))
    assert [len(rows_of(filled, address)) for address, _ in links] == [int(n) for _, n in links]
    assert any(origin in row for address, _ in links for row in rows_of(filled, address))
    assert len(rows_of(filled, "/personal-data?tag=PII.NonSensitive&team=none")) == 1


def test_copy_is_still_listed_when_its_origin_has_gone(server):
    with Catalog.open(server.folder) as catalog:
        people = table("people", {"name": "email", "tags": ["PII.Sensitive"]})
        load(catalog, people, table("mail", "to"), edge("people", "mail", {"to": ["email"]}))
        catalog.delete("people")
    [row] = rows_of(server, "/personal-data")
    assert "mail.to wh / db / public PII.Sensitive From wh.db.public.people.email gone" in row


def test_other_catalogs_tags_and_terms_mark_personal_data(server):
    marks = ["dbt.pii", "dbt.PII_Data", "dbt.containsPII", "dbt.personal-data", "dbt.x1"]
    others = ["dbt.non_pii", "dbt.piit", "dbt.personal", "dbt.pii:false", "PII.None"]
    terms = ["Words.Email", "Words.Email.Work", "Words.Personal Information.Phone No"]
    with Catalog.open(server.folder) as catalog:
        load(
            catalog,
            entity("classification", "dbt"),
            *(entity("tag", name) for name in marks[:-1] + others[:-1]),
            entity("tag", "dbt.x1", displayName="Has PII"),
            entity("glossary", "Words"),
            entity("glossaryTerm", "Words.Email", tags=["PII.Sensitive"]),
            *(entity("glossaryTerm", n) for n in ("Words.Personal Information", *terms[1:])),
            table("t", *({"name": f"c{n}", "tags": [t]} for n, t in enumerate(marks + terms))),
            table("u", *({"name": f"c{n}", "tags": [t]} for n, t in enumerate(others))),
        )
    rows = rows_of(server, "/personal-data")
    shown = [*marks[:-1], "dbt.Has PII", "Email", "Work", "Phone No"]
    assert [re.search("public (.*) Tagged here", row)[1] for row in rows] == shown
    assert "may be missing here" in text_of(server, "/personal-data")
    assert len(rows_of(server, "/personal-data?tag=Words.Email")) == 2


def test_typo_in_a_filter_keeps_the_form(filled):
    response = filled.http.get("/personal-data?team=analytcs")
    assert response.status_code == 404
    assert 'value="analytcs"' in response.text and "Did you mean" in response.text


def test_steward_fixes_many_from_the_lists(server, visit):
    def apply(field, value):
        page.get_by_label("Select all on this page").check()
        page.get_by_role("button", name="Change the selected").click()
        page.get_by_role("combobox", name=field).fill(value)
        page.get_by_role("option", name=value).first.click()
        page.get_by_role("button", name="Apply to all").click()

    with Catalog.open(server.folder) as catalog:
        load(
            catalog,
            entity("team", "g17", displayName="Growth & Co"),
            entity("classification", "dbt"),
            entity("tag", "dbt.pii"),
            table("a", {"name": "e mail", "tags": ["dbt.pii"]}),
            *(table(f"t{n:03}") for n in range(101)),
        )
        catalog.add_policy("ownership", mode="audit")
    page = visit(server, "/coverage?missing=owner&offset=100")
    apply("Owners", "g17")
    expect(page.get_by_role("status")).to_contain_text("Saved for the 2")
    expect(page.get_by_role("heading", name="100 assets with no owner")).to_be_visible()
    expect(page.get_by_role("row")).to_have_count(101)
    for address in ("/coverage", "/policies"):
        assert ">Growth &amp; Co</a>" in text_of(server, address)
    page.goto("/personal-data")
    apply("Tags", "PII.Sensitive")
    expect(page.get_by_role("row", name="a.e mail")).to_contain_text("PII.Sensitive")


def test_steward_filters_personal_data_and_violations(filled, visit, a11y_problems):
    page = visit(filled, "/personal-data", **NARROW)
    page.get_by_role("button", name="Filters").click()
    page.get_by_label("Service").fill("wh")
    page.get_by_label("Tag").select_option("PII.Sensitive")
    page.get_by_role("button", name="Filter", exact=True).click()
    expect(page.get_by_role("heading", name="in 3 places, in 3 assets")).to_be_visible()
    assert a11y_problems(page) == []
    page.get_by_role("link", name="Policies").click()
    page.get_by_role("button", name="Filters").click()
    page.get_by_role("combobox", name="Team").select_option("analytics")
    page.get_by_role("button", name="Filter", exact=True).click()
    violations = page.get_by_role("region", name="Violations")
    expect(violations.get_by_role("row")).to_have_count(6)
    expect(violations).not_to_contain_text("ownership")
    assert a11y_problems(page) == []


def test_violations_are_downloaded_under_the_same_filter(filled):
    lines = text_of(filled, "/policies.csv?team=none").splitlines()
    assert len(lines) == 6 and lines[1].startswith('"violation","ownership","table","wh.db.public.')


@pytest.fixture
def held(server, monkeypatch):
    """Holds up each report until the event is set."""
    released, survey = threading.Event(), scoring.survey
    monkeypatch.setattr(scoring, "survey", lambda *given: released.wait(60) and survey(*given))
    monkeypatch.setattr(scoring, "_PATIENCE", 0.01)
    monkeypatch.setattr(scoring, "_FEWEST_IN_BACKGROUND", 0)
    with Catalog.open(server.folder) as catalog:
        load(catalog, table("orders"))
        catalog.add_policy("ownership", mode="audit")
    yield released
    released.set()


def test_policies_answer_before_the_report_and_show_it_when_it_is_ready(server, held, visit):
    page = visit(server, "/policies")
    expect(page.get_by_role("status")).to_contain_text("being scored")
    expect(page.get_by_text("No violations")).to_have_count(0)
    held.set()
    expect(page.get_by_role("region", name="Violations")).to_contain_text("orders")
    held.clear()
    text = text_of(server, f"/policies?after={2**50}")
    assert "being scored" in text and "it has no owner" in text


def test_report_that_fails_says_so(server, held, monkeypatch):
    monkeypatch.setattr(scoring, "_PATIENCE", 30)
    monkeypatch.setattr(scoring, "survey", Mock(side_effect=UnavailableError("The disk is away.")))
    assert "No scores: The scoring failed." in text_of(server, "/policies")


def test_policy_in_sparql_is_scored_in_the_background_and_again_after_a_change(server, tmp_path):
    def violations():
        for _ in range(60):
            if 'id="scoring"' not in (text := text_of(server, f"/policies?after={start}")):
                break
        return text.count("a query objects")

    shapes = """:s a sh:NodeShape ; sh:targetClass om:Table ;
        sh:sparql [ sh:message "a query objects" ; sh:select "SELECT $this {}" ] ."""
    with Catalog.open(server.folder) as catalog:
        catalog.add_policy(policy_file(tmp_path, shapes), mode="audit")
        for count, name in enumerate(("orders", "items"), 1):
            load(catalog, table(name))
            start = now()
            assert violations() == count
