"""An OpenID Connect provider: keeps its keys fresh, and verifies its tokens."""

import asyncio
import hashlib
import logging
import time
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import jwt

from kg import UnavailableError
from kg.runtime.worker import Worker

from ..errors import UnauthenticatedError
from .discovery import ALGORITHMS, Discovery, Publication

Claims = Mapping[str, Any]

_log = logging.getLogger("catagraph.sign_on")

PAUSE = 2.0
"""The fewest seconds between two fetches, whatever tokens arrive."""
_REFRESHES_HELD = 12
"""For how many refreshes keys stay good, if none of those succeeds."""
_LEEWAY = 30
"""Seconds by which the provider's clock may differ."""
_LONGEST_TOKEN = 65_536
_MOST_VERIFIED = 4096
_NO_KEYS = (
    "it publishes no signing key that can be used. "
    f"Give it one for any of {', '.join(ALGORITHMS)}, of 2048 bits or more if RSA"
)


class _KeyNotHeldError(UnauthenticatedError):
    """The token's key is not among those held. Fetching the keys again may find it."""


@dataclass(frozen=True, slots=True)
class _Held:
    publication: Publication
    until: float
    verified: dict[tuple[bytes, str], Claims] = field(default_factory=dict)
    """The claims of verified tokens, by digest and audience. New keys start a new cache."""


class Provider:
    """Only its own thread fetches, so that no caller blocks."""

    def __init__(self, discovery: Discovery, refresh_seconds: float) -> None:
        self.discovery, self._refresh_seconds = discovery, refresh_seconds
        self._held: _Held | None = None
        self._fault: str | None = None
        """Why the last fetch failed."""
        self._fetched = _shared_future()
        self._worker = Worker("sign-on", self._step)
        self._worker.start()

    def close(self) -> None:
        self._worker.stop()

    async def metadata(self) -> Mapping[str, Any]:
        """The discovery document."""
        if self._held is None:
            await self._fetch_again()
        if held := self._current():
            return held.publication.metadata
        raise self._unavailable()

    async def verify(self, token: str, audience: str) -> Claims:
        """Waits for a fetch if the token's key is not among those held."""
        try:
            return self.verify_now(token, audience)
        except _KeyNotHeldError:
            await self._fetch_again()
            return self.verify_now(token, audience)

    def verify_now(self, token: str, audience: str) -> Claims:
        """Verifies with the keys that are held, and never waits."""
        held = self._current()
        entry = hashlib.sha256(token.encode(errors="replace")).digest(), audience
        claims = held.verified.get(entry) if held else None
        if claims and time.time() < int(claims["exp"]) + _LEEWAY:
            return claims
        try:
            claims = self._decode(token, audience, held.publication.keys if held else ())
        except jwt.PyJWTError as error:
            raise UnauthenticatedError(_explained(error, audience)) from None
        if held:
            if len(held.verified) >= _MOST_VERIFIED:
                held.verified.clear()
            held.verified[entry] = claims
        return claims

    def _decode(self, token: str, audience: str, keys: tuple[jwt.PyJWK, ...]) -> Claims:
        header = _checked_header(token, self.discovery.issuer)
        key_id = header.get("kid")
        named = [key for key in keys if key_id in (None, key.key_id)]
        for key in (each for each in named if each.algorithm_name == header["alg"]):
            try:
                return jwt.decode(
                    token,
                    key,
                    [key.algorithm_name],
                    {"require": ["exp"]},
                    audience=audience,
                    issuer=self.discovery.issuer,
                    leeway=_LEEWAY,
                )
            except jwt.InvalidSignatureError:
                continue
        if named and key_id is not None:
            raise jwt.InvalidSignatureError
        if self._fault:
            raise self._unavailable()
        raise _KeyNotHeldError(
            "The token is signed with no key that the provider publishes. Sign in again."
        )

    def _current(self) -> _Held | None:
        held = self._held
        return held if held and time.monotonic() < held.until else None

    def _unavailable(self) -> UnavailableError:
        cause = self._fault or "it has not answered yet. Try again"
        return UnavailableError(f"Cannot use the provider {self.discovery.issuer}: {cause}.")

    async def _fetch_again(self) -> None:
        fetched = self._fetched
        self._worker.wake()
        await asyncio.wrap_future(fetched)

    def _step(self) -> None:
        self._refresh()
        self._worker.idle(0)  # This fetch serves those who asked during it.
        fetched, self._fetched = self._fetched, _shared_future()
        fetched.set_result(None)
        self._worker.sleep(PAUSE)
        if not self._fault:
            self._worker.idle(max(self._refresh_seconds - PAUSE, 0))

    def _refresh(self) -> None:
        before = (self._fault, self._held is None)
        try:
            publication = asyncio.run(self.discovery.fetch())
            lasting = _REFRESHES_HELD * max(self._refresh_seconds, PAUSE)
            self._held = _Held(publication, time.monotonic() + lasting)
            self._fault = None if publication.keys else _NO_KEYS
        except UnavailableError as error:
            self._fault = str(error)
        except Exception as error:  # Callers are told the cause.
            self._fault = f"{type(error).__name__}. Check --oidc-issuer, and HTTPS_PROXY if set"
        if self._worker.is_stopping or (self._fault, self._held is None) == before:
            return
        if self._fault:
            _log.warning("sign-on is failing", extra={"error": str(self._unavailable())})
        else:
            _log.info("sign-on works", extra={"issuer": self.discovery.issuer})


def _shared_future() -> Future[None]:
    """Marked as running, so that one waiter who gives up does not cancel it for all."""
    future: Future[None] = Future()
    future.set_running_or_notify_cancel()
    return future


def _checked_header(token: str, issuer: str) -> Mapping[str, Any]:
    """Refuses a token that no key could verify, so that it causes no fetch."""
    if len(token) > _LONGEST_TOKEN:
        raise UnauthenticatedError("The token is over 64 KiB. Have the provider send fewer groups.")
    unverified = jwt.decode_complete(token, options={"verify_signature": False})
    header: Mapping[str, Any] = unverified["header"]
    if header.get("alg") not in ALGORITHMS:
        raise UnauthenticatedError(
            f"The token's algorithm is not allowed. Have it signed with: {', '.join(ALGORITHMS)}."
        )
    kind = str(header.get("typ", "")).lower().removeprefix("application/")
    if kind.endswith("+jwt") and kind != "at+jwt":
        raise UnauthenticatedError("The token is for another purpose. Send an access token.")
    if unverified["payload"].get("iss") != issuer:
        raise UnauthenticatedError(f"The token is from another issuer. Get one from {issuer}.")
    return header


def _explained(error: jwt.PyJWTError, audience: str) -> str:
    """Our own message, because PyJWT's may quote the token."""
    match error:
        case jwt.ExpiredSignatureError():
            return "The token is expired. Sign in again."
        case jwt.ImmatureSignatureError():
            return "The token is not valid yet. Check the clocks of the server and the provider."
        case jwt.InvalidAudienceError() | jwt.MissingRequiredClaimError(claim="aud"):
            return f'The token is for another audience. Get one whose aud has "{audience}".'
        case jwt.MissingRequiredClaimError():
            return f"The token has no {error.claim} claim. Have the provider add it."
        case jwt.InvalidSignatureError():
            return "The token's signature does not fit the provider's key. Sign in again."
    return "The token is not a well-formed JWT. Send the whole of the provider's access token."
