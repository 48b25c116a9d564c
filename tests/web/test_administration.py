import html
import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from kg import Catalog, DeniedError
from tests.builders import entity, load
from tests.governance.stewardship.conftest import Company
from tests.ledgers import ledger_bytes
from tests.servers import Server
from tests.web.cookie_client import CookieClient, notice
from tests.web.test_governance import DARK_AND_NARROW, MARKUP, NO_DRAFTS

TABS = ("tokens", "policies", "rules", "webhooks", "sources")


@pytest.fixture
def c(shared_server):
    with ExitStack() as stack:
        company = Company(shared_server, stack)
        yield company
        for policy in company.admin.policies():
            company.admin.remove_policy(policy.name)


@pytest.fixture
def page(c, visit_as):
    token = c.admin.create_token("root", "admin").token
    opened = visit_as(c.server, token, "/", expected=[400])
    opened.get_by_role("link", name="Admin", exact=True).click()
    return opened


def press(page, name):
    with page.expect_navigation(wait_until="load"):
        page.get_by_role("button", name=name, exact=True).click()


def open_tab(page, name):
    page.get_by_role("navigation", name="Admin").get_by_role("link", name=name).click()


def question(response):
    return html.unescape(re.search('(?s)<h2 id="question">(.*?)</ul>', response.text)[1])


def test_token_is_shown_once_and_revoked_after_a_question(c, page, a11y_problems):
    name = f"job{c.n}"
    page.get_by_label("Name").fill(name)
    page.get_by_label("Role").select_option("editor")
    page.get_by_label("Expires").select_option("30d")
    page.get_by_label("for a tool").check()
    press(page, "Create token")
    secret = page.locator("#secret code").inner_text()
    assert a11y_problems(page) == []
    page.reload()
    assert secret not in page.content() + page.url
    page.go_back()
    page.go_forward()
    assert secret not in page.content()
    [made] = (each for each in c.admin.tokens() if each.name == name)
    assert (made.role, made.bot, round((made.expires_at - made.created_at) / 864e5)) == (
        "editor",
        True,
        30,
    )
    with Catalog.connect(c.server.url, secret) as job:
        press(page, f"Revoke the token {made.id} of {name}")
        expect(page.locator(".question")).to_be_focused()
        assert a11y_problems(page) == []
        assert job.get(c.orders)
        press(page, "Revoke the token")
        with pytest.raises(DeniedError, match="revoked"):
            job.get(c.orders)


def test_policies_are_added_changed_and_removed(c, page, a11y_problems, tmp_path):
    open_tab(page, "Policies")
    page.get_by_label("ownership").check()
    press(page, "Add policy")
    expect(page.get_by_role("status")).to_contain_text("violate it today: 0 of")
    (tmp_path / "no-drafts.ttl").write_text(NO_DRAFTS)
    page.get_by_label("from a file").set_input_files(tmp_path / "no-drafts.ttl")
    expect(page.get_by_label("Name", exact=True)).to_have_value("no-drafts")
    press(page, "Save policy")
    page.get_by_role("link", name="Change no-drafts").click()
    page.get_by_role("form", name="Write or change").get_by_label("enforce").check()
    press(page, "Save policy")
    expect(page.locator(".question")).to_contain_text("the same shapes. A write that adds")
    press(page, "Replace the policy")
    press(page, "Remove ownership")
    assert a11y_problems(page) == []
    press(page, "Remove the policy")
    [kept] = c.admin.policies()
    assert (kept.name, kept.mode, [*kept.files.values()]) == ("no-drafts", "enforce", [NO_DRAFTS])


def test_rules_and_limits_are_set_changed_and_removed(c, page, a11y_problems):
    team = f"team:{c.payments}"
    open_tab(page, "Rules")
    page.get_by_label("Domain or glossary").select_option(f"domain:{c.finance}")
    press(page, "Require approval")
    expect(page.get_by_role("status")).to_contain_text(f"requires approval by {team}")
    page.get_by_label("Who", exact=True).fill(team)
    page.get_by_role("checkbox", name=c.finance, exact=True).check()
    press(page, "Set limit")
    page.get_by_role("link", name=f"Change the limit of {team}").click()
    page.get_by_role("checkbox", name=c.service, exact=True).check()
    page.get_by_label("Subjects").fill("a-*\n\nb-*")
    press(page, "Set limit")
    expect(page.locator(".question")).to_contain_text(f"Until now: domain {c.finance}.")
    assert a11y_problems(page) == []
    press(page, "Replace the limit")
    [limit] = (each for each in c.admin.limits() if each.holder == team)
    assert str(limit) == f"domain {c.finance}, service {c.service}, subject a-*, subject b-*"
    press(page, f"Lift the limit of {team}")
    press(page, "Lift the limit")
    press(page, f"Remove the rule of the domain {c.finance}")
    press(page, "Remove the rule")
    assert limit not in c.admin.limits()
    assert c.finance not in [each.name for each in c.admin.approvals()]


def test_webhook_and_source_are_managed(c, page, a11y_problems):
    source = f"mistake{c.n}"
    load(c.admin, entity("table", f"{c.schema}.stray"), source=source)
    open_tab(page, "Sources")
    press(page, f"Remove {source}")
    expect(page.locator(".question")).to_contain_text(f"This removes 1 asset: {c.schema}.stray")
    assert a11y_problems(page) == []
    assert not c.admin.get(f"{c.schema}.stray")["deleted"]
    press(page, "Remove the source")
    assert source not in [each.name for each in c.admin.sources()]

    open_tab(page, "Webhooks")
    page.get_by_label("Name").fill("alerts")
    page.get_by_label("URL").fill(f"{c.server.url}/hush")
    page.get_by_text("Only some changes").click()
    page.get_by_label("erased").check()
    press(page, "Add webhook")
    expect(page.get_by_role("alert")).to_contain_text("enter 127.0.0.1 under Private networks")
    assert a11y_problems(page) == []
    page.get_by_label("Private networks").fill("127.0.0.1")
    press(page, "Add webhook")
    expect(page.locator("#secret code")).to_contain_text("whsec_")
    assert "hush" not in page.content()
    assert [each.kinds for each in c.admin.webhooks()] == [("erased",)]
    press(page, "Remove alerts")
    assert "whsec_" not in page.content()
    press(page, "Remove the webhook")
    assert c.admin.webhooks() == []


def test_each_tab_fits_a_phone_and_keeps_names_as_text(c, visit_as, a11y_problems):
    c.admin.ingest(entity("table", "a.b.c.d", nonsense=1), source=MARKUP)
    c.admin.create_token(MARKUP, "reader")
    c.admin.set_limit(MARKUP, subjects=[MARKUP])
    c.admin.require_approval(f"domain:{c.finance}")
    c.admin.add_policy("naming", mode="audit")
    page = visit_as(c.server, c.admin.create_token("root", "admin").token, "/", **DARK_AND_NARROW)
    for tab in TABS:
        page.goto(f"/admin/{tab}")
        assert (a11y_problems(page), page.locator("main img").count()) == ([], 0)
    expect(page.get_by_role("row").filter(has_text=MARKUP)).to_contain_text("nonsense")


def test_first_token_is_an_admins_signs_in_and_is_kept_nowhere(tmp_path):
    with Server(tmp_path / "data", "--log-level", "debug") as server, CookieClient(server) as http:
        form = {"csrf": http.csrf("/admin/tokens"), "name": "ann", "role": "reader"}
        assert "locked out" in notice(http.post("/admin/tokens/create", data=form))
        form["role"] = "admin"
        assert "needs a token" in question(http.post("/admin/tokens/create", data=form))
        assert server.http.get("/api/kg/tokens").json() == []
        made = http.post("/admin/tokens/create", data=form | {"confirmed": "true"})
        secret = re.search("<code>(.*?)</code>", made.text)[1]
        assert (made.headers["cache-control"], http.account) == ("no-store", ("ann", "admin"))
        [token] = server.client(secret).ok("GET", "/api/kg/tokens")
        form = {"csrf": http.csrf("/admin/tokens"), "target": token["id"]}
        asked = question(http.post("/admin/tokens/revoke", data=form))
        assert "your own name" in asked and "the last token with the role admin" in asked
        later = str(made.headers) + http.get("/admin/tokens").text + http.get("/audit").text
        assert secret not in later and secret.encode() not in ledger_bytes(server.folder)
    assert secret not in server.log_text


@pytest.mark.parametrize(
    ("path", "form", "told"),
    [
        ("tokens/create", {"name": " ", "role": "reader"}, "A token needs a name"),
        ("tokens/create", {"name": "kept", "role": "boss"}, "Unknown role"),
        ("tokens/create", {"name": "kept", "role": "reader", "expires": "x"}, "not a duration"),
        ("tokens/revoke", {"target": "none"}, "revoked already"),
        ("policies/save", {"name": "a kept", "mode": "warn"}, "Use letters, digits"),
        ("policies/save", {"name": "p", "mode": "warn", "shapes": "kept ."}, "broken Turtle"),
        ("policies/save", {"ready": "../core", "mode": "warn"}, "Unknown policy"),
        ("policies/remove", {"target": "none", "confirmed": "1"}, "none"),
        ("rules/require", {"subject": "kept"}, "Name who approves."),
        ("rules/release", {"target": "none"}, "no longer requires"),
        ("rules/limit", {"holder": "kept"}, "Give a domain, a service or a subject"),
        ("rules/limit", {"holder": "team:kept", "subjects": "a"}, "kept"),
        ("rules/lift", {"target": "none", "confirmed": "1"}, "has no limit"),
        ("webhooks/add", {"name": "kept", "url": "ftp://127.0.0.1"}, "http or https URL"),
        ("sources/remove", {"target": "none"}, "No source named"),
    ],
)
def test_mistake_is_explained_and_the_form_keeps_its_values(shared_server, path, form, told):
    admin = shared_server.client(shared_server.token("root", "admin"))
    response = admin.post(f"/admin/{path}", data=form)
    assert response.is_client_error and told in notice(response)
    assert not re.search(r"catagraph |--[a-z]", notice(response))
    assert ("kept" in str(form)) <= bool(re.search('kept"|kept .</textarea', response.text))


def test_preview_of_a_source_stores_nothing_and_tells_of_an_approval(c):
    source, root = f"guarded{c.n}", c.http("root", "admin")
    load(c.admin, entity("table", f"{c.schema}.extra"), source=source)
    c.admin.require_approval(f"domain:{c.finance}")
    before = c.audited()
    asked = question(root.post("/admin/sources/remove", data={"target": source}))
    assert f"approval for the domain {c.finance}" in asked and c.audited() == before
    sent = root.post("/admin/sources/remove", data={"target": source, "confirmed": "true"})
    number = c.admin.proposals()[0].number
    assert sent.headers["location"] == f"/proposals/{number}"
    c.catalog(c.olga).approve_proposal(number)
    assert source not in [each.name for each in c.admin.sources()]


def test_approvers_of_a_subject_are_replaced_only_after_a_question(c):
    root, form = c.http("root", "admin"), {"subject": f"s{c.n}", "owners": c.payments}
    assert f"by team:{c.payments}" in notice(root.post("/admin/rules/require", data=form))
    asked = question(root.post("/admin/rules/require", data=form | {"owners": c.eve}))
    assert f"Until now: team:{c.payments}." in asked and f"From now on: {c.eve}." in asked


def test_long_list_leads_to_its_rest_in_the_pages(c):
    def wide(text):
        return entity(
            "table", c.orders, columns=[{"name": f"c{n}", "description": text} for n in range(205)]
        )

    def followed(path, label):
        address = re.search(f'href="([^"]*)">{label}<', http.get(path).text)[1]
        return http.get(html.unescape(address)).text

    http = c.http(c.eve, "reader")
    load(c.admin, wide("One."))
    load(c.admin, wide("Two."))
    assert '"part">c204<' not in http.get(f"/entity/{c.orders}/history").text
    assert '"part">c204<' in followed(f"/entity/{c.orders}/history", "Show all of this version")
    unused = f"/unused?within={c.service}&rows=1"
    assert ">leads<" not in http.get(unused).text and ">leads<" in followed(unused, "Show more")
    load(c.admin, entity("testDefinition", "rows"))
    load(c.admin, *(entity("testCase", f"{c.leads}.t{n}", testDefinition="rows") for n in range(3)))
    assert ">t2<" in followed(f"/entity/{c.leads}/tests?rows=1", "Show more")
