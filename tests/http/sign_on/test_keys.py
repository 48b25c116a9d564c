"""Discovery, rotation, and a provider that fails."""

import asyncio
import ssl
import time
from contextlib import closing

import jwt
import pytest
import trustme

from api.http.errors import UnauthenticatedError
from api.http.sign_on import discovery, provider
from api.http.sign_on.discovery import Discovery, signing_keys
from kg import CatagraphError, UnavailableError, UsageError
from tests.http.sign_on.providers import DISCOVERY, KEYS, Issuer, private_key, published
from tests.servers import eventually


def outcome(auth, token):
    try:
        return auth(token).role
    except CatagraphError as error:
        return type(error)


@pytest.mark.parametrize("header", [{}, {"kid": None}], ids=str)
def test_a_new_key_works_at_once(issuer, auth, header):
    old = issuer.token(header=header)
    assert outcome(auth, old) == "reader"
    issuer.keys = [published("second")]
    assert outcome(auth, issuer.token("second", header=header)) == "reader"
    assert "no key" in auth.refusal(UnauthenticatedError, old)


@pytest.mark.parametrize("left", [[published("second")], []], ids=len)
def test_a_withdrawn_key_stops_working_after_the_next_refresh(issuer, auth_with, left):
    auth, token = auth_with(oidc_refresh_seconds=0.05), issuer.token()
    assert outcome(auth, token) == "reader"
    issuer.keys = left
    eventually(lambda: outcome(auth, token) != "reader")


def test_a_known_token_costs_no_fetch_and_one_signature(issuer, auth, monkeypatch):
    checked, decode, token = [], jwt.decode, issuer.token()
    monkeypatch.setattr(jwt, "decode", lambda *a, **k: checked.append(1) or decode(*a, **k))
    assert {outcome(auth, token) for _ in range(20)} == {"reader"}
    assert (issuer.asked, len(checked)) == ([DISCOVERY, KEYS], 1)


def test_unknown_keys_cause_at_most_one_fetch_per_pause(issuer, auth_with, monkeypatch):
    monkeypatch.setattr(provider, "PAUSE", 0.1)
    tokens = [issuer.token(header={"kid": f"k{n}"}) for n in range(50)]
    start, auth = time.monotonic(), auth_with()

    async def together():
        calls = (auth.admit({"authorization": f"Bearer {token}"}) for token in tokens)
        return await asyncio.gather(*calls, return_exceptions=True)

    refusals = [each for _ in range(4) for each in asyncio.run(together())]
    assert all(isinstance(each, UnauthenticatedError) for each in refusals)
    assert 4 <= issuer.asked.count(KEYS) <= 1 + (time.monotonic() - start) / 0.1


def test_a_cancelled_caller_does_not_cancel_the_fetch_for_others(issuer, auth_with):
    issuer.is_answering.clear()
    auth, headers = auth_with(), {"authorization": f"Bearer {issuer.token()}"}

    async def two():
        leaving, staying = (asyncio.ensure_future(auth.admit(headers)) for _ in range(2))
        await asyncio.sleep(0)
        leaving.cancel()
        await asyncio.wait([leaving])
        issuer.is_answering.set()
        return await staying

    assert asyncio.run(two()).role == "reader"


def test_keys_outlast_a_short_outage_and_not_a_long_one(issuer, auth_with):
    auth, token = auth_with(oidc_refresh_seconds=0.1), issuer.token()
    assert outcome(auth, token) == "reader"
    issuer.answers[DISCOVERY] = (502, b"")
    assert "answers 502" in auth.refusal(UnavailableError, issuer.token("second"))
    assert outcome(auth, issuer.token(sub="u-2")) == "reader"
    eventually(lambda: outcome(auth, token) is UnavailableError)
    issuer.answers.clear()
    eventually(lambda: outcome(auth, token) == "reader")


@pytest.mark.parametrize(
    ("path", "answer", "says"),
    [
        (DISCOVERY, (404, b""), "answers 404"),
        (DISCOVERY, (302, b""), "answers 302"),
        (DISCOVERY, (200, b"<html>"), "no provider would"),
        (DISCOVERY, (200, b'{"a":' * 50_000), "no provider would"),
        (DISCOVERY, (200, b'{"issuer": "another"}'), "calls itself 'another'"),
        (KEYS, (200, b" " * 600_000), "more than 512 KiB"),
        (KEYS, (200, b"{}"), "no provider would"),
        (KEYS, (200, b'{"keys": []}'), "no signing key"),
    ],
    ids=range(8),
)
def test_a_bad_response_is_reported_as_the_providers_fault_until_it_recovers(
    issuer, auth_with, path, answer, says
):
    issuer.answers[path] = answer
    auth, token = auth_with(), issuer.token()
    assert says in auth.refusal(UnavailableError, token)
    issuer.answers.clear()
    eventually(lambda: outcome(auth, token) == "reader")


def test_a_provider_that_is_silent_or_gone_is_unavailable(issuer, auth_with, monkeypatch):
    monkeypatch.setattr(discovery, "TIMEOUT", 0.2)
    issuer.is_answering.clear()
    auth = auth_with()
    assert "takes over 0.2 seconds" in auth.refusal(UnavailableError, issuer.token())
    with pytest.raises(UnavailableError):
        asyncio.run(auth.sign_on.provider.metadata())
    issuer.close()
    eventually(lambda: "cannot be read" in auth.refusal(UnavailableError, issuer.token()))


def test_keys_are_fetched_over_https_or_not_at_all(issuer, auth_with):
    issuer.metadata["jwks_uri"] = issuer.metadata["jwks_uri"].replace("http", "ftp")
    assert "jwks_uri" in auth_with().refusal(UnavailableError, issuer.token())
    remote, local = Discovery("https://login.example"), Discovery(issuer.url)  # Neither fetches.
    addresses = ("https://keys.example/k", "http://keys.example/k", issuer.url, "None")
    assert [remote.is_safe(each) for each in addresses] == [True, False, False, False]
    assert [local.is_safe(each) for each in addresses] == [True, False, True, False]


@pytest.mark.parametrize(
    "url",
    ["http://login.example", "http://127.0.0.1.example", "login.example", "https://", "https://u:p@login.example", "https://login.example?a", "https://login.example:99999", "https://xn--"],
)  # fmt: skip
def test_an_issuer_is_a_plain_https_url(url):
    with pytest.raises(UsageError, match="https URL"):
        Discovery(url)


def test_a_private_ca_is_trusted_only_when_named(auth_with, tmp_path):
    ca, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ca.issue_cert("127.0.0.1").configure_cert(tls)
    ca.cert_pem.write_to_path(file := str(tmp_path / "ca.pem"))
    with closing(Issuer(tls)) as issuer:
        token = issuer.token()
        assert "--oidc-ca" in auth_with(oidc_issuer=issuer.url).refusal(UnavailableError, token)
        assert outcome(auth_with(oidc_issuer=issuer.url, oidc_ca=file), token) == "reader"


def test_only_keys_that_are_fit_for_signatures_are_held():
    private = jwt.get_algorithm_by_name("RS256").to_jwk(private_key("first"), as_dict=True)
    unfit = [
        published("short"),
        published("first", use="enc"),
        published("first", key_ops=["encrypt"]),
        published("first", alg="HS256"),
        published("first", n=5),
        published("p256", alg="ES384"),
        published("p256", crv=[]),
        published("p256", kty="oct", k="AAAA"),
        private | {"key_ops": ["verify"]},
        {},
    ]
    held = signing_keys([*unfit, published("second", alg="PS256"), published("p384")])
    assert [(k.key_id, k.algorithm_name) for k in held] == [("second", "PS256"), ("p384", "ES384")]
