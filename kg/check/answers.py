"""What `check` is asked, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from kg.findings import Finding
from kg.graph.answers import Node

Kind = Literal[
    "dropped", "narrowed", "renamed", "broken", "incompatible", "retyped", "loosened", "unmet"
]


@dataclass(frozen=True, slots=True)
class CheckOptions:
    source: str | None = None
    service: str | None = None
    sync: bool = False
    subject: str | None = None
    waive: Sequence[str] = ()
    strict: bool = False


@dataclass(frozen=True, slots=True)
class Break:
    type: str
    entity: str
    """The full name of an asset or a column, or a subject."""
    change: Kind
    details: list[str]
    impacted: list[Node]

    @property
    def fails(self) -> bool:
        """A registry refuses an incompatible schema, whoever reads it."""
        return bool(self.impacted) or self.change == "incompatible"

    def as_json(self) -> dict[str, Any]:
        return {
            "entity": self.entity,
            "type": self.type,
            "change": self.change,
            "details": self.details,
            "impacted": [node.as_json() for node in self.impacted],
        }


@dataclass(frozen=True, slots=True)
class CheckReport:
    breaking: list[Break] = field(default_factory=list)
    """Those that fail come first."""
    waived: list[Break] = field(default_factory=list)
    unchecked: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    waived_unchecked: list[Finding] = field(default_factory=list)
    failing_warnings: list[Finding] = field(default_factory=list)
    """In a strict check, those of the warnings that are about what the change touches."""

    @property
    def passed(self) -> bool:
        is_broken = any(each.fails for each in self.breaking)
        return not (is_broken or self.unchecked or self.failing_warnings)

    def as_json(self) -> dict[str, Any]:
        lists: dict[str, Sequence[Break | Finding]] = {
            "breaking": self.breaking,
            "waived": self.waived,
            "unchecked": self.unchecked,
            "waivedUnchecked": self.waived_unchecked,
            "warnings": self.warnings,
            "failingWarnings": self.failing_warnings,
        }
        rows = {name: [each.as_json() for each in found] for name, found in lists.items()}
        return {"passed": self.passed, **rows}
