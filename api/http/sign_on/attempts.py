"""One attempt to sign in at the provider."""

import base64
import hashlib
import hmac
import secrets

from api.http.errors import UnauthenticatedError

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
    """What binds a provider's answer to the browser that asked. It all follows from one secret."""

    def __init__(self, secret: str = "") -> None:
        self.secret = secret or secrets.token_urlsafe(32)
        self.state, self.nonce, self.verifier = (
            _encoded(hmac.digest(self.secret.encode(), use, "sha256"))
            for use in (b"state", b"nonce", b"verifier")
        )
        self.challenge = _encoded(hashlib.sha256(self.verifier.encode()).digest())


def refusal(error: str, description: str) -> UnauthenticatedError:
    """In the provider's own words."""
    said = f"{description.rstrip('.')} ({error})" if description else error
    cure = _CURES.get(error, "Try again, or ask an admin.")
    return UnauthenticatedError(f"The provider refused: {said}. {cure}")


def _encoded(digest: bytes) -> str:
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")
