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
    """Those with dependants come first."""
    waived: list[Break] = field(default_factory=list)
    unchecked: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    strict: bool = False

    @property
    def passed(self) -> bool:
        is_doubtful = self.strict and bool(self.unchecked)
        return not (is_doubtful or any(each.impacted for each in self.breaking))

    def as_json(self) -> dict[str, Any]:
        lists = ("breaking", "waived", "unchecked", "warnings")
        rows = {name: [each.as_json() for each in getattr(self, name)] for name in lists}
        return {"passed": self.passed, **rows}
