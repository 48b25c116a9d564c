"""A push to another catalog: its target, what is remembered of it, its steps and its report."""

from hashlib import blake2b
from typing import Any, Literal, get_args
from urllib.parse import urlsplit

import orjson
from msgspec import field

from kg.errors import UsageError
from kg.findings import Finding
from kg.model import names
from kg.results import JsonStruct

Tool = Literal["datahub", "openmetadata", "catagraph"]
TOOLS: tuple[Tool, ...] = get_args(Tool)
Step = Literal["remove", "rename", "update"]

TOKEN_VARIABLE = "CATAGRAPH_PUSH_TOKEN"

REFERENCE, BARE_ID = "\0reference", "\0id"
"""In a request to OpenMetadata, the one key of an object that stands for an entity whose id at the
target is needed: with its type, or alone. The delivery looks it up."""


class Target(JsonStruct, frozen=True):
    to: Tool
    url: str

    @classmethod
    def of(cls, url: str, to: str) -> "Target":
        """Checks a user's words. The URL is stored and shown, so it may hold no secret."""
        if to not in TOOLS:
            cure = names.did_you_mean(to, TOOLS) or f" Use one of: {', '.join(TOOLS)}."
            raise UsageError(f'Cannot push to "{to}".{cure}')
        try:
            parts = urlsplit(url)
            is_url = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_url = False
        if not (is_url and url.isprintable() and " " not in url):
            raise UsageError("The target is a server's URL, such as https://catalog.example.com.")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise UsageError(
                f"The target's URL has no user, password or query. Put a token in {TOKEN_VARIABLE}."
            )
        path = parts.path.rstrip("/")
        if to != "datahub":
            path = path.removesuffix("/api/v1").removesuffix("/api")
        return cls(to, f"{parts.scheme}://{parts.netloc.lower()}{path}")

    def __str__(self) -> str:
        return f"{self.to} at {self.url}"


class PushCursor(JsonStruct, frozen=True):
    """How far a target is in step."""

    sources: tuple[str, ...] = ()
    """The sources that hold what came from the target."""
    peer: str = ""
    """The target's own id, if it tells one."""
    sequence: int = 0
    pending: tuple[str, ...] = ()
    """The ids that the target has refused, or has without some of their references."""
    generation: int = 0
    """Rises when everything has to be sent again."""


class SentState(JsonStruct, frozen=True, omit_defaults=True):
    """What a target has been told of one entity or edge. It names no other entity."""

    type: str
    generation: int
    name: str = ""
    """Its URN, or the part of its full name that follows its parent's."""
    parent_id: str | None = None
    digest: str = ""
    parts: dict[str, str] = field(default_factory=dict)
    """The digest of each aspect, or of each value that has to be taken back by a patch."""
    related: tuple[str, ...] = ()
    """For an edge, the ids of its ends, or of the entities whose aspects hold it."""
    is_own: bool = False
    """Whether a source here has defined it. Nothing else is deleted, erased or renamed there."""
    is_removed: bool = False
    must_move: bool = False
    """Whether it cannot be renamed there, so that it leaves its name and is made again."""
    erased: str | None = None
    """Once it is erased here, the digest of its name at the target. The name itself is gone."""


class Item(JsonStruct, frozen=True, omit_defaults=True):
    """One step's work for one entity or edge."""

    id: str
    type: str
    label: str
    """What a report calls it."""
    body: dict[str, Any] | None
    """What the target's protocol needs. With `None`, nothing is sent."""
    sent: SentState | None
    """What to remember afterwards. `None` forgets the entity."""
    is_incomplete: bool = False
    """Whether it leaves out a reference to something that the target does not have yet."""


class Items(JsonStruct, frozen=True):
    items: list[Item]
    from_target: int
    left_out: dict[str, int]


class PushBacklog(JsonStruct, frozen=True):
    """The ids that each step has to look at, in order."""

    through: int
    removed: list[str]
    renamed: list[str]
    changed: list[str]


class Note(JsonStruct, frozen=True):
    id: str
    sent: SentState | None


class CatalogIdentity(JsonStruct, frozen=True):
    id: str
    source: str
    """The source under which this catalog's pushes write to another Catagraph."""


class PushReport(JsonStruct, frozen=True):
    sent: int = 0
    """How many entities and edges were created or updated."""
    renamed: int = 0
    deleted: int = 0
    from_target: int = 0
    """How many changed entities and edges were not sent, because they came from the target."""
    left_out: dict[str, int] = field(default_factory=dict)
    """How many changed entities and edges of each type the target has no form for."""
    refused: list[Finding] = field(default_factory=list)
    """What the target did not take. The next push tries these again."""
    warnings: list[Finding] = field(default_factory=list)
    cursor: int = 0


def digest_of(value: object) -> str:
    return blake2b(orjson.dumps(value, option=orjson.OPT_SORT_KEYS), digest_size=10).hexdigest()
