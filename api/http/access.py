"""Who is calling, and whether they may."""

import hmac
import ipaddress
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kg import DeniedError, Token
from kg.model.actors import ROLES, TOKEN_PREFIX, Actor, Role, local_admin
from kg.runtime.server import ServerRuntime

from .errors import UnauthenticatedError

if TYPE_CHECKING:
    from .sign_on.callers import SignOn

_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")


class UnknownTokenError(UnauthenticatedError):
    """This node does not know the token. Another node may have just created it."""


@dataclass(frozen=True, slots=True)
class Caller:
    """`name` is `None` for the local admin: who has the data folder, or calls an open server."""

    name: str | None
    role: Role
    is_bot: bool = False
    teams: tuple[str, ...] = ()
    """The names of the teams that their groups at the provider map to."""

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def require(self, role: Role, action: str = "This") -> None:
        if not self.may(role):
            raise DeniedError(
                f"{action} needs the role {role}, and you have {self.role}. Ask an admin."
            )

    def acting_by(self, protocol: str, unnamed: str | None = None) -> Actor:
        if self.name is None:
            return local_admin(protocol, unnamed)
        return Actor(self.name, protocol, self.is_bot, self.may("admin"), self.teams)


LOCAL_ADMIN = Caller(None, "admin")
ANONYMOUS = Caller("", "reader")
"""The caller before authentication, and on a route that needs no role."""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Authenticator:
    def __init__(
        self, runtime: ServerRuntime, sign_on: "SignOn | None" = None, *, on_loopback: bool
    ) -> None:
        self.credential = secrets.token_urlsafe(32)
        """The local admin's token. It is written to the data folder."""
        self.sign_on = sign_on
        self._tokens = runtime.tokens
        self._tokens.remember()
        self._may_be_open = on_loopback and sign_on is None

    @property
    def is_open(self) -> bool:
        self._may_be_open = self._may_be_open and not self._tokens.any()
        return self._may_be_open

    async def admit(self, headers: Mapping[str, str]) -> Caller:
        """As `identify`, but it waits for the provider's keys if they have to be fetched."""
        if self.sign_on and is_jwt(secret := bearer(headers)):
            await self.sign_on.provider.verify(secret, self.sign_on.audience)
        return self.identify(headers)

    def identify(self, headers: Mapping[str, str]) -> Caller:
        """Never waits, so it may run on the event loop."""
        secret = bearer(headers)
        if hmac.compare_digest(secret.encode(), self.credential.encode()):
            return LOCAL_ADMIN
        if self.is_open:
            _require_local(headers)
            return LOCAL_ADMIN
        if self.sign_on and is_jwt(secret):
            claims = self.sign_on.provider.verify_now(secret, self.sign_on.audience)
            return self.signed_on(self.sign_on.caller(claims))
        if self.sign_on and not secret.startswith(TOKEN_PREFIX):
            raise UnauthenticatedError(
                "This server needs a bearer token: a signed JWT from "
                f"{self.sign_on.provider.discovery.issuer}, or one from: catagraph token create"
            )
        if not secret:
            raise UnauthenticatedError(
                "This server needs a bearer token. Make one with: catagraph token create"
            )
        token = self.valid_token(secret)
        return Caller(token.name, token.role, token.bot)

    def valid_token(self, secret: str) -> Token:
        token = self._tokens.find(secret)
        if token is None:
            raise UnknownTokenError("The token is not known here. Ask an admin for a new one.")
        if token.state != "valid":
            message = f"The token is {token.state}. Ask an admin for a new one."
            raise UnauthenticatedError(message, f"token:{token.name}")
        return token

    def signed_on(self, caller: Caller) -> Caller:
        """Denies a person who has a token's name: they would overwrite what that token wrote."""
        if caller.name and self._tokens.is_in_use(caller.name):
            raise DeniedError(
                f'The provider calls you "{caller.name}", which is the name of a token here. '
                "Ask an admin to revoke that token, or to rename you.",
                f"token:{caller.name}",
            )
        return caller


def bearer(headers: Mapping[str, str]) -> str:
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def is_jwt(secret: str) -> bool:
    """No token of our own has a dot."""
    return secret.count(".") == 2


def _require_local(headers: Mapping[str, str]) -> None:
    """Denies a call to an open server that another site's page or a proxy made over loopback."""
    host = headers.get("host", "")
    name = host if host.endswith("]") else host.rpartition(":")[0] or host
    is_typed_or_linked = headers.get("sec-fetch-dest") == "document"
    for is_foreign, what in (
        (not is_loopback(name), "under another name than localhost"),
        (headers.get("origin", f"//{host}").partition("//")[2] != host, "from another web page"),
        (
            headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_typed_or_linked,
            "from another web page",
        ),
        (any(header in headers for header in _PROXY_HEADERS), "through a proxy"),
    ):
        if is_foreign:
            raise DeniedError(
                f"This server has no tokens, so it cannot be called {what}. "
                "Make one with: catagraph token create"
            )
