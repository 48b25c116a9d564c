"""Signing in by token, and what a cookie may then do."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

from api.http.page_requests import PageRequest, local
from api.http.settings import Settings
from kg.ledger.credentials import Sessions
from kg.ledger.ledger import Ledger, open_database
from kg.model.actors import BrowserSession, local_admin
from kg.model.times import now
from kg.runtime.folder import LEDGER_FILE
from tests.http.routes import API, PAGES, example
from tests.ledgers import ledger_bytes, url_of
from tests.servers import InProcessServer, Server, as_process, eventually
from tests.web.cookie_client import CookieClient, audited, form_token, notice

FORMS = [route for route in PAGES if route.method not in ("GET", "HEAD")]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with InProcessServer(tmp_path_factory.mktemp("closed") / "data") as server:
        server.token("first", "reader")
        yield server


def signed_in(server, name, role="reader", **more):
    client = CookieClient(server)
    assert client.sign_in(server.token(name, role, **more)).status_code == 303
    return client


def rows(server, name):
    with closing(open_database(url_of(server.folder) or server.folder / LEDGER_FILE)) as database:
        return database.rows("SELECT * FROM sessions WHERE name = ?", name)


@as_process
def test_an_anonymous_user_is_led_to_sign_in_and_back_and_only_a_failure_is_a_denial(server):
    token, client, wanted = (
        server.token("ada", "editor"),
        CookieClient(server),
        "/a%2Fb?q=x%26y&n=1",
    )
    way = httpx.URL(client.get(wanted).headers["location"])
    assert (way.path, way.params["next"]) == ("/sign-in", wanted)
    failed = client.sign_in("cg_wrong", next=wanted)
    assert (failed.status_code, "not known here" in notice(failed)) == (401, True)
    assert "cg_wrong" not in failed.text and 'value="/a%2Fb?q=x%26y&amp;n=1"' in failed.text
    assert client.sign_in(f" {token}\n", next=wanted).headers["location"] == wanted
    assert client.account == ("ada", "editor")
    assert client.get(way).headers["location"] == wanted
    [denial], [start] = audited(server, "denied"), audited(server, "session")
    assert denial["detail"] == "401 for a sign-in by token, from 127.0.0.1"
    assert (start["action"], start["actor"], start["protocol"]) == ("session.started", "ada", "web")
    stored = ledger_bytes(server.folder)
    for secret in (token, *client.cookies.values()):
        assert secret.encode() not in stored and secret not in server.log_text


@pytest.mark.parametrize(
    "address",
    [
        "//example.com",
        "/\\example.com",
        "/\t/example.com",
        "https://example.com/",
        "javascript:1",
        "/a\r\nset-cookie: b",
        "/sign-out",
        "",
    ],
)
def test_the_return_address_stays_on_this_site(site, address):
    assert local(address) == "/"
    client = CookieClient(site)
    assert client.sign_in(site.token("led", "reader"), next=address).headers["location"] == "/"
    assert client.get("/sign-in", params={"next": address}).headers["location"] == "/"


@pytest.mark.parametrize(
    "headers", [{"sec-fetch-mode": "cors"}, {"accept": "*/*"}, {"authorization": "Bearer cg_x"}]
)
def test_a_script_gets_a_401_and_no_redirect(site, headers):
    answer = CookieClient(site).get("/", headers=headers)
    assert (answer.status_code, answer.headers["www-authenticate"][:6]) == (401, "Bearer")


def test_a_form_that_outlasted_its_session_says_so_and_leads_back_to_its_page(site):
    sent = CookieClient(site).post(
        "/x", headers={"referer": f"{site.url}/y?z=1"}, follow_redirects=True
    )
    assert (sent.url.params["next"], "not saved" in notice(sent)) == ("/y?z=1", True)


def test_the_data_folders_credential_signs_no_browser_in(site):
    credential = site.owner().headers["authorization"].split()[1]
    assert CookieClient(site).sign_in(credential).status_code == 401


def test_a_cookie_counts_on_no_route_of_an_api(site):
    admin = signed_in(site, "root", "admin")
    fields = {"csrf": admin.csrf()}
    assert {
        route.path
        for route in API
        if admin.request(route.method, example(route), data=fields).status_code != 401
    } == {
        *("/docs", "/openapi.json", "/health/live", "/health/ready"),
        "/.well-known/oauth-protected-resource/mcp",
    }


def test_a_bearer_token_comes_before_a_cookie_and_needs_no_form_token(site):
    client, token = signed_in(site, "cookie"), site.token("<b>", "editor")
    client.headers["authorization"] = f"Bearer {token}"
    assert client.account == ("&lt;b&gt;", "editor")
    assert site.client(token).post("/sign-out").status_code == 303
    assert client.post("/sign-out", headers={"sec-fetch-site": "cross-site"}).status_code == 403


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize("route", FORMS, ids=lambda route: route.path)
def test_every_form_is_refused_unless_one_of_our_pages_sent_it(site, shared_server, route, is_open):
    server = shared_server if is_open else site
    client, other = (CookieClient(server) if is_open else signed_in(site, n, "admin") for n in "ab")
    right, others = map(token_of, (client, other))

    def is_refused(token, **headers):
        fields = {} if token is None else {"csrf": token}
        page = client.request(route.method, example(route), data=fields, headers=headers)
        return page.status_code == 403 and bool(
            re.search("nothing was changed|another web", page.text)
        )

    assert all(map(is_refused, (None, "", "é", others)))
    for origin in ("null", "http://127.0.0.1:1", "https://example.com"):
        assert is_refused(right, origin=origin)
    for place in ("cross-site", "same-site"):
        assert is_refused(right, **{"sec-fetch-site": place, "sec-fetch-dest": "document"})
    assert not is_refused(right, origin=server.url, **{"sec-fetch-site": "same-origin"})


def token_of(client):
    """The CSRF token of a form. On an open server, `/docs` has no form to read it from."""
    client.get("/docs")
    cookies = "; ".join(f"{name}={value}" for name, value in client.cookies.items())
    headers = {"cookie": cookies, "host": client.base_url.netloc.decode()}
    return PageRequest(headers, "http", "").form_token()


def test_a_form_with_no_cookie_is_refused_and_is_given_none(site):
    fields = {"csrf": CookieClient(site).csrf(), "token": site.token("lured", "reader")}
    answer = CookieClient(site).post("/sign-in", data=fields)
    assert (answer.status_code, "set-cookie" in answer.headers) == (403, False)


def test_the_sign_in_form_takes_only_a_small_body(site):
    answer = CookieClient(site).sign_in("x" * 70_000)
    assert (answer.status_code, "64 KiB" in notice(answer)) == (413, True)


def test_an_open_server_needs_no_signing_in(shared_server):
    client = CookieClient(shared_server)
    assert client.get("/sign-in?next=/docs").headers["location"] == "/docs"
    assert "Sign out" not in client.get("/docs").raise_for_status().text


@pytest.mark.parametrize("ending", ["out", "again", "revoked"])
def test_a_session_ends_at_once_even_for_a_copy_of_its_cookie(site, ending):
    client, copy = signed_in(site, ending), CookieClient(site)
    copy.cookies.update(client.cookies)
    assert copy.account == (ending, "reader")
    if ending == "out":
        client.post("/sign-out", data={"csrf": client.csrf()})
        assert [name for name in client.cookies if "session" in name] == []
        assert audited(site, "session.ended")[0]["actor"] == "out"
    elif ending == "again":
        client.sign_in(site.token("next", "reader"))
    else:
        site.owner().ok("DELETE", f"/api/kg/tokens/{ending}")
    assert copy.account is None


def test_a_session_ends_with_its_token_and_its_row_is_removed(site):
    client = signed_in(site, "brief", expiresIn=2)
    assert len(rows(site, "brief")) == 1
    cookie = "; ".join(f"{name}={value}" for name, value in client.cookies.items())
    eventually(lambda: not rows(site, "brief"))
    assert client.get("/docs", headers={"cookie": cookie}).status_code == 303


def test_an_expired_session_is_not_found_although_its_row_is_there():
    with closing(Ledger(None)) as ledger:
        sessions = Sessions(ledger.database)
        old, new = (
            BrowserSession("a", "editor", False, ("t",), now() + ms, "id") for ms in (0, 60_000)
        )
        secrets = [sessions.start(local_admin(), each, "") for each in (old, new)]
        assert [*map(sessions.find, secrets)] == [None, new]
        sessions.expire()
        assert sessions.find(secrets[1]) == new


def test_a_sign_out_holds_while_it_waits_for_the_write_lock(tmp_path):
    with closing(Ledger(tmp_path / "ledger")) as ledger, ThreadPoolExecutor(1) as thread:
        sessions = Sessions(ledger.database)
        session = BrowserSession("a", "reader", False, (), now() + 600_000, "id")
        secret = sessions.start(local_admin(), session, "")
        with ledger.write_lock:
            ending = thread.submit(sessions.end, secret, "web")
            eventually(lambda: sessions.find(secret) is None)
        ending.result()
        assert sessions.find(secret) is None


def test_cookies_are_protected_and_named_by_the_port(site):
    answer = CookieClient(site).sign_in(site.token("plain", "reader"))
    name, port = answer.headers["set-cookie"].partition("=")[0], answer.url.port
    assert name == f"catagraph-{port}-session"
    assert re.search(
        r"; Path=/; HttpOnly; SameSite=Lax; Max-Age=43\d{3}$", answer.headers["set-cookie"]
    )


def test_behind_a_tls_proxy_cookies_are_secure_and_a_session_outlasts_a_restart(tmp_path):
    flags = ("--public-url", "https://Catalog.example.com:443/", "--session-hours", "0.5")

    def cookie(answer):
        pair, *attributes = answer.headers["set-cookie"].split("; ")
        assert pair.startswith("__Host-catagraph-")
        assert {"Path=/", "HttpOnly", "SameSite=Lax", "Secure"} <= set(attributes)
        return {"cookie": pair}

    with Server(tmp_path / "data", *flags) as server:
        server.http.fails(401, "GET", "/api/kg/sources")
        page = server.http.get("/sign-in")
        fields = {"csrf": form_token(page), "token": server.token("ada", "reader")}
        headers = cookie(page) | {"origin": "https://catalog.example.com"}
        answer = server.http.post("/sign-in", data=fields, headers=headers)
        assert 1700 < int(answer.headers["set-cookie"].rpartition("=")[2]) <= 1800
    with Server(tmp_path / "data", *flags) as server:
        session = cookie(answer)["cookie"]
        lines = [("cookie", session), ("cookie", "other=1")]
        assert server.http.get("/docs", headers=lines).status_code == 200
        unprefixed = {"cookie": session.removeprefix("__Host-")}
        assert server.http.get("/docs", headers=unprefixed).status_code == 401


@pytest.mark.parametrize("url", ["http://[::1]:81", "https://a.example:80", "http://a.example"])
def test_a_public_url_keeps_a_port_that_is_not_its_schemes(url):
    assert Settings(public_url=f"{url}/").public_origin == url


def test_every_page_has_the_policy_and_needs_no_inline_style(site):
    client = signed_in(site, "looker")
    for answer, status in [
        (client.get("/"), 200),
        (client.get("/docs"), 200),
        (CookieClient(site).get("/sign-in"), 200),
        (client.post("/sign-out"), 403),
        (client.get("/no/such/page"), 404),
        (client.get("/sign-in/provider"), 404),
        (client.get("/sign-out"), 405),
    ]:
        headers = answer.headers
        assert (answer.status_code, headers["content-type"][:9]) == (status, "text/html")
        [policy] = headers.get_list("content-security-policy")
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy
        assert (headers["x-frame-options"], headers["cache-control"]) == ("DENY", "no-store")
        assert not re.search("<style| style=", answer.text)
    missing = client.get("/no/such/page")
    assert "Sign out" in missing.text and "no page at this address" in notice(missing)


def test_behind_a_proxy_responses_give_the_public_addresses(tmp_path):
    public = "https://catalog.example.com"
    with InProcessServer(tmp_path / "data", public_url=public) as server:
        http = server.client(server.token("ada", "editor"))
        told = [http.get(path).text for path in ("/", "/subjects", "/sparql")]
        http.post("/api/kg/ingest", json={"entityType": "team", "name": "payments"})
        team = http.ok("GET", "/api/kg/entity", ref="payments")["id"]
        told.append(http.get(f"/api/kg/id/{team}", headers={"accept": "text/turtle"}).text)
    assert [public in text and server.url not in text for text in told] == [True] * 4
