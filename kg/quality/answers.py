"""What `tests` returns."""

from dataclasses import dataclass
from typing import Any

from kg.model.quality import STATUS, Result, Status


@dataclass(frozen=True, slots=True)
class Case:
    id: str
    name: str
    full_name: str
    asset: str
    """The full name of the table or topic."""
    column: str | None
    definition: str | None
    status: Status | None
    """`None` until it has run."""
    results: list[Result]
    """The latest ones, newest first."""

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "name": self.name,
            "fullyQualifiedName": self.full_name,
            "entity": self.asset,
            "column": self.column,
            "testDefinition": self.definition,
            STATUS: self.status,
            "results": [result.as_json() for result in self.results],
        }


@dataclass(frozen=True, slots=True)
class QualityReport:
    counts: dict[str, int]
    """Of all the cases that were asked about, by status. Those without one are `NotRun`."""
    cases: list[Case]
    """The failing ones first, and then by name."""
    truncated: bool

    def as_json(self) -> dict[str, Any]:
        cases = [case.as_json() for case in self.cases]
        return {"counts": self.counts, "cases": cases, "truncated": self.truncated}
