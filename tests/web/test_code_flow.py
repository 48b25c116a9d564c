"""Signing in at a provider."""

import asyncio
import time
from contextlib import closing

import httpx
import pytest

from api.http.settings import Settings
from api.http.sign_on.callers import SignOn
from api.http.sign_on.client import SECRET_VARIABLE, Attempt
from kg import UnavailableError
from kg.ledger.credentials import Sessions
from tests.http.sign_on.providers import AUDIENCE, CLIENT, GROUPS, TOKEN, Issuer, serving
from tests.ledgers import ledger_in
from tests.web.cookie_client import CookieClient, audited, notice

ADA = ("ada@example.com", "reader")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("code-flow")
    with (
        closing(Issuer()) as issuer,
        serving(folder, issuer.url, "--oidc-client-id", CLIENT) as server,
    ):
        yield issuer, server


@pytest.fixture
def issuer(running):
    running[0].person, running[0].answers = {}, {}
    return running[0]


@pytest.fixture
def site(running, issuer):
    return running[1]


def way_back(client, wanted="/"):
    away = client.get("/sign-in/provider", params={"next": wanted}).headers["location"]
    return httpx.URL(client.get(away).headers["location"])


def test_groups_give_a_role_and_teams_and_each_tab_gets_back_to_its_page(issuer, site):
    issuer.person = {"groups": ["payments-engineers", "finance"]}
    client, pages = CookieClient(site), ["/a?b=%22c%22;d,e#f", "/docs"]
    ways = [way_back(client, each) for each in pages]
    assert [client.get(each).headers["location"] for each in ways] == pages
    assert client.account == ("ada@example.com", "editor")
    [secret] = (value for name, value in client.cookies.items() if "forms" not in name)
    with closing(ledger_in(site.folder)) as ledger:
        assert Sessions(ledger.database).find(secret).teams == ("finance", "payments")
    assert audited(site, "session.started")[0]["subject"] == "user:ada@example.com"
    assert ways[0].params["code"] not in site.log_text


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("//example.com", "/"), ("/query?q=" + "x" * 5000, "/query")],
    ids=["away", "long"],
)
def test_the_return_address_is_on_this_site_and_fits_a_cookie(site, wanted, reached):
    client = CookieClient(site)
    assert client.get(way_back(client, wanted)).headers["location"] == reached


def test_an_answer_counts_once_and_only_in_the_browser_that_asked(site):
    client, other = CookieClient(site), CookieClient(site)
    back, others = way_back(client), way_back(other)
    assert "not started in this browser" in notice(other.get(back))
    near = back.copy_set_param("state", back.params["state"] + "x")
    assert "not started in this browser" in notice(client.get(near))
    swapped = others.copy_set_param("code", way_back(client).params["code"])
    assert "No such code (invalid_grant)" in notice(other.get(swapped))
    assert (client.account, other.account) == (None, None)
    assert [client.get(back).status_code for _ in range(2)] == [303, 401]


@pytest.mark.parametrize(
    ("person", "status", "says"),
    [
        ({"nonce": "other"}, 401, "another sign-in"),
        ({"nonce": None}, 401, "another sign-in"),
        ({"aud": AUDIENCE}, 401, "another audience"),
        ({"aud": [CLIENT, "other"]}, 401, "another client"),
        ({"azp": "other"}, 401, "another client"),
        ({"iss": "https://example.com"}, 401, "another issuer"),
        ({"exp": 1}, 401, "expired"),
        ({"key": "second", "header": {"kid": "first"}}, 401, "signature"),
        ({"groups": []}, 403, "has no role here"),
        ({"email_verified": False}, 403, "not verified"),
    ],
    ids=str,
)
def test_a_wrong_id_token_signs_no_one_in(issuer, site, person, status, says):
    issuer.person, client = person, CookieClient(site)
    page = client.get(way_back(client))
    assert (page.status_code, says in notice(page), client.account) == (status, True, None)
    assert any("sign-in by provider" in each["detail"] for each in audited(site, "denied"))


@pytest.mark.parametrize(
    ("told", "answer", "status", "says"),
    [
        (
            {"error": "access_denied", "error_description": "<b>No"},
            None,
            401,
            "<b>No (access_denied)",
        ),
        ({"error": "forged", "state": ""}, None, 401, "not started in this browser"),
        (
            {"error": "server_error", "error_description": "forged", "state": ""},
            None,
            401,
            "server_error",
        ),
        ({"iss": "https://example.com"}, None, 401, "another provider"),
        ({"code": ""}, None, 401, "no code"),
        ({}, (401, b'{"error": "invalid_client"}'), 401, "the client's secret"),
        ({}, (200, b"{}"), 401, "no ID token"),
        ({}, (200, b"<html>"), 503, "what no provider would"),
        ({}, (502, b""), 503, "answers 502"),
    ],
    ids=range(9),
)
def test_a_providers_fault_is_reported_plainly(issuer, site, told, answer, status, says):
    issuer.answers, client = {TOKEN: answer} if answer else {}, CookieClient(site)
    page = client.get(way_back(client).copy_merge_params(told))
    assert (page.status_code, says in notice(page), client.account) == (status, True, None)
    assert "<b>" not in page.text and "forged" not in page.text


def test_a_session_ends_when_a_token_takes_its_name(issuer, site):
    issuer.person, client = {"email": "job"}, CookieClient(site)
    client.get(way_back(client))
    assert client.account == ("job", "reader")
    site.token("job", "reader")
    assert client.account is None
    assert "name of a token" in notice(client.get(way_back(client)))


def test_a_providers_token_may_be_typed_in_and_the_session_ends_with_it(issuer, site):
    client = CookieClient(site)
    assert "another audience" in notice(client.sign_in(issuer.token(aud=CLIENT)))
    answer = client.sign_in(issuer.token(exp=int(time.time()) + 100))
    assert int(answer.headers["set-cookie"].rpartition("=")[2]) <= 100
    assert client.account == ADA


@pytest.mark.full
def test_a_change_of_the_groups_file_ends_the_providers_sessions(issuer, tmp_path):
    flags = ("--oidc-client-id", CLIENT, "--public-url", "http://localhost:1")
    (stricter := tmp_path / "stricter.yaml").write_text(GROUPS.replace("staff", "others"))
    with serving(tmp_path, issuer.url, *flags) as server:
        client = CookieClient(server)
        assert 'href="http://localhost:1/sign-in/provider' in client.get("/sign-in").text
        back = way_back(client)
        assert str(back).startswith("http://localhost:1/sign-in/callback?")
        client.get(back.raw_path.decode())
    for more, account in [((), ADA), (("--oidc-groups", stricter), None)]:
        with serving(tmp_path, issuer.url, *flags, *more) as server:
            client.base_url = server.url
            assert client.account == account


def sign_on(issuer, **more):
    usual = {"oidc_audience": AUDIENCE, "oidc_client_id": CLIENT, "oidc_default_role": "reader"}
    return closing(SignOn(Settings(oidc_issuer=issuer.url, **usual | more)))


@pytest.mark.parametrize(
    ("place", "methods", "seen"),
    [
        (None, None, ("form", CLIENT, None)),
        ("variable", None, ("basic", CLIENT, "s+e: %t")),
        ("file", ["client_secret_post", "client_secret_basic"], ("basic", CLIENT, "s+e: %t")),
        ("file", ["client_secret_post"], ("form", CLIENT, "s+e: %t")),
    ],
)
def test_a_client_is_public_or_has_a_secret(issuer, tmp_path, monkeypatch, place, methods, seen):
    (file := tmp_path / "secret").write_text("s+e: %t\n")
    monkeypatch.setitem(issuer.metadata, "token_endpoint_auth_methods_supported", methods)
    monkeypatch.setenv(SECRET_VARIABLE, "s+e: %t" if place == "variable" else "")
    with sign_on(issuer, oidc_client_secret_file=str(file) if place == "file" else "") as made:
        attempt = Attempt()
        away = httpx.URL(asyncio.run(made.client.address(attempt, "/back")))
        code = httpx.URL(issuer.authorize(away.params)).params["code"]
        assert asyncio.run(made.client.redeem(attempt, "/back", code))["sub"] == "u-1"
    assert issuer.clients[-1] == seen
    assert attempt.verifier not in str(away) and attempt.secret not in str(away)


def test_no_one_is_sent_to_an_endpoint_that_is_not_https(issuer, monkeypatch):
    monkeypatch.setitem(issuer.metadata, "authorization_endpoint", "javascript:1")
    with sign_on(issuer) as made, pytest.raises(UnavailableError, match="not an https URL"):
        asyncio.run(made.client.address(Attempt(), "/back"))
