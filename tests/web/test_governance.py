import html
import json
import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from kg import Catalog, ProposedError
from tests.builders import entity, load
from tests.governance.stewardship.conftest import Company

MARKUP = "<img src=x onerror=alert(1)>"
DARK_AND_NARROW = {"color_scheme": "dark", "viewport": {"width": 390, "height": 800}}
NO_DRAFTS = """
@prefix sh: <http://www.w3.org/ns/shacl#> .
[] a sh:PropertyShape ; sh:targetClass <https://open-metadata.org/ontology/Table> ;
    sh:path <http://purl.org/dc/terms/description> ; sh:not [ sh:pattern "DRAFT" ] ;
    sh:message "finish the <b>description</b>" .
"""


@pytest.fixture
def c(shared_server):
    with ExitStack() as stack:
        company = Company(shared_server, stack)
        company.admin.require_approval(f"domain:{company.finance}")
        yield company
        for policy in company.admin.policies():
            company.admin.remove_policy(policy.name)


@pytest.fixture
def browse(c, visit_as):
    def opened(name, role, path, **options):
        return visit_as(c.server, c.admin.create_token(name, role).token, path, **options)

    return opened


def propose(c, description):
    with pytest.raises(ProposedError) as raised:
        c.catalog(c.eve).edit(c.orders, description=description)
    return raised.value.number


def add_policy(c, tmp_path, mode):
    (tmp_path / "no-drafts.ttl").write_text(NO_DRAFTS)
    c.admin.add_policy(tmp_path / "no-drafts.ttl", mode=mode)


def seen(http, number):
    return re.search('name="seen" value="(.*?)"', http.get(f"/proposals/{number}").text)[1]


def register(http, subject, *fields):
    listed = [{"name": each, "type": "int", "default": 0, "doc": MARKUP} for each in fields]
    schema = json.dumps({"type": "record", "name": "R", "fields": listed})
    return http.post(f"/registry/subjects/{subject}/versions", json={"schema": schema})


def test_empty_page_says_how_to_fill_it(server):
    assert all('href="/upload"' in server.http.get(each).text for each in ("/", "/admin/sources"))
    assert ">Add a policy<" in server.http.get("/policies").text
    assert 'href="/admin/rules"' in server.http.get("/proposals").text
    assert 'href="/admin/rules"' in server.http.get("/rules").text
    assert f"schema.registry.url={server.url}/registry" in server.http.get("/subjects").text


def test_owner_reads_the_difference_and_approves(c, browse, a11y_problems):
    number = propose(c, MARKUP)
    page = browse(c.olga, "editor", "/proposals")
    assert a11y_problems(page) == []
    page.get_by_role("link", name=f"#{number} orders").click()
    expect(page.locator("del")).to_have_text("Old.")
    expect(page.locator("ins")).to_have_text(MARKUP)
    expect(page.get_by_role("region", name="Impact").get_by_role("link")).to_have_text(
        ["leads", c.eve]
    )
    assert a11y_problems(page) == []
    page.get_by_label("Comment").fill(f"Fine.\n{MARKUP}")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The change is stored.")).to_be_visible()
    expect(page.locator("blockquote")).to_contain_text(MARKUP)
    assert page.locator("main :is(img, button)").count() == 0
    assert c.admin.get(c.orders)["description"] == MARKUP
    assert c.admin.proposal(number).decisions[0].comment == f"Fine.\n{MARKUP}"


def test_refused_approval_keeps_the_comment(c, browse, a11y_problems, tmp_path):
    number = propose(c, "DRAFT")
    add_policy(c, tmp_path, "enforce")
    page = browse(c.olga, "editor", f"/proposals/{number}", expected=[400], **DARK_AND_NARROW)
    page.get_by_label("Comment").fill("\nWhy not?")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("finish the <b>description</b>")
    expect(page.get_by_label("Comment")).to_have_value("\nWhy not?")
    assert a11y_problems(page) == []
    page.get_by_role("button", name="Reject").click()
    expect(page.locator(".titled .chip")).to_have_text("rejected")
    assert c.admin.get(c.orders)["description"] == "Old."


def test_decisions_are_offered_only_to_those_who_may(c):
    number = propose(c, "New.")

    def offered(http):
        return re.findall('name="verb" value="(.*?)"', http.get(f"/proposals/{number}").text)

    assert offered(c.http(c.olga)) == ["approve", "reject"]
    assert offered(c.http(c.eve)) == offered(c.http("root", "admin")) == ["withdraw"]
    assert offered(c.http(c.olga, "reader")) == offered(c.http("other")) == []
    assert (
        c.http(c.eve)
        .post(f"/proposals/{number}", data={"verb": "withdraw", "seen": ""})
        .is_redirect
    )
    assert c.admin.proposal(number).state == "withdrawn"
    assert offered(c.http(c.olga)) == []


def test_decision_that_is_not_offered_is_denied_and_audited(c):
    number, other = propose(c, "New."), c.http(f"other{c.n}")
    form = {"verb": "approve", "seen": seen(c.http(c.olga), number), "comment": "Mine!"}
    response = other.post(f"/proposals/{number}", data=form)
    assert response.status_code == 403
    assert "Only an owner decides" in response.text and "Mine!" in response.text
    log = c.http("root", "admin").get("/audit", params={"actor": f"other{c.n}"}).text
    assert f'href="/proposals/{number}"' in log and "403 for POST" in log
    assert c.admin.proposal(number).state == "open"


def test_approval_is_of_what_was_shown(c):
    number, olga = propose(c, "New."), c.http(c.olga)
    form = {"verb": "approve", "seen": seen(olga, number)}
    c.admin.edit(c.orders, description="Meanwhile.")
    statuses = [olga.post(f"/proposals/{number}", data=form).status_code for _ in range(2)]
    assert (statuses, c.admin.proposal(number).state) == ([400, 409], "open")
    assert olga.post(f"/proposals/{number}", data=form | {"seen": seen(olga, number)}).is_redirect
    assert c.admin.get(c.orders)["description"] == "New."


def test_approval_reports_warnings(c, tmp_path):
    number, olga = propose(c, "DRAFT"), c.http(c.olga)
    add_policy(c, tmp_path, "warn")
    form = {"verb": "approve", "seen": seen(olga, number)}
    response = olga.post(f"/proposals/{number}", data=form, follow_redirects=True)
    c.admin.edit(c.orders, description="Done.")
    assert "stored, with warnings" in response.text


def test_scores_lead_to_violations_and_say_when_those_are_cut(c, browse, a11y_problems, tmp_path):
    names = [f"{c.schema}.{MARKUP}{n}" for n in range(23)]
    load(c.admin, *(entity("table", name, description="DRAFT") for name in names))
    add_policy(c, tmp_path, "audit")
    page = browse("rita", "reader", "/policies", **DARK_AND_NARROW)
    for name in (c.payments, c.finance):
        row = page.get_by_role("row").filter(has=page.get_by_role("link", name=name, exact=True))
        expect(row.locator("td")).to_have_text(["4%", "23", "24"])
    expect(page.get_by_text("and 3 more are not")).to_be_visible()
    assert page.get_by_role("link", name="Audit").count() == 0
    assert a11y_problems(page) == []
    page.get_by_role("link", name="no-drafts").first.click()
    links = page.get_by_role("region", name="Violations").get_by_role("link")
    expect(links).to_have_count(23)
    assert sorted(links.all_inner_texts()) == sorted(f"{MARKUP}{n}" for n in range(23))
    assert links.first.get_attribute("href") in {f"/entity/{c.admin.get(n)['id']}" for n in names}


def test_scores_of_a_large_catalog_are_kept_and_say_so(server):
    def page(address="/policies"):
        for _ in range(60):
            if 'id="scoring"' not in (text := server.http.get(html.unescape(address)).text):
                break
        return text

    with Catalog.open(server.folder) as catalog:
        load(catalog, *(entity("dashboard", f"bi.d{n}") for n in range(1002)))
        catalog.add_policy("ownership", mode="audit")
        assert "982 more" in page() and "has changed" not in page()
        catalog.delete("bi.d1001")
        assert "982 more" in page() and "has changed" in page()
        again = page(re.search('href="(.*?)">Score again', page())[1])
        assert "981 more" in again and again == page()
        catalog.add_policy("naming", mode="audit")
        assert ">naming<" in page() and ">d0<" in page()
        catalog.delete("bi.d0", hard=True)
        assert ">d0<" not in page()


def test_rules_name_who_approves_and_who_is_limited(c, browse, a11y_problems):
    c.admin.set_limit(f"team:{c.payments}", services=[c.service], subjects=[MARKUP])
    text = c.http("rita", "reader").get("/rules").text
    assert text.count(f'href="/entity/{c.admin.get(c.payments)["id"]}"') == 2
    assert f">{c.finance}</span></a>" in text and f">{c.service}</span></a>" in text
    assert html.escape(MARKUP) in text
    assert a11y_problems(browse("rita", "reader", "/rules")) == []


def test_admin_filters_pages_and_exports_the_audit_log(c, browse, a11y_problems):
    tables = (entity("table", f"{c.other_schema}.{MARKUP}{n}") for n in range(120))
    load(c.catalog(f"=loader{c.n}"), *tables)
    page = browse("root", "admin", "/audit?since=soon", expected=[400])
    expect(page.get_by_role("alert")).to_contain_text("is not a time")
    page.get_by_label("Since").fill("1d")
    page.get_by_label("Who").fill(f"=loader{c.n}")
    page.get_by_label("Action").first.select_option("entity.created")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("tbody tr")).to_have_count(100)
    page.get_by_role("link", name="Older").click()
    expect(page.locator("tbody tr")).to_have_count(20)
    expect(page.locator("tbody tr").first).to_contain_text(MARKUP)
    assert a11y_problems(page) == []
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert download.value.path().read_text().count(f'"\'=loader{c.n}"') == 120
    for address in ("/audit", "/audit?format=csv"):
        assert c.http(c.olga).get(address).status_code == 403


def test_any_two_versions_of_a_subject_are_compared(c, browse, a11y_problems):
    load(c.admin, entity("topic", f"kafka.paid{c.n}"))
    for fields in ("a", "ab", "ac"):
        assert register(c.server.owner(), f"paid{c.n}-value", *fields).is_success
    page = browse("rita", "reader", f"/subjects?name=PAID{c.n}")
    assert a11y_problems(page) == []
    page.get_by_role("link", name=f"paid{c.n}-value").click()
    expect(page.locator(".gone")).to_have_text(['"name": "b",'])
    expect(page.locator(".come")).to_have_text(['"name": "c",'])
    expect(page.locator(".traits dd")).to_have_text(
        ["Backward", "Read and write", re.compile(f"^paid{c.n} .*kafka$")]
    )
    assert a11y_problems(page) == []
    page.locator("select[name=from]").select_option("1")
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_role("heading", name="From version 1 to 3")).to_be_visible()
    expect(page.locator(".gone")).to_have_count(0)
    expect(page.locator(".lines")).to_contain_text(MARKUP)


def test_each_listed_subject_opens(c):
    http = c.server.owner()
    for name in ("%2E%2E", "a%2Fb%3F%23%25", "%3Cb%3E", *(f"many{n:02}" for n in range(51))):
        assert register(http, name, "a").is_success
    assert http.delete("/registry/subjects/many00").is_success

    def listed(**wanted):
        return re.findall(
            'href="(/subjects/.*?)">(.*?)<', http.get("/subjects", params=wanted).text
        )

    assert listed(name="many")[0][1] == "many01"
    assert listed(name="many", deleted=True, offset=50) == [("/subjects/many50", "many50")]
    for part in ("..", "a/b?#%", "<b>", "many00"):
        [(address, name)] = listed(name=part, deleted=True)
        assert name == html.escape(part) and f"<h1>{name}</h1>" in http.get(address).text.replace(
            "<wbr>", ""
        )
    for address in (
        "/subjects/none",
        "/subjects/many01?from=7",
        "/proposals/999",
        "/policies?policy=none",
    ):
        assert http.get(address).status_code == 404


def test_proposed_schema_is_shown_by_its_lines(c):
    subject = f"guarded{c.n}"
    assert register(c.server.owner(), subject, "a").is_success
    c.admin.require_approval(f"subject:{subject}", owners=[c.payments])
    assert register(c.http(c.eve), subject, "b").status_code == 403
    text = c.http(c.olga).get(f"/proposals/{c.admin.proposals()[0].number}").text
    assert re.findall('line (gone|come)".*?#34;<(?:del|ins)>(.)<', text) == [
        ("gone", "a"),
        ("come", "b"),
    ]
    assert f'href="/subjects/{subject}"' in text


def test_wrong_choice_gets_the_valid_ones(c):
    assert "Use one of: csv, jsonl." in c.server.owner().get("/audit?format=xls").text


def test_audit_links_a_subject_only_while_it_has_a_page(c):
    http, subject = c.server.owner(), f"brief{c.n}"
    register(http, subject, "a")
    for query, is_linked in (("", True), ("?permanent=true", False)):
        assert http.delete(f"/registry/subjects/{subject}{query}").is_success
        assert (f'href="/subjects/{subject}"' in http.get("/audit").text) == is_linked


def test_proposal_is_listed_by_its_field_and_its_notice_goes_with_the_decision(c):
    number, http = propose(c, "Shorter."), c.http("root", "admin")
    pages = [f"{p}?proposed={number}" for p in (f"/entity/{c.orders}", "/search", "/new/team")]
    row = http.get("/proposals").text.partition(f"#{number} ")[2].partition("</tr>")[0]
    assert ">Description</td>" in row
    assert all("so it is now" in http.get(each).text for each in pages)
    c.catalog(c.olga).reject_proposal(number, comment="Keep it.")
    assert not any("so it is now" in http.get(each).text for each in pages)
    log = http.get("/audit", params={"entity": c.orders, "action": "rejected"}).text
    assert all(each in log for each in ("orders: Description", "Keep it.", "<ins>Shorter"))


def test_refusal_says_its_cause_once_and_names_the_tables(c):
    schema = f"{c.service}.db.owned"
    tables = [entity("table", f"{schema}.t{n}") for n in range(6)]
    load(c.admin, entity("databaseSchema", schema, owners=[c.eve]), *tables)
    c.admin.add_policy("ownership")
    form = {"field": "owners", "remove": c.eve}
    text = c.http(c.eve).post(f"/entity/{schema}", data=form).text
    assert text.count("it has no owner") == 1
    assert f"This applies to {', '.join(f'{schema}.t{n}' for n in range(6))}." in text


def test_violations_are_one_notice_that_names_the_columns(c):
    name, columns = f"{c.schema}.wide", [{"name": f"c{n}"} for n in range(15)]
    load(c.admin, entity("table", name, tags=["Tier.Tier1"], columns=columns))
    c.admin.add_policy("tier1-documentation", mode="audit")
    text = c.http(c.eve).get(f"/entity/{name}").text
    assert text.count("notice bad") == text.count("each column of a tier-1 asset") == 1
    assert "16 policy violations" in text and "/columns/0" not in text
    assert '?column=c0#column">c0</a>' in text and "and 3 more" in text


def test_subject_shows_its_consumers_and_impact_and_its_letters(c):
    topic, http = f"kafka.sent{c.n}", c.server.owner()
    edge = {"entityType": "lineage", "fromEntity": topic, "toEntity": c.orders}
    load(c.admin, entity("topic", topic), edge)
    schema = json.dumps({"type": "record", "name": "R", "doc": "ä😀 \\u00e4 \u202e", "fields": []})
    for subject in (f"sent{c.n}-value", f"lone{c.n}"):
        http.ok("POST", f"/registry/subjects/{subject}/versions", {"schema": schema})
    text = http.get(f"/subjects/sent{c.n}-value").text.replace("<wbr>", "")
    consumers = re.search("Consumers</dt>(.*?)</dd>", text)[1]
    assert ">orders<" in consumers and "leads" not in consumers
    assert "Impact: 2 dependants" in text and f"<span>{c.eve}</span>" in text
    assert r"ä😀 \\u00e4 \u202e" in text
    assert "not known who reads" in http.get(f"/subjects/lone{c.n}").text
