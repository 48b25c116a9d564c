"""Time limits as users write them, and what they are told about retention."""

from dataclasses import dataclass
from typing import Any

from kg.errors import UsageError
from kg.model import times

FOREVER = "forever"
ENTITIES = "entities"
"""Beside the kinds, in a count of what has expired: those that `expiresAt` deleted."""

_UNITS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_LONGEST = 36_500 * _UNITS["d"]


def seconds_in(limit: str) -> int | None:
    if limit == FOREVER:
        return None
    if (seconds := times.seconds_in(limit)) and seconds <= _LONGEST:
        return seconds
    raise UsageError(
        f"{limit!r} is no time limit. Write a number and s, m, h, d or w, from 1s to 36500d, "
        f"or {FOREVER}."
    )


def spelt(seconds: int | None) -> str:
    if seconds is None:
        return FOREVER
    return next(f"{seconds // size}{unit}" for unit, size in _UNITS.items() if not seconds % size)


@dataclass(frozen=True, slots=True)
class RetentionStatus:
    limits: dict[str, str]
    """By kind: a time such as `90d`, or `forever`."""
    earliest_cursor: int
    earliest_time: int | None
    """Milliseconds since 1970, once versions have expired."""
    held_back_by: list[str]
    """The webhooks, and each `kafka:<topic>`, whose backlog keeps versions beyond their limit."""
    refused: list[str]
    """Why entities whose `expiresAt` has passed are still there."""
    purging: bool = False
    """Whether erased text may still be in the files of the node that answers."""

    def as_json(self) -> dict[str, Any]:
        return {
            "limits": self.limits,
            "earliestCursor": self.earliest_cursor,
            "earliestTime": self.earliest_time,
            "heldBackBy": self.held_back_by,
            "refused": self.refused,
            "purging": self.purging,
        }


@dataclass(frozen=True, slots=True)
class RetentionReport:
    expired: dict[str, int]
    """How many, of `entities` and of each kind that has a limit."""
    status: RetentionStatus

    def as_json(self) -> dict[str, Any]:
        return {"expired": self.expired} | self.status.as_json()
