import itertools

import pytest
from playwright.sync_api import expect

from kg import Catalog
from tests.builders import edge, entity, load, names, policy_file, table, upstream

_NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def catalog(shared_server, tmp_path_factory):
    with Catalog.open(shared_server.folder) as opened:
        load(opened, entity("team", "payments"), entity("glossaryTerm", "Words.Net"), table("raw"))
        shape = """[] sh:targetClass om:Table ; sh:property [ sh:path dct:description ;
            sh:not [ sh:pattern "rude" ] ; sh:message "be polite" ] ."""
        opened.add_policy(policy_file(tmp_path_factory.mktemp("rules"), shape))
        yield opened


@pytest.fixture
def name(catalog):
    nested = {"name": "a.b", "children": [{"name": "zip"}]}
    load(catalog, table(made := f"t{next(_NUMBERS)}", "id", nested, description="Old."))
    return made


def press(page, label):
    """Presses a control with the keyboard."""
    page.get_by_label(label, exact=True).press("Enter")


def test_description_is_refused_in_place_and_then_saved(
    shared_server, catalog, name, visit, a11y_problems
):
    page = visit(shared_server, f"/entity/{name}")
    press(page, "Edit the description")
    text = page.get_by_label("Description, in Markdown")
    expect(text).to_be_focused()
    text.fill("\nSomething rude </textarea>")
    text.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("be polite")
    expect(text).to_have_value("\nSomething rude </textarea>")
    expect(text).to_be_focused()
    assert a11y_problems(page) == []
    assert catalog.get(name)["description"] == "Old."

    text.fill("One **row**\neach.")
    text.press("Control+Enter")
    expect(page.locator(".prose strong")).to_have_text("row")
    expect(page.get_by_label("Edit the description", exact=True)).to_be_focused()
    assert catalog.get(name)["description"] == "One **row**\neach."


def test_description_that_changed_meanwhile_is_not_overwritten_unseen(
    shared_server, catalog, name, visit
):
    page = visit(shared_server, f"/entity/{name}?edit=description")
    catalog.edit(name, description="Theirs.")
    page.get_by_label("Description, in Markdown").fill("Mine.")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Theirs.")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".prose").first).to_have_text("Mine.")


def test_members_are_added_by_suggestion_and_removed(shared_server, catalog, name, visit):
    page = visit(shared_server, f"/entity/{name}")
    for opener, typed, shown in (
        ("Edit the owners", "paym", "payments"),
        ("Edit the terms", "net", "Words.Net"),
        ('Edit the tags of "a.b".zip', "sensitive", "PII.Sensitive"),
    ):
        press(page, opener)
        expect(page.locator(".editor [role=combobox]")).to_be_focused()
        page.keyboard.type(typed)
        page.get_by_role("option", name=shown).click()
        expect(page.get_by_label(f"Remove {shown}")).to_be_visible()
        page.keyboard.press("Escape")
        expect(page.get_by_label(opener, exact=True)).to_be_focused()
    stored = catalog.get(name)
    assert (names(stored["owners"]), names(stored["tags"])) == (["payments"], ["Words.Net"])
    assert names(stored["columns"][1]["children"][0]["tags"]) == ["PII.Sensitive"]

    press(page, "Edit the owners")
    page.get_by_label("Name of a team or user").fill("paymnts")
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_role("alert")).to_contain_text('Did you mean "payments"')
    expect(page.get_by_label("Name of a team or user")).to_have_value("paymnts")
    press(page, "Remove payments")
    expect(page.get_by_label("Remove payments")).to_have_count(0)
    assert "owners" not in catalog.get(name)


def test_edge_is_removed_and_added_without_a_script(shared_server, catalog, name, visit):
    load(catalog, edge("raw", name))
    page = visit(shared_server, f"/entity/{name}", java_script_enabled=False)
    press(page, "Edit what is upstream")
    press(page, "Remove raw")
    expect(page.get_by_label("Remove raw")).to_have_count(0)
    assert upstream(catalog, name) == []
    for typed, outcome in (
        ("rwa", page.get_by_role("alert")),
        ("raw", page.get_by_label("Remove raw")),
    ):
        page.get_by_label("Name of an asset").fill(typed)
        page.get_by_label("Name of an asset").press("Enter")
        expect(outcome).to_be_visible()
    assert upstream(catalog, name) == ["raw"]


def test_a_persons_edges_outlive_what_sources_do(server, visit_as):
    token = server.token("ada", "editor")
    with Catalog.open(server.folder) as catalog:
        load(catalog, map(table, ("wrong", "missed", "report")), edge("wrong", "report"))
        load(catalog, table("hers"), source="ada")
        page = visit_as(server, token, "/entity/report")
        press(page, "Edit what is upstream")
        press(page, "Remove wrong")
        expect(page.get_by_label("Remove wrong")).to_have_count(0)

        def add(typed):
            page.get_by_label("Name of an asset").fill(typed)
            page.get_by_label("Name of an asset").press("Enter")
            expect(page.get_by_label(f"Remove {typed}")).to_be_visible()

        add("missed")
        report = load(catalog, edge("wrong", "report", sqlQuery="select 1"))
        assert "a person removed" in report.warnings[0].message
        load(catalog, table("hers"), source="ada", sync=True)
        catalog.remove_source("ada")
        assert upstream(catalog, "report") == ["missed"]
        add("wrong")
        assert upstream(catalog, "report") == ["missed", "wrong"]


def test_what_was_typed_is_saved_after_signing_in_again(server, visit):
    with Catalog.open(server.folder) as catalog:
        load(catalog, table("kept"))
    token = server.token("ada", "editor")

    def sign_in(tab):
        tab.get_by_label("Token").fill(token)
        tab.keyboard.press("Enter")
        expect(tab.locator(".account")).to_contain_text("ada")

    sign_in(page := visit(server, "/entity/kept?edit=description", expected=(401, 403)))
    page.get_by_label("Description, in Markdown").fill("An hour's work.")
    page.context.clear_cookies()
    page.get_by_role("button", name="Save").click()
    with page.context.expect_page() as opened:
        page.get_by_role("alert").get_by_role("link", name="Sign in").click()
    sign_in(opened.value)
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".prose").first).to_have_text("An hour's work.")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("status")).to_have_text("You have signed out.")


def test_tags_that_are_entered_during_a_save_are_saved_or_refused_in_sight(
    shared_server, catalog, name, visit
):
    page, held = visit(shared_server, f"/entity/{name}?edit=tags"), []
    page.route("**/entity/*", lambda route: held.append(route), times=1)
    field = page.get_by_label("Name of a tag")
    for typed in ("PII.None", "Nonsense", "Tier.Tier1"):
        field.fill(typed)
        field.press("Enter")
    field.fill("half a na")
    held[0].continue_()
    expect(page.get_by_label("Remove Tier.Tier1")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("“Nonsense” was not saved")
    expect(field).to_have_value("half a na")
    assert names(catalog.get(name)["tags"]) == ["PII.None", "Tier.Tier1"]

    # A refusal that arrives while the next name is being typed outlasts the saving of that name.
    page.route("**/entity/*", lambda route: held.append(route), times=1)
    field.press("Enter")
    field.fill("Tier.Tier2")
    held[1].continue_()
    refused = page.get_by_text("“half a na” was not saved")
    expect(refused).to_be_visible()
    field.press("Enter")
    expect(page.get_by_label("Remove Tier.Tier2")).to_be_visible()
    expect(refused).to_be_visible()
    page.get_by_role("link", name="Done").click()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_unsaved_description_is_previewed_and_not_left_without_asking(shared_server, name, browser):
    with browser.new_context(base_url=shared_server.url) as context:
        page, asked = context.new_page(), []
        page.on(
            "dialog", lambda d: (asked.append(d.type), d.accept() if asked[2:] else d.dismiss())
        )
        page.goto(f"/entity/{name}?edit=description")
        page.get_by_role("button", name="Preview").click()
        (text := page.get_by_label("Description, in Markdown")).fill("*Mine* <b>")
        expect(page.locator(".preview")).to_have_text("Mine <b>")
        page.get_by_role("link", name="History").click()
        with page.expect_event("dialog"):
            page.evaluate("location.reload()")
        expect(text).to_have_value("*Mine* <b>")
        with page.expect_navigation():
            page.get_by_role("link", name="History").click()
        assert asked == ["confirm", "beforeunload", "confirm"]
