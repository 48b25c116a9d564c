"""Both ways of signing in, in Chromium."""

import re
import ssl
from contextlib import closing

import httpx
import trustme
from playwright.sync_api import expect

from tests.http.sign_on.providers import CLIENT, Issuer, foreign_provider, serving
from tests.servers import Server

POST = """([address, fields]) =>
    fetch(address, {method: "POST", body: new URLSearchParams(fields)}).then(a => a.status)"""


def type_in(page, token):
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type(token)
    page.keyboard.press("Enter")


def test_a_person_signs_in_by_token_over_tls_and_out_again(tmp_path, visit, a11y_problems):
    ca, trust = trustme.CA(), ssl.create_default_context()
    ca.configure_trust(trust)
    ca.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "pem")
    with Server(tmp_path / "data", "--tls-cert", tmp_path / "pem", verify=trust) as server:
        token = server.token("<i>ada</i>", "editor")
        page = visit(server, "/docs?a=1#main", expected=(401, 403), ignore_https_errors=True)
        page.get_by_label("Token").fill("cg_wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("not known here")
        assert a11y_problems(page) == []
        type_in(page, token)
        expect(page).to_have_url(f"{server.url}/docs?a=1#main")
        expect(page.locator(".account")).to_have_text("<i>ada</i> editor Sign out")
        page.get_by_text("Operation").first.click()
        assert a11y_problems(page) == []
        assert page.evaluate("document.cookie") == ""
        assert {(c["name"][:7], c["secure"]) for c in page.context.cookies()} == {("__Host-", True)}
        assert page.evaluate(POST, ["/sign-out", {}]) == 403
        assert page.evaluate("fetch('/api/kg/sources').then(a => a.status)") == 401
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("status")).to_have_text("You have signed out.")
        assert page.evaluate("fetch('/docs').then(a => a.status)") == 401


def test_two_servers_of_one_host_keep_their_own_sessions_without_scripts(server, tmp_path, visit):
    with closing(Issuer()) as issuer:
        (folder := tmp_path / "other").mkdir()
        with serving(folder, issuer.url, "--oidc-client-id", CLIENT) as other:
            token = server.token("job", "admin")
            page = visit(server, "/docs", java_script_enabled=False)
            type_in(page, token)
            expect(page.locator(".account")).to_contain_text("job")
            page.goto(f"{other.url}/docs")
            page.get_by_role("link", name="Continue with 127.0.0.1").click()
            expect(page.locator(".account")).to_contain_text("ada@example.com")
            page.goto(f"{server.url}/docs")
            expect(page.locator(".account")).to_contain_text("job")


def test_a_person_signs_in_at_a_provider_that_is_not_ours(tmp_path, browser, a11y_problems):
    """The provider is on `localhost`, so that the redirect back comes from another site."""
    person = {
        "email": "grace@example.com",
        "email_verified": True,
        "groups": ["payments-engineers"],
    }
    secret = {"CATAGRAPH_OIDC_CLIENT_SECRET": "secret"}
    with foreign_provider(tmp_path) as url, browser.new_context() as context:
        url = url.replace("127.0.0.1", "localhost")
        httpx.put(f"{url}/users/grace", json=person, trust_env=False).raise_for_status()
        # The provider's page asks another host for a style sheet.
        context.route(re.compile("^https:"), lambda route: route.abort())
        with serving(tmp_path, url, "--oidc-client-id", CLIENT, **secret) as server:
            (page := context.new_page()).goto(f"{server.url}/docs?a=1#main")
            assert a11y_problems(page) == []
            page.get_by_role("link", name="Continue with localhost").click()
            page.get_by_role("button", name="Deny").click()
            expect(page.get_by_role("alert")).to_contain_text("The provider refused: access_denied")
            page.goto(f"{server.url}/docs?a=1#main")  # A refusal loses the return address.
            page.get_by_role("link", name="Continue with localhost").click()
            page.locator("input[name=sub]").fill("grace")
            page.get_by_role("button", name="Authorize").click()
            expect(page).to_have_url(f"{server.url}/docs?a=1#main")
            expect(page.locator(".account")).to_have_text("grace@example.com editor Sign out")
