"""The signing keys that a provider publishes, and the algorithms that each is good for."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import jwt

_RSA = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512")
_OF_CURVE = {"P-256": "ES256", "P-384": "ES384", "P-521": "ES512", "Ed25519": "EdDSA"}
ALGORITHMS = (*_RSA, *_OF_CURVE.values())
"""None has a shared secret, so a public key can never stand in for one."""

_FEWEST_RSA_BITS = 2048


def signing_keys(published: Iterable[Mapping[str, Any]]) -> tuple[jwt.PyJWK, ...]:
    """One for each key and algorithm. RFC 7517 has a reader pass over keys that it cannot use."""
    keys = []
    for each in published:
        with suppress(jwt.PyJWTError, TypeError, ValueError):
            keys += [jwt.PyJWK(dict(each), algorithm) for algorithm in _algorithms(each)]
    return tuple(k for k in keys if k.key_type != "RSA" or k.key.key_size >= _FEWEST_RSA_BITS)


def _algorithms(key: Mapping[str, Any]) -> list[str]:
    is_for_signatures = key.get("use", "sig") == "sig" and "verify" in key.get(
        "key_ops", ["verify"]
    )
    if not is_for_signatures or "d" in key:  # With its private part published, anyone could sign.
        return []
    fitting = _RSA if key.get("kty") == "RSA" else (_OF_CURVE.get(key.get("crv", "")),)
    return [each for each in fitting if each and key.get("alg", each) == each]
