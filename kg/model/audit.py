"""The entries of the audit log, and the filter that selects them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from msgspec import field

from kg.errors import UsageError
from kg.model import names
from kg.model.entities import ChangeKind
from kg.results import JsonStruct

ACTIONS = {
    "entity": tuple(kind.value for kind in ChangeKind),
    "attempt": ("denied", "refused"),
    "proposal": ("made", "approved", "rejected", "withdrawn"),
    "subject": ("registered", "deleted", "erased", "configured"),
    "token": ("created", "revoked"),
    "session": ("started", "ended"),
    "policy": ("added", "removed"),
    "standard": ("added", "removed", "held", "released"),
    "model": ("added", "removed"),
    "webhook": ("added", "removed"),
    "channel": ("added", "removed"),
    "approval": ("required", "removed"),
    "limit": ("set", "removed"),
    "retention": ("set",),
    "crawl": ("saved", "started", "accepted", "removed"),
    "source": ("removed",),
    "alias": ("set",),
    "backup": ("started", "restored"),
}
"""An action is written as `token.created`."""
PROTOCOLS = (
    "local",
    "api",
    "web",
    "mcp",
    "openmetadata",
    "datahub",
    "openlineage",
    "registry",
    "schedule",
)


class AuditEntry(JsonStruct, frozen=True):
    number: int
    """Increases with each entry, and serves as a cursor."""
    time: int
    actor: str | None
    """`None` for a caller with no known token."""
    protocol: str
    action: str
    subject: str | None
    """What the action was done to. An erased entity is shown only by its id."""
    detail: str = ""
    entity_id: str | None = field(default=None, name="id")
    sequence: int | None = None
    """The sequence of the event that holds the full change."""
    fields: list[str] = field(default_factory=list)
    proposed: str = ""
    """For a step of a proposal, what the proposal changes."""
    comment: str = ""
    """For a decision on a proposal, the reason that was given."""

    @property
    def whole_detail(self) -> str:
        comment = self.comment and f'comment "{self.comment}"'
        return "; ".join(filter(None, (self.detail, self.proposed, comment)))


@dataclass(frozen=True, slots=True)
class AuditFilter:
    since: int | None = None
    until: int | None = None
    actor: str | None = None
    protocol: str | None = None
    action: str | None = None
    """An action such as `token.created`, or just its noun or its verb."""
    entity: str | None = None

    def __post_init__(self) -> None:
        if self.protocol not in (None, *PROTOCOLS):
            raise UsageError(
                f"Unknown protocol {self.protocol!a}. Use one of: {', '.join(PROTOCOLS)}."
            )
        if self.since is not None and self.until is not None and self.since > self.until:
            raise UsageError("The time of since is after that of until. Swap them.")

    def actions(self) -> list[str]:
        """The actions that `action` selects. Empty if there is no filter on actions."""
        every = [(noun, verb) for noun, verbs in ACTIONS.items() for verb in verbs]
        meant = [".".join(each) for each in every if self.action in (*each, ".".join(each))]
        if self.action is not None and not meant:
            known = {word for each in every for word in (*each, ".".join(each))}
            cure = names.did_you_mean(self.action, known) or f" Use one of: {', '.join(ACTIONS)}."
            raise UsageError(f"No action is called {self.action!a}.{cure}")
        return meant


class AuditPage(JsonStruct, frozen=True):
    entries: list[AuditEntry]
    """Newest first."""
    cursor: int | None
    """The `before` value that fetches older entries, if there are any."""


def paged(read: Callable[[int | None], AuditPage]) -> Iterator[AuditEntry]:
    """Iterates over all pages. The first is read at once, so a wrong filter fails at the call."""

    def rest(page: AuditPage) -> Iterator[AuditEntry]:
        yield from page.entries
        while page.cursor is not None:
            yield from (page := read(page.cursor)).entries

    return rest(read(None))
