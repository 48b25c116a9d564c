"""What a parsed schema offers, whatever its language."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from kg.languages.fields import Outline
from kg.languages.sources import Language


@dataclass(frozen=True)
class Conflict:
    """`path` is in the names of `Schema.fields`, and empty for the whole schema."""

    path: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class Sides:
    """What a reason calls the two schemas."""

    reader: str
    writer: str


class Schema(ABC):
    """Never changes once parsed, so threads may share it."""

    language: Language
    text: str
    """What a client is served by default."""
    identity: str
    """A digest of the meaning and its references, whatever the layout of the texts."""
    name: str | None
    description: str | None
    guesses: tuple[str, ...]
    """What lenient parsing had to assume."""

    @property
    def serialized(self) -> str:
        """What a client is served under `format=serialized`."""
        return self.text

    @property
    @abstractmethod
    def normalized(self) -> str:
        """One text for all the ways to write this schema."""

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        return self.guesses + self.outline().warnings

    def about(self, name: str | None) -> Self:
        """With this message's fields at the top, where a file can have several and has that one."""
        return self

    def reuses(self, latest: Self, label: str) -> list[Conflict]:
        """What the version before this one has reserved and this does not, in any direction."""
        return []

    def fields(self) -> list[dict[str, Any]]:
        """New `schemaField` documents, which the caller may change."""
        return self.outline().fields

    @abstractmethod
    def outline(self) -> Outline:
        """The fields, and what was left out of them."""

    @abstractmethod
    def decode(self, payload: bytes) -> object:
        """A JSON value for what follows the five framing bytes. Raises `UndecodableError`."""

    @abstractmethod
    def conflicts_with(self, writer: Self, sides: Sides) -> list[Conflict]:
        """Why this schema cannot read data written with another of its language."""
