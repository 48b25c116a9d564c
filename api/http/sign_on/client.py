"""The pages as a client of the provider: the authorization code flow, with PKCE."""

import base64
import hashlib
import hmac
import os
import secrets
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import httpx
import msgspec

from kg import UnavailableError, UsageError

from ..errors import UnauthenticatedError
from ..settings import Settings

if TYPE_CHECKING:  # PyJWT is slow to import.
    from .provider import Claims, Provider

SECRET_VARIABLE = "CATAGRAPH_OIDC_CLIENT_SECRET"
"""The secret has no flag, because other users can see a process's flags."""
STANDARD_ERRORS = (
    "access_denied",
    "invalid_request",
    "invalid_scope",
    "server_error",
    "temporarily_unavailable",
    "unauthorized_client",
    "unsupported_response_type",
)
_CURES = {
    "invalid_client": "Have an admin check --oidc-client-id and the client's secret.",
    "invalid_scope": "Have an admin check --oidc-scopes.",
}


class Attempt:
    """One sign-in's `state`, `nonce` and PKCE pair, all derived from a secret in a cookie."""

    def __init__(self, secret: str = "") -> None:
        self.secret = secret or secrets.token_urlsafe(32)
        self.state, self.nonce, self.verifier = (
            _encoded(hmac.digest(self.secret.encode(), use, "sha256"))
            for use in (b"state", b"nonce", b"verifier")
        )
        self.challenge = _encoded(hashlib.sha256(self.verifier.encode()).digest())


def refusal(error: str, description: str) -> UnauthenticatedError:
    """The error for a sign-in that the provider refused, quoting its reason."""
    said = f"{description.rstrip('.')} ({error})" if description else error
    cure = _CURES.get(error, "Try again, or ask an admin.")
    return UnauthenticatedError(f"The provider refused: {said}. {cure}")


def _encoded(digest: bytes) -> str:
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")


class _Answer(msgspec.Struct):
    id_token: str = ""
    error: str = ""
    error_description: str | None = None


class OidcClient:
    def __init__(self, settings: Settings, provider: "Provider") -> None:
        self._id, self._provider = settings.oidc_client_id, provider
        self._scope = " ".join(dict.fromkeys(["openid", *settings.oidc_scopes.split()]))
        self._secret = _secret(settings.oidc_client_secret_file)
        self.issuer = provider.discovery.issuer

    async def address(self, attempt: Attempt, back: str) -> str:
        """Where a person signs in. The provider then sends them to `back`."""
        asked = {
            "response_type": "code",
            "client_id": self._id,
            "redirect_uri": back,
            "scope": self._scope,
            "state": attempt.state,
            "nonce": attempt.nonce,
            "code_challenge": attempt.challenge,
            "code_challenge_method": "S256",
        }
        endpoint = await self._endpoint("authorization_endpoint")
        return str(httpx.URL(endpoint).copy_merge_params(asked))

    async def redeem(self, attempt: Attempt, back: str, code: str) -> "Claims":
        """Exchanges the code for an ID token, and returns its claims."""
        fields = {"grant_type": "authorization_code", "code": code, "redirect_uri": back}
        answer = await self._post(fields | {"code_verifier": attempt.verifier})
        if answer.error:
            raise refusal(answer.error, answer.error_description or "")
        if not answer.id_token:
            raise UnauthenticatedError(
                "The provider sent no ID token. Have an admin allow this client the scope openid."
            )
        claims = await self._provider.verify(answer.id_token, self._id)
        if claims.get("nonce") != attempt.nonce:
            raise UnauthenticatedError("The ID token is of another sign-in. Try again.")
        is_shared = claims["aud"] not in (self._id, [self._id])
        if claims.get("azp", None if is_shared else self._id) != self._id:
            raise UnauthenticatedError(
                "The ID token was issued to another client. Have an admin check --oidc-client-id."
            )
        return claims

    async def _post(self, fields: dict[str, str]) -> _Answer:
        endpoint, basic = await self._endpoint("token_endpoint"), None
        metadata = await self._provider.metadata()
        methods = str(metadata.get("token_endpoint_auth_methods_supported"))
        if not self._secret:
            fields = fields | {"client_id": self._id}
        elif "client_secret_post" in methods and "client_secret_basic" not in methods:
            fields = fields | {"client_id": self._id, "client_secret": self._secret}
        else:
            basic = (quote(self._id, safe=""), quote(self._secret, safe=""))
        try:
            return await self._provider.discovery.post(endpoint, fields, basic, _Answer)
        except UnavailableError as error:
            raise self._unavailable(str(error)) from None

    async def _endpoint(self, name: str) -> str:
        address = str((await self._provider.metadata()).get(name))
        if not self._provider.discovery.is_safe(address):
            raise self._unavailable(f"its {name} is not an https URL. Have it publish one")
        return address

    def _unavailable(self, cause: str) -> UnavailableError:
        return UnavailableError(f"Cannot use the provider {self.issuer}: {cause}.")


def _secret(file: str) -> str:
    """The client's secret, which is empty for a public client."""
    if not file:
        return os.environ.get(SECRET_VARIABLE, "").strip()
    try:
        if secret := Path(file).read_text("utf-8").strip():
            return secret
        cause = "it is empty"
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "it is not text")
    raise UsageError(f"Cannot use {file}: {cause}. Put the client's secret there, and no more.")
