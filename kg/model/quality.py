"""Tests of data quality: their types, and the result of one run."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypedDict

from msgspec import Meta

from kg.model import identity
from kg.model.entities import Entity
from kg.model.structure import Document

DEFINITION, CASE, SUITE = TYPES = ("testDefinition", "testCase", "testSuite")
STATUS = "testCaseStatus"

Status = Literal["Success", "Failed", "Aborted", "Queued"]
FAILING = ("Failed", "Aborted")
"""A test that could not run vouches for nothing."""
WITHHELD = "[withheld: it may quote the data]"
"""In place of the message of a test or a run."""

_Whole = Annotated[int, Meta(ge=0, le=2**53)]


class ResultValue(TypedDict, total=False):
    name: str
    value: str
    predictedValue: str


class Details(TypedDict, total=False):
    """Under OpenMetadata's names."""

    result: str
    """A sentence for people."""
    testResultValue: list[ResultValue]
    passedRows: _Whole
    failedRows: _Whole
    passedRowsPercentage: float
    failedRowsPercentage: float
    minBound: float
    maxBound: float


@dataclass(frozen=True, slots=True)
class Result:
    timestamp: _Whole
    """Milliseconds since 1970."""
    status: Status
    details: Details

    @property
    def rank(self) -> tuple[bool, int]:
        """The highest gives a case its status. A run that only waits has found nothing yet."""
        return self.status != "Queued", self.timestamp

    def as_json(self) -> Document:
        return {"timestamp": self.timestamp, STATUS: self.status, **self.details}


def column_path(case: Entity) -> list[str]:
    """The names that lead to the column which a case tests. Empty if it tests the whole asset."""
    return identity.path_of(case.document.get("column", ""))
