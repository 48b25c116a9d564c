"""Fetches what a provider publishes: its metadata, and from there its keys."""

import asyncio
import ssl
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx
import jwt
import msgspec

from kg import UnavailableError, UsageError

from ..access import is_loopback

_RSA = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512")
_OF_CURVE = {"P-256": "ES256", "P-384": "ES384", "P-521": "ES512", "Ed25519": "EdDSA"}
ALGORITHMS = (*_RSA, *_OF_CURVE.values())
"""None has a shared secret, so a public key can never stand in for one."""

_FEWEST_RSA_BITS = 2048

_T = TypeVar("_T")

TIMEOUT = 5.0
"""Seconds for a whole response, however slowly it arrives."""
_MOST_KIB = 512


@dataclass(frozen=True, slots=True)
class Publication:
    metadata: dict[str, Any]
    keys: tuple[jwt.PyJWK, ...]


class _KeySet(msgspec.Struct):
    keys: list[dict[str, Any]]


class Discovery:
    def __init__(self, issuer: str, authorities: str = "") -> None:
        """`authorities` is a PEM file to trust in place of the usual ones."""
        self.issuer, url = issuer, _parsed(issuer)
        self._is_local = is_loopback(url.host)
        if not self.is_safe(issuer) or url.userinfo or set("?# ") & set(issuer):
            raise UsageError(
                "--oidc-issuer is an https URL with no user, query or fragment. "
                "Only on loopback may it be http."
            )
        try:
            self.trust = (
                ssl.create_default_context(cafile=authorities)
                if authorities
                else httpx.create_ssl_context()
            )
        except OSError as error:
            raise UsageError(
                f"Cannot use the authorities in {authorities or 'SSL_CERT_FILE'}: "
                f"{error.strerror}. Give their certificates as a PEM file."
            ) from error

    def is_safe(self, address: str) -> bool:
        """Whether the address is https, or http on loopback for a provider on loopback."""
        url = _parsed(address)
        is_local = url.scheme == "http" and self._is_local and is_loopback(url.host)
        return is_local or (url.scheme == "https" and bool(url.host))

    async def fetch(self) -> Publication:
        async with self._client() as client:
            address = f"{self.issuer.rstrip('/')}/.well-known/openid-configuration"
            metadata = await _read(client, address, dict[str, Any])
            if (named := metadata.get("issuer")) != self.issuer:
                raise UnavailableError(
                    f"it calls itself {named!r:.200}. Make that and --oidc-issuer the same"
                )
            if not self.is_safe(address := str(metadata.get("jwks_uri"))):
                raise UnavailableError("its jwks_uri is not an https URL. Have it publish one")
            return Publication(metadata, signing_keys((await _read(client, address, _KeySet)).keys))

    async def post(
        self, address: str, fields: dict[str, str], basic: tuple[str, str] | None, form: type[_T]
    ) -> _T:
        """Posts a form. A 4xx response is decoded too, because its body gives the reason."""
        async with self._client(basic) as client:
            return await _read(client, address, form, fields)

    def _client(self, basic: tuple[str, str] | None = None) -> httpx.AsyncClient:
        # A compressed answer could not be bounded as it arrives.
        headers = {"accept": "application/json, */*", "accept-encoding": "identity"}
        return httpx.AsyncClient(
            auth=basic,
            headers=headers,
            verify=self.trust,
            timeout=None,
            trust_env=not self._is_local,
        )


def _parsed(address: str) -> httpx.URL:
    try:
        url = httpx.URL(address)
        return url if url.host and (url.port or 0) in range(65536) else httpx.URL()
    except (httpx.InvalidURL, ValueError):
        return httpx.URL()


async def _read(
    client: httpx.AsyncClient, address: str, form: type[_T], fields: dict[str, str] | None = None
) -> _T:
    method, statuses = ("POST", (200, 400, 401, 403)) if fields else ("GET", (200,))
    cure = "Check that it is running, and --oidc-issuer"
    try:
        async with (
            asyncio.timeout(TIMEOUT),
            client.stream(method, address, data=fields) as response,
        ):
            if response.status_code not in statuses:
                raise UnavailableError(f"{address} answers {response.status_code}. {cure}")
            body = bytearray()
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > _MOST_KIB * 1024:
                    raise UnavailableError(f"{address} sends more than {_MOST_KIB} KiB. {cure}")
        return msgspec.json.decode(body, type=form)
    except TimeoutError:
        raise UnavailableError(f"{address} takes over {TIMEOUT:g} seconds. {cure}") from None
    except (httpx.HTTPError, OSError) as error:
        cause = str(error).rstrip(".") or type(error).__name__
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            cure = "For a private authority, set --oidc-ca"
        raise UnavailableError(f"{address} cannot be read: {cause}. {cure}") from None
    except (ValueError, RecursionError) as error:
        raise UnavailableError(f"{address} sends what no provider would: {error}. {cure}") from None


def signing_keys(published: Iterable[Mapping[str, Any]]) -> tuple[jwt.PyJWK, ...]:
    """An entry for each key and algorithm. RFC 7517 says to skip keys that cannot be used."""
    keys = []
    for each in published:
        with suppress(jwt.PyJWTError, TypeError, ValueError):
            keys += [jwt.PyJWK(dict(each), algorithm) for algorithm in _algorithms(each)]
    return tuple(k for k in keys if k.key_type != "RSA" or k.key.key_size >= _FEWEST_RSA_BITS)


def _algorithms(key: Mapping[str, Any]) -> list[str]:
    operations = key.get("key_ops", ["verify"])
    is_for_signatures = key.get("use", "sig") == "sig" and "verify" in operations
    if not is_for_signatures or "d" in key:  # With its private part published, anyone could sign.
        return []
    fitting = _RSA if key.get("kty") == "RSA" else (_OF_CURVE.get(key.get("crv", "")),)
    return [each for each in fitting if each and key.get("alg", each) == each]
