"""Who acts on the catalog, and by which way in."""

import getpass
from dataclasses import dataclass
from typing import Literal, get_args

from kg.errors import UsageError
from kg.model.statements import PEOPLE, check_source

Role = Literal["reader", "editor", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
"""Each may do all that those before it may."""

TOKEN_PREFIX = "cg_"
LONGEST_NAME = 256

LOCAL = "local"
"""The protocol of a process that has opened the data folder."""
SCHEDULE = "schedule"
"""That of what the catalog does by itself: polls, and expiry."""
MCP = "mcp"
"""That of an assistant, which acts for someone."""


@dataclass(frozen=True, slots=True)
class Actor:
    """The name is the author of their versions, and the source of what they state by an API."""

    name: str
    protocol: str
    is_bot: bool = False
    is_admin: bool = False
    teams: tuple[str, ...] = ()
    """Those that their sign-on names, besides those that the catalog has them in."""
    is_local_admin: bool = False
    """Whether they have the data folder itself, so that no limit or approval could hold them."""

    @property
    def signature(self) -> str | None:
        """What a keeper ingests is put down to its source, and not to them."""
        return None if self.is_local_admin else self.name

    @property
    def source(self) -> str | None:
        """Of records that name none. An assistant's must not replace what its user has stated."""
        if self.protocol == MCP:
            return f"{MCP}:{self.signature}" if self.signature else MCP
        return self.signature


@dataclass(frozen=True, slots=True)
class BrowserSession:
    """Who is signed in to the web pages, and until when."""

    name: str
    role: Role
    bot: bool
    teams: tuple[str, ...]
    expires_at: int
    token_id: str | None = None
    """The token that the session was started with."""
    terms: str | None = None
    """Without a token, a digest of the sign-on settings that gave the role."""

    @property
    def subject(self) -> str:
        return f"{'token' if self.token_id else 'user'}:{self.name}"


def is_actor_name(name: str) -> bool:
    """Whether someone may act under this name, which also becomes the name of a source."""
    try:
        check_source(name)
    except UsageError:
        return False
    return len(name) <= LONGEST_NAME and name == name.strip()


def local_admin(protocol: str = LOCAL, name: str | None = None) -> Actor:
    """Unless named, the user who runs this process."""
    return Actor(name or _user(), protocol, is_admin=True, is_local_admin=True)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return PEOPLE
