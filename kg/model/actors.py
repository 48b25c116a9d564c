"""Who acts on the catalog, in which role, and through which protocol."""

import getpass
from dataclasses import dataclass
from typing import Literal, get_args

from kg.errors import UsageError
from kg.model.statements import PEOPLE, check_source

Role = Literal["reader", "editor", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
"""A role may do everything that the roles before it may."""

TOKEN_PREFIX = "cg_"
LONGEST_NAME = 256

LOCAL = "local"
"""The protocol of a process that has opened the data folder."""
SCHEDULE = "schedule"
"""The protocol of the catalog's own work: polls and expiry."""
MCP = "mcp"
"""The protocol of an assistant that acts for a user."""


@dataclass(frozen=True, slots=True)
class Actor:
    """A caller. `name` is the author of their versions, and the source of their API writes."""

    name: str
    protocol: str
    is_bot: bool = False
    is_admin: bool = False
    teams: tuple[str, ...] = ()
    """The teams that their sign-on names, in addition to their teams in the catalog."""
    is_local_admin: bool = False
    """Whether they can open the data folder, in which case no limit or approval applies."""

    @property
    def signature(self) -> str | None:
        """The author to record. What the local admin ingests is credited to its source instead."""
        return None if self.is_local_admin else self.name

    @property
    def source(self) -> str | None:
        """The source of records that name none.

        An assistant has a source of its own, so that it never replaces what its user has stated.
        """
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
    """An admin who has the data folder. The default name is that of this process's user."""
    return Actor(name or _user(), protocol, is_admin=True, is_local_admin=True)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return PEOPLE
