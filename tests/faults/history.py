"""What a run records. Each write adds a value that is used once to a collection, named by `key`."""

from dataclasses import dataclass, field
from enum import Enum


class Outcome(Enum):
    ACKNOWLEDGED = "acknowledged"
    NOT_STORED = "not stored"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Write:
    node: str
    kind: str
    key: str
    value: str
    start: float
    end: float
    outcome: Outcome


@dataclass(frozen=True)
class Read:
    """A read that was answered. It asks for the whole collection, or `only` for one value."""

    node: str
    way: str
    key: str
    values: tuple[str, ...]
    start: float
    only: str | None = None


@dataclass(frozen=True)
class Failure:
    """An answer that is neither a success nor a plain "not found"."""

    node: str
    call: str
    status: int
    retry_after: str | None
    message: str


@dataclass(frozen=True)
class Event:
    """`values` are the values that the event adds, and `digest` is a hash of its content."""

    sequence: int
    values: tuple[str, ...]
    digest: str


@dataclass(frozen=True)
class Fault:
    """A fault lasts until each node has acknowledged writes again."""

    kind: str
    start: float
    end: float


@dataclass(frozen=True)
class State:
    """What one node holds at the end of the run."""

    collections: dict[str, tuple[str, ...]]
    events: tuple[Event, ...]
    triples: frozenset[str]
    problems: tuple[str, ...]
    """What `verify` found."""


@dataclass
class History:
    writes: list[Write] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    followed: dict[str, list[Event]] = field(default_factory=dict)
    """What each follower of the feed was sent, in that order."""
    faults: list[Fault] = field(default_factory=list)
    troubles: list[str] = field(default_factory=list)
    """Crashes, tracebacks, and what did not recover."""
    states: dict[str, State] = field(default_factory=dict)

    def writes_that_were(self, outcome):
        return [write for write in self.writes if write.outcome is outcome]
