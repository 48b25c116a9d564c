"""Creating entities, changing their details, and changing many at once."""

import html
import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from kg import Catalog
from tests.builders import ROOT, SCHEMA, entity, full, load, names, table, upstream
from tests.web.cookie_client import CookieClient

_HIDDEN = re.compile(r'type="hidden" name="([^"]*)" value="([^"]*)"')
_TEXT = re.compile(r'<input (?:id="[^>]*?) name="([^"]*)" value="([^"]*)"')


class Steward:
    """Fills in the pages' forms over HTTP."""

    def __init__(self, server, catalog, name, role="editor"):
        self.http = CookieClient(server)
        self.http.sign_in(catalog.create_token(name, role).token)
        self.close = self.http.close

    def open(self, path):
        """The hidden fields and the one-line fields of a form."""
        text = self.http.get(path).text
        found = _HIDDEN.findall(text) + _TEXT.findall(text)
        return {html.unescape(name): html.unescape(value) for name, value in found}

    def send(self, path, fields, opened=None):
        """The text of the page that answers. Fields that are left out count as not changed."""
        opened = opened or self.open(path if "/new/" in path or "/edit" in path else "/new/tag")
        kept = {k: v for k, v in opened.items() if k == "csrf" or k.removeprefix("was:") in fields}
        answer = self.http.post(path, data=kept | fields, follow_redirects=True)
        return html.unescape(answer.text)


@pytest.fixture(scope="module")
def catalog(shared_server):
    with Catalog.open(shared_server.folder) as opened:
        opened.add_model(ROOT / "examples" / "reporting" / "reporting")
        load(opened, entity("team", "payments"), entity("glossary", "Words"), table("new_one"))
        yield opened


@pytest.fixture(scope="module")
def ada(shared_server, catalog):
    with closing(Steward(shared_server, catalog, "ada")) as steward:
        yield steward


@pytest.fixture(scope="module")
def token(catalog):
    return catalog.create_token("bea", "editor").token


@pytest.mark.parametrize(
    ("kind", "fields", "name", "stored"),
    [
        ("glossary", {"mutuallyExclusive": "true"}, "Made", {"mutuallyExclusive": True}),
        (
            "glossaryTerm",
            {"parent": "words", "synonyms": "Sale\r\n\r\n Order, paid "},
            "Words.Made",
            {"synonyms": ["Sale", "Order, paid"]},
        ),
        ("classification", {"propagates": "false"}, "Made", {"propagates": False}),
        (
            "tag",
            {"parent": "tag:Tier.Tier1", "name": "v1.0"},
            'Tier.Tier1."v1.0"',
            {"name": "v1.0"},
        ),
        ("domain", {"domainType": "Aggregate"}, "Made", {"domainType": "Aggregate"}),
        ("dataProduct", {"description": "a\r\nb"}, "Made", {"description": "a\nb"}),
        ("team", {"email": "t@example.com"}, "Made", {"email": "t@example.com"}),
        ("user", {"email": "u@example.com"}, "Made", {"email": "u@example.com"}),
    ],
)
def test_each_type_is_created_once(ada, catalog, kind, fields, name, stored):
    assert "Change details" in ada.send(f"/new/{kind}", {"name": "Made"} | fields)
    assert stored.items() <= catalog.get(f"{kind}:{name}").items()
    again = {"name": fields.get("name", "Made").upper()}
    assert "exists. Edit it" in ada.send(f"/new/{kind}", fields | again)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"parent": ""}, "Choose the glossary that it goes in"),
        ({"parent": "Wrods"}, 'Did you mean "Words"'),
        ({"parent": "team:payments"}, "cannot hold it"),
        ({"name": " "}, "must not be empty"),
        ({"owners": "paymnts"}, 'Did you mean "payments"'),
        ({"iri": "no iri"}, "aria-invalid"),
    ],
)
def test_a_refused_form_keeps_what_was_typed_and_stores_nothing(ada, catalog, fields, cause):
    typed = {"name": "Refused", "parent": "Words", "description": "<b>Kept</b>"} | fields
    page = ada.send("/new/glossaryTerm", typed)
    assert cause in page and "<b>Kept</b></textarea>" in page
    assert catalog.search("name:Refused").total == 0


def test_what_a_person_made_outlives_their_own_snapshot_and_can_be_deleted_and_restored(
    ada, catalog
):
    ada.send("/new/glossaryTerm", {"name": "Lasting", "parent": "Words", "synonyms": "Mine"})
    load(catalog, entity("glossaryTerm", "Words.Lasting", synonyms=["Theirs"]), source="ada")
    load(catalog, table("hers"), source="ada", sync=True)
    made = catalog.get("Words.Lasting")
    assert made["synonyms"] == ["Mine"]
    actions = f"/entity/{made['id']}/actions"
    assert "Restore it" in ada.send(actions, {"verb": "delete"})
    ada.send(actions, {"verb": "restore"})
    ada.send(actions, {"verb": "rename", "value": "Lasted"})
    assert catalog.get(made["id"])["name"] == "Lasted"


def test_deprecation_and_own_properties_are_set_cleared_and_handed_back(ada, catalog):
    record = table("old_one", extension={"rows": 5, "note": "x", "nested": {"a": 1}})
    load(catalog, record)
    path = "/entity/old_one/edit"
    assert "CC-" in ada.send(path, {"extension/costCentre": "42"})
    assert "both a name and a value" in ada.send(path, {"new:name": "sla"})
    typed = {"deprecated": "true", "deprecationNote": "Stale.", "replacedBy": "new_one"}
    own = {"costCentre": "CC-42", "paidBy": "Payments", "rows": "6", "note": ""}
    added = {"new:name": "sla", "new:value": "007"}
    page = ada.send(path, typed | {f"extension/{k}": v for k, v in own.items()} | added)
    assert "Stale." in page
    load(catalog, record | {"deprecated": False})
    stored = catalog.get("old_one")
    assert (stored["deprecated"], stored["replacedBy"]["name"]) == (True, "new_one")
    assert stored["extension"].pop("paidBy")["name"] == "payments"
    assert stored["extension"] == {
        "costCentre": "CC-42",
        "rows": 6,
        "nested": {"a": 1},
        "sla": "007",
    }

    assert "Stale." not in ada.send(path, {"deprecated": "", "extension/paidBy": ""})
    assert "paidBy" not in catalog.get("old_one")["extension"]
    ada.send("/entity/old_one/actions", {"verb": "reset", "value": "extension"})
    assert catalog.get("old_one")["extension"] == record["extension"]


def test_a_column_is_deprecated_and_has_own_properties(ada, catalog):
    record = table("wide", "id", "a.b", "new")
    load(catalog, record)
    path = html.unescape(re.findall(r'href="([^"]*)" aria-label="Details of', ada.http.get("/entity/wide").text)[1])  # fmt: skip
    page = ada.send(path, {"replacedBy": "neww"})
    assert "The reason is beside the field" in page and 'Did you mean "new"' in page
    typed = {"deprecated": "true", "replacedBy": "new", "new:name": "unit", "new:value": "EUR"}
    ada.send(path, typed)
    load(catalog, record)
    stored = catalog.get('wide."a.b"')
    assert (stored["deprecated"], stored["extension"]) == (True, {"unit": "EUR"})
    assert ada.open(path)["replacedBy"] == f"{full('wide')}.new"
    assert not {"deprecated", "extension"} & {*catalog.get("wide"), *catalog.get("wide.id")}

    ada.send(path, {"extension/unit": "", "replacedBy": f"{full('wide')}.id"})
    assert not catalog.get('wide."a.b"').get("extension")
    assert '<option value="deprecated">' in ada.http.get(path).text
    ada.send("/entity/wide/actions", {"verb": "reset", "column": '"a.b"', "value": "deprecated"})
    assert "deprecated" not in catalog.get('wide."a.b"')


def test_another_refusal_does_not_hide_a_conflict(ada, catalog):
    load(catalog, table("raced", displayName="Old"))
    opened = ada.open(path := "/entity/raced/edit")
    load(catalog, table("raced", displayName="Theirs"))
    refused = ada.send(path, {"displayName": "Mine", "new:name": "sla"}, opened)
    again = ada.send(path, {"displayName": "Mine"}, dict(_HIDDEN.findall(refused)))
    assert "changed it meanwhile, to: Theirs" in again
    ada.send(path, {"displayName": "Mine"}, dict(_HIDDEN.findall(again)))
    assert catalog.get("raced")["displayName"] == "Mine"


def test_a_name_that_is_taken_or_deleted_sends_nobody_to_a_terminal(ada, catalog):
    load(catalog, [entity("dataProduct", name) for name in ("kept", "gone", "other")])
    catalog.delete("dataProduct:gone")
    for name, holder in (("kept", "The data product"), ("gone", "The deleted data product")):
        page = ada.send("/entity/dataProduct:other/actions", {"verb": "rename", "value": name})
        assert f">{holder} {name} has that name. Choose another" in page
        assert "--hard" not in page and ("erase" in page) == (name == "gone")
    page = ada.send("/entity/new_one/edit", {"dataProducts": "gone"})
    assert "is deleted. Restore it, or choose another." in page
    page = ada.send("/new/dataProduct", {"name": "Gone"})
    assert "Restore it</button>" in ada.http.get(re.search(r'href="(\S*)" target', page)[1]).text


def test_a_picker_puts_the_typed_name_first_and_offers_no_twin(ada, catalog):
    load(
        catalog,
        entity("glossaryTerm", "Words.Cost"),
        entity("user", "ada2", email="two@example.com"),
    )

    def offered(q, types):
        found = ada.http.get("/suggest", params={"q": q, "types": types, "creates": "true"})
        return [each["name"] for each in found.json()]

    assert offered("cost", "glossaryTerm") == ["Words.Cost"]
    assert offered("Other.Cost", "glossaryTerm")[-1].startswith("Create")
    assert offered("ada", "team user")[:2] == ["ada", "ada2"]
    assert offered("two@example.com", "team user") == ["ada2"]


@pytest.mark.parametrize("mode", ["warn", "enforce"])
def test_a_policy_says_each_thing_once_for_all_that_were_selected(ada, catalog, mode):
    load(catalog, [table(name, "x", "y") for name in (f"{mode}_a", f"{mode}_b")])
    refs = [catalog.get(f"{mode}_{each}")["id"] for each in "ab"]
    catalog.add_policy("tier1-documentation", mode=mode)
    try:
        page = ada.send("/selection", {"verb": "apply", "tags": "Tier1", "ref": refs})
    finally:
        catalog.remove_policy("tier1-documentation")
    columns = ", ".join(f"{full(f'{mode}_{each}')}.{name}" for each in "ab" for name in "xy")
    assert page.count("each column") == 1
    assert f"needs a description.\nThis applies to {columns}." in page


def test_results_that_a_change_does_not_apply_to_are_named_and_unticked(ada, catalog):
    load(catalog, table("mixed"), entity("team", "mixed_a"), entity("user", "mixed_b"))
    refs = [catalog.get(name)["id"] for name in ("mixed", "mixed_a", "mixed_b")]
    change = {"verb": "apply", "tags": "Tier1"}
    page = ada.send("/selection", change | {"ref": refs})
    assert "does not apply to mixed_a, mixed_b." in page and "tags" not in catalog.get("mixed")
    ticked = re.findall(r'name="ref" value="(\S*)" checked', page)
    ada.send("/selection", change | {"ref": ticked})
    assert names(catalog.get("mixed")["tags"]) == ["Tier.Tier1"]


def test_only_a_field_that_both_have_changed_is_a_conflict(ada, catalog):
    load(catalog, table("shared", displayName="Old", description="Old."))
    opened = ada.open(path := "/entity/shared/edit")
    load(catalog, table("shared", displayName="Theirs", description="Theirs."))
    page = ada.send(path, {"displayName": "Mine", "description": "Old."}, opened)
    assert "changed it meanwhile, to: Theirs\n" in page and 'value="Mine"' in page
    ada.send(path, {"displayName": "Old", "description": "Old.", "retentionPeriod": "P1D"}, opened)
    stored = catalog.get("shared")
    assert [stored[k] for k in ("displayName", "description", "retentionPeriod")] == ["Theirs", "Theirs.", "P1D"]  # fmt: skip


def test_whoever_has_signed_in_can_be_an_owner(shared_server, ada, catalog):
    load(catalog, table("owned"))
    with closing(Steward(shared_server, catalog, "zoe@example.com", "reader")) as zoe:
        asked = {"q": "zoe", "types": "team user", "creates": "true"}
        assert zoe.http.get("/suggest", params=asked).json() == []
    assert ada.http.get("/suggest", params=asked).json()[0]["value"] == "user:zoe@example.com"
    assert "No team or user" in ada.send("/entity/owned", {"field": "owners", "value": "never"})
    ada.send("/entity/owned", {"field": "owners", "value": "user:zoe@example.com"})
    catalog.edit(["owned", "new_one"], owners="Ada")
    assert names(catalog.get("owned")["owners"]) == ["zoe@example.com", "ada"]


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("new_one", "cannot be its own upstream"),
        (SCHEMA, f"The database schema {SCHEMA} holds the table"),
        ("wh.db", "holds the table"),
        ("nwe_one", f'No asset named "nwe_one". Did you mean "{full("new_one")}"?'),
    ],
)
def test_an_asset_and_what_holds_it_are_not_its_upstream(ada, catalog, typed, cause):
    assert cause in ada.send("/entity/new_one", {"field": "upstream", "value": typed})
    assert upstream(catalog, "new_one") == []


def test_many_changes_and_a_new_term_are_one_proposal_each(ada, catalog):
    load(
        catalog,
        entity("domain", "held", owners=["payments"]),
        entity("glossary", "Held", owners=["payments"]),
    )
    load(catalog, [table(f"held{n}", domains=["held"], tags=["Tier.Tier2"]) for n in range(25)])
    for ref in ("domain:held", "glossary:Held"):
        catalog.require_approval(ref)
    refs = re.findall(
        r'name="ref" value="(.*?)"',
        ada.send("/selection", {"search": "*", "filter": "domain:held"}),
    )
    assert len(refs) == 25
    change = {"ref": refs, "back": "/search?q=held", "verb": "apply", "tags": "Tier1"}
    assert "proposal 1" in ada.send("/selection", change | {"owners": "ada"})
    assert "proposal 2" in ada.send("/new/glossaryTerm", {"name": "Wait", "parent": "Held"})
    assert catalog.search("domain:held tag:Tier.Tier1").total == 0
    for number in (1, 2):
        catalog.approve_proposal(number)
    for path in ("/search?q=held&proposed=1", "/new/glossaryTerm?proposed=2"):
        assert "needs approval" not in ada.http.get(path).text
    assert catalog.search("domain:held tag:Tier.Tier1 -tag:Tier.Tier2 owner:ada").total == 25
    assert catalog.get("Held.Wait")["updatedBy"] == "ada"


def test_a_patch_changes_what_was_set_in_a_form(shared_server, ada, catalog):
    ada.send("/new/glossaryTerm", {"name": "Patched", "parent": "Words", "synonyms": "One"})
    patch = [{"op": "add", "path": "/synonyms/-", "value": "Two"}]
    with shared_server.client(catalog.create_token("cy", "editor").token) as http:
        http.ok("PATCH", "/api/v1/glossaryTerms/name/Words.Patched", patch)
    assert catalog.get("Words.Patched")["synonyms"] == ["One", "Two"]


def test_forms_keep_to_limits_and_let_nobody_join_those_who_approve(shared_server, ada, catalog):
    load(catalog, entity("team", "board"), entity("domain", "ruled", owners=["board"]))
    load(catalog, entity("domain", "mine"), table("limited", domains=["mine"]))
    catalog.require_approval("domain:ruled")
    assert "only an admin" in ada.send("/entity/board", {"field": "members", "value": "ada"})
    assert "only an admin" in ada.send("/new/user", {"name": "mole", "teams": "board"})
    with closing(Steward(shared_server, catalog, "lim")) as lim:
        catalog.set_limit("lim", domains=["mine"])
        assert "may not write" in lim.send("/new/glossary", {"name": "Out", "description": "x"})
        change = {"ref": [catalog.get(n)["id"] for n in ("limited", "new_one")], "verb": "apply"}
        assert "may not write" in lim.send("/selection", change | {"owners": "lim"})
        lim.send("/entity/limited", {"field": "owners", "value": "lim"})
    assert names(catalog.get("limited")["owners"]) == ["lim"]


def test_edits_of_a_column_that_has_gone_move_to_its_new_name(ada, catalog):
    load(catalog, table("moved", "a.b", "id"))
    catalog.edit('moved."a.b"', description="Kept.")
    load(catalog, table("moved", "id", "x", "y"))
    column = ada.open("/entity/moved")["column"]
    ada.send("/entity/moved/actions", {"verb": "rename", "column": column, "value": "y"})
    assert catalog.get("moved.y")["description"] == "Kept."


@pytest.mark.parametrize(("group", "count"), [("glossaries", 4), ("services", 2), ("products", 1)])
def test_each_button_of_browse_leads_somewhere(ada, group, count):
    buttons = re.findall(r'class="button" href="(.*?)"', ada.http.get(f"/browse/{group}").text)
    assert [ada.http.get(each).status_code for each in buttons] == [200] * count


def test_a_picker_is_browsed_and_creates_a_term_with_its_glossary(
    shared_server, catalog, token, visit_as, a11y_problems
):
    load(catalog, table("picked", tags=["Tier.Tier2"]))
    page = visit_as(shared_server, token, "/entity/picked")
    page.get_by_label("Edit the tags").click()
    page.get_by_role("option", name="Tier.Tier3").click()
    expect(page.get_by_label("Remove Tier.Tier3")).to_be_visible()
    page.get_by_label("Edit the terms").click()
    page.get_by_label("Name of a term").fill("Money.Churn")
    page.get_by_role("option", name="Create the glossary term").click()
    term = page.get_by_role("dialog", name="New glossary term")
    term.get_by_label("Synonyms").fill("Attrition")
    term.get_by_label("Owners").click()
    page.get_by_role("option", name="payments").click()
    assert a11y_problems(page) == []
    term.get_by_label("Part of").click()
    page.get_by_role("option", name="Create the glossary “Money”").click()
    page.get_by_role("dialog", name="New glossary", exact=True).get_by_role("button", name="Create").click()  # fmt: skip
    expect(term.get_by_label("Part of")).to_have_value("glossary:Money")
    term.get_by_role("button", name="Create").click()
    expect(page.get_by_label("Remove Money.Churn")).to_be_visible()
    assert names(catalog.get("picked")["tags"]) == ["Tier.Tier3", "Money.Churn"]
    made = catalog.get("Money.Churn")
    assert (made["synonyms"], names(made["owners"])) == (["Attrition"], ["payments"])


def test_a_team_is_made_and_gets_members_and_details(
    shared_server, catalog, token, visit_as, a11y_problems
):
    page = visit_as(shared_server, token, "/browse/teams")
    page.get_by_role("link", name="New team").click()
    page.get_by_label("Name", exact=True).fill("growth")
    page.get_by_label("Description").fill("We **grow**.")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator(".preview strong")).to_have_text("grow")
    page.get_by_role("button", name="Create").click()
    page.get_by_label("Edit the members").click()
    page.get_by_role("option", name="bea").click()
    expect(page.get_by_label("Remove bea")).to_be_visible()
    page.get_by_role("link", name="Change details").click()
    assert a11y_problems(page) == []
    page.get_by_label("Team type").select_option("Division")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("complementary", name="Facts")).to_contain_text("Division")
    assert names(catalog.get("user:bea")["teams"]) == ["growth"]
    assert [each.field for each in catalog.history("growth")[0].changes] == ["teamType"]


def test_results_and_columns_are_selected_and_changed(
    shared_server, catalog, token, visit_as, a11y_problems
):
    load(catalog, [table(f"ticked_{n}", "id", "mail", "a.b") for n in "ab"])
    page = visit_as(shared_server, token, "/search?q=ticked")
    page.get_by_label("Select all on this page").check()
    page.get_by_role("button", name="Change the selected results").click()
    page.get_by_label("Owners").fill("paymnts")
    page.get_by_label("Owners").press("Enter")
    expect(page.get_by_role("alert")).to_contain_text('Did you mean "payments"')
    assert a11y_problems(page) == []
    page.get_by_label("paymnts").uncheck()
    page.get_by_label("Owners").fill("payments")
    page.get_by_label("Owners").press("Enter")
    expect(page.get_by_role("status")).to_contain_text("the 2 that")
    assert catalog.search("ticked owner:payments").total == 2

    page.goto("/entity/ticked_a")
    for column in ("mail", '"a.b"'):
        page.get_by_label(f"Select {column}").check()
    page.get_by_role("button", name="Change the selected columns").click()
    page.get_by_label("Tags").click()
    page.get_by_role("option", name="PII.Sensitive").click()
    page.get_by_role("button", name="Apply to all").click()
    expect(page.get_by_role("status")).to_contain_text("the 2 that")
    assert ["tags" in each for each in catalog.get("ticked_a")["columns"]] == [False, True, True]
