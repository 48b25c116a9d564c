"""Which tokens are accepted, and which caller each one identifies."""

import asyncio
import base64
import hmac
import json
import time

import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from hypothesis import given, settings
from hypothesis import strategies as st

from api.http.access import Caller
from api.http.errors import UnauthenticatedError, status_of
from kg import DeniedError
from kg.model.actors import local_admin
from tests.http.sign_on.providers import AUDIENCE, private_key, published

ADA = "ada@example.com"
CLIENT = {"email": None, "email_verified": False, "groups": ["robots"]}


def joined(*parts):
    encoded = (part if isinstance(part, bytes) else json.dumps(part).encode() for part in parts)
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in encoded)


def test_every_allowed_algorithm_is_verified(issuer, auth_with):
    keys = {f"{family}S{bits}": "first" for family in "RP" for bits in (256, 384, 512)}
    keys |= {"ES256": "p256", "ES384": "p384", "ES512": "p521", "EdDSA": "ed"}
    issuer.keys = [published(name) for name in set(keys.values())]
    auth = auth_with()
    for alg, key in keys.items():
        for header in ({}, {"kid": None}, {"typ": "at+jwt"}):
            assert auth(issuer.token(key, alg, header)) == Caller(ADA, "reader")


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"exp": 1}, "expired"),
        ({"exp": None}, "no exp claim"),
        ({"exp": "soon"}, "well-formed"),
        ({"exp": float("inf")}, "well-formed"),
        ({"nbf": 2**40}, "not valid yet"),
        ({"aud": "catalog-2"}, 'aud has "catalog"'),
        ({"aud": ["wiki", "cat"]}, "another audience"),
        ({"aud": None}, "another audience"),
        ({"iss": "another"}, "another issuer"),
        ({"iss": None}, "another issuer"),
        ({"key": "second", "header": {"kid": "first"}}, "signature"),
        ({"key": "p256", "alg": "ES256", "header": {"kid": "first"}}, "signature"),
        ({"key": "second"}, "no key that the provider publishes"),
        ({"key": "second", "header": {"kid": None, "jwk": published("second")}}, "no key"),
        ({"header": {"typ": "logout+jwt"}}, "another purpose"),
        ({"header": {"crit": ["new"], "new": 1}}, "well-formed"),
        ({"groups": ["g" * 70_000]}, "over 64 KiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_token_is_refused_with_the_reason(issuer, auth, given, says):
    assert says in auth.refusal(UnauthenticatedError, issuer.token(**given))


def test_no_signature_and_a_public_key_as_secret_are_refused(issuer, auth_with):
    public = private_key("first").public_key()
    pem = public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    issuer.keys.append({"kty": "oct", "kid": "first", "k": joined(pem)})
    auth = auth_with()
    for alg in ("none", "None", "HS256", None, ["RS256"]):
        signed = joined({"alg": alg, "kid": "first"}, issuer.claims())
        for signature in (b"", hmac.digest(pem, signed.encode(), "sha256")):
            token = f"{signed}.{joined(signature)}"
            assert "algorithm is not allowed" in auth.refusal(UnauthenticatedError, token)


def test_a_malformed_token_is_refused(issuer, auth):
    values = st.recursive(st.none() | st.floats() | st.text(max_size=3), st.lists, max_leaves=3)
    headers = st.dictionaries(st.sampled_from(["alg", "kid", "typ", "crit", "b64"]), values)
    headers = headers.map(lambda header: {"alg": "RS256", "kid": "first"} | header)

    @settings(max_examples=60)
    @given(st.text() | st.builds(joined, headers | values, st.just(issuer.claims()), st.binary()))
    def refused(token):
        auth.refusal(UnauthenticatedError, token)

    refused()
    for token in (joined(b"[" * 9000, {}, b""), joined({}, b"[" * 9000, b""), "é.é.é", ".."):
        assert "well-formed" in auth.refusal(UnauthenticatedError, token)


def test_a_token_that_was_verified_still_expires(issuer, auth, monkeypatch):
    token = issuer.token(exp=int(time.time()) + 1)
    assert auth(token).name == ADA
    monkeypatch.setattr("api.http.sign_on.provider._LEEWAY", -2)
    assert "expired" in auth.refusal(UnauthenticatedError, token)


def test_clocks_may_differ_a_little(issuer, auth):
    now = int(time.time())
    assert auth(issuer.token(exp=now - 5, nbf=now + 5, aud=["wiki", AUDIENCE])).name == ADA


def test_the_provider_verifies_for_another_audience_and_keeps_them_apart(issuer, auth):
    provider, token = auth.sign_on.provider, issuer.token(aud="web", nonce="n")
    assert asyncio.run(provider.metadata()) == issuer.metadata
    assert asyncio.run(provider.verify(token, "web"))["nonce"] == "n"
    assert "another audience" in auth.refusal(UnauthenticatedError, token)


@pytest.mark.parametrize(
    ("settings", "claims", "caller"),
    [
        ({}, {"groups": ["staff", "finance", "payments-engineers", "chess"]}, (ADA, "editor", False, ("finance", "payments"))),
        ({}, {"groups": "cn=Data Admins,ou=groups", "email_verified": "true"}, (ADA, "admin")),
        ({"oidc_default_role": "reader"}, {"groups": None}, (ADA, "reader")),
        ({"oidc_default_role": "editor"}, {"groups": ["finance"]}, (ADA, "editor", False, ("finance", "payments"))),
        ({"oidc_default_role": "editor"}, {"groups": ["staff"]}, (ADA, "reader")),
        ({"oidc_groups_claim": "realm_access.roles"}, {"realm_access": {"roles": ["robots"]}}, (ADA, "editor", True)),
        ({"oidc_groups_claim": "urn:a.b/c.roles"}, {"urn:a": {}, "urn:a.b/c": {"roles": "staff"}}, (ADA, "reader")),
        ({"oidc_groups_claim": "groups, scope"}, {"scope": "openid finance"}, (ADA, "reader", False, ("finance", "payments"))),
        ({"oidc_emails": "any"}, {"email_verified": None}, (ADA, "reader")),
        ({"oidc_name_claim": "sub"}, {"email_verified": False}, ("u-1", "reader")),
        ({}, CLIENT | {"client_id": "airflow", "azp": "other"}, ("airflow", "editor", True)),
        ({}, CLIENT, ("u-1", "editor", True)),
    ],
)  # fmt: skip
def test_claims_make_a_caller(issuer, auth_with, settings, claims, caller):
    assert auth_with(**settings)(issuer.token(**claims)) == Caller(*caller)


@pytest.mark.parametrize(
    ("claims", "says"),
    [
        ({"groups": ["chess", "Staff", "finance"]}, f"{ADA} has no role"),
        ({"groups": "former staff"}, "has no role"),
        ({"groups": [{"name": "staff"}]}, "neither text nor a list"),
        ({"groups": None, "_claim_names": {"groups": "src1"}}, "too many"),
        ({"email_verified": False}, "not verified"),
        ({"email_verified": "false"}, "not verified"),
        ({"email_verified": None}, "not verified"),
        (CLIENT | {"email": ADA}, "not verified"),
        ({"email": None, "client_id": "wiki"}, "no email claim"),
        *(
            ({"email": name}, "cannot be a name")
            for name in ("people", "catagraph", "a\nb", "\ud800", " ada", "a" * 257, [ADA])
        ),
    ],
)
def test_a_valid_token_may_still_be_denied(issuer, auth, claims, says):
    with pytest.raises(DeniedError, match=says) as raised:
        auth(issuer.token(**claims))
    assert status_of(raised.value) == 403


def test_a_catalog_token_reserves_its_name_until_it_is_revoked(issuer, auth, tokens):
    client = issuer.token(**CLIENT, client_id="nightly")
    assert auth(client).name == "nightly"
    own = tokens.create(local_admin(), "nightly", "reader", bot=True, expires_in=None)
    assert "name of a token" in auth.refusal(DeniedError, client)
    assert auth(own.token) == Caller("nightly", "reader", True)
    tokens.revoke(local_admin(), "nightly")
    assert auth(client) == Caller("nightly", "editor", True)
