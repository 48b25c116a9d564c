"""Tests of data quality: their types, and the result of one run."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypedDict, cast

from msgspec import Meta

from kg.model import identity
from kg.model.entities import Entity
from kg.results import JsonDict

DEFINITION, CASE, SUITE = TYPES = ("testDefinition", "testCase", "testSuite")
STATUS = "testCaseStatus"

Status = Literal["Success", "Failed", "Aborted", "Queued"]
FAILING = ("Failed", "Aborted")
"""An aborted test counts as failing, because it proves nothing."""
WITHHELD = "[withheld: it may quote the data]"
"""Replaces the message of a test or a run."""

_Whole = Annotated[int, Meta(ge=0, le=2**53)]


class ResultValue(TypedDict, total=False):
    name: str
    value: str
    predictedValue: str


class Details(TypedDict, total=False):
    """The details of a result, under OpenMetadata's names."""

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
        """The result that ranks highest sets a case's status. A queued run ranks below the rest."""
        return self.status != "Queued", self.timestamp


class Run(JsonDict):
    """A test result as users and OpenMetadata's API see it, with its details at the top level."""

    @classmethod
    def of(cls, result: Result) -> "Run":
        return cls({"timestamp": result.timestamp, STATUS: result.status, **result.details})

    @property
    def timestamp(self) -> int:
        return int(self["timestamp"])

    @property
    def status(self) -> Status:
        return cast(Status, self[STATUS])

    @property
    def details(self) -> Details:
        return cast(Details, {k: v for k, v in self.items() if k not in ("timestamp", STATUS)})


def column_path(case: Entity) -> list[str]:
    """The names that lead to the column which a case tests. Empty if it tests the whole asset."""
    return identity.path_of(case.document.get("column", ""))
