"""Tests of data quality: their types, and the result of one run."""

from dataclasses import dataclass, field
from typing import Any, Literal

from kg.model import identity
from kg.model.entities import Entity
from kg.model.structure import Document

DEFINITION, CASE, SUITE = TYPES = ("testDefinition", "testCase", "testSuite")
STATUS = "testCaseStatus"

Status = Literal["Success", "Failed", "Aborted", "Queued"]
FAILING = ("Failed", "Aborted")
"""A test that could not run vouches for nothing."""


@dataclass(frozen=True, slots=True)
class Result:
    timestamp: int
    """Milliseconds since 1970."""
    status: Status
    details: dict[str, Any] = field(default_factory=dict)
    """Under OpenMetadata's names, such as `result` for a sentence and `failedRows`."""

    def as_json(self) -> Document:
        return {"timestamp": self.timestamp, STATUS: self.status} | self.details


def column_path(case: Entity) -> list[str]:
    """The names that lead to the column which a case tests. Empty if it tests the whole asset."""
    return identity.path_of(case.document.get("column", ""))
