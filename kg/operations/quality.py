"""Test cases and their latest results."""

import heapq
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Annotated, cast

from msgspec import field

from kg.errors import UsageError
from kg.ledger.ledger import Ledger
from kg.model import identity, names, samples
from kg.model.entities import Entity
from kg.model.filters import Selection
from kg.model.finder import Subject
from kg.model.quality import (
    CASE,
    DEFINITION,
    FAILING,
    STATUS,
    SUITE,
    WITHHELD,
    Details,
    Result,
    Run,
    Status,
    column_path,
)
from kg.model.types import EntityType
from kg.operations.base import Read, operation
from kg.operations.fields import Doc, Ref
from kg.operations.view import View
from kg.results import JsonStruct


class Case(JsonStruct, frozen=True):
    id: str
    name: str
    full_name: str = field(name="fullyQualifiedName")
    asset: str = field(name="entity")
    """The full name of the table or topic."""
    column: str | None
    definition: str | None = field(name="testDefinition")
    status: Status | None = field(name="testCaseStatus")
    """`None` until it has run."""
    results: list[Run]
    """The latest results, newest first."""


class QualityReport(JsonStruct, frozen=True):
    counts: dict[str, int]
    """The number of matching cases by status. Those without a status are `NotRun`."""
    cases: list[Case]
    """The failing ones first, and then by name."""
    truncated: bool


_MOST = 1_000_000
_OF_ONE_CASE = 20


@operation("tests", http="GET /tests", role="reader")
class ListTests(Read[QualityReport], frozen=True):
    """Test cases, the failing ones first, each with its latest results."""

    ref: Annotated[Ref | None, Doc("An asset, a container, a suite or a case.")] = None
    failing: Annotated[bool, Doc("Only the cases that failed or were aborted.")] = False
    results: Annotated[int | None, Doc("Results of each. By default 1, or 20 of one case.")] = None
    limit: Annotated[int, Doc("How many cases to list.")] = 1000

    def run(self, view: View) -> QualityReport:
        limit, results = self.limit, self.results
        if not (limit >= 0 and (results or 0) >= 0 and limit * (results or 1) <= _MOST):
            raise UsageError(f"Ask for 0 to {_MOST:,} cases and results in all.")
        counts: Counter[str] = Counter()

        def wanted(cases: Iterable[Entity]) -> Iterator[Entity]:
            for case in cases:
                counts[case.document.get(STATUS, "NotRun")] += 1
                if not self.failing or _fails(case):
                    yield case

        ledger, subject = view.ledger, None if self.ref is None else view.find(self.ref)
        if results is None:
            results = _OF_ONE_CASE if subject and subject.entity.type.name == CASE else 1
        found = wanted(_cases_of(ledger, subject) if subject else ledger.live_entities([CASE]))
        first = heapq.nsmallest(limit + 1, found, lambda case: (not _fails(case), case.full_name))
        is_admin = view.actor.is_admin
        cases = [_case(ledger, each, results, is_admin=is_admin) for each in first[:limit]]
        return QualityReport(dict(sorted(counts.items())), cases, len(first) > limit)


def _cases_of(ledger: Ledger, subject: Subject) -> Iterable[Entity]:
    """The subject's live test cases. Read them within a snapshot."""
    entity, kind = subject.entity, subject.entity.type.name
    if kind == CASE:
        return [entity]
    if kind == DEFINITION:
        users = ledger.referring(entity.id, [CASE], fields_only=False)
        return [case for case in users if case.document.get(DEFINITION) == entity.iri]
    if kind == SUITE:
        return filter(
            None, map(ledger.entity, map(identity.id_of, entity.document.get("tests", ())))
        )
    roots = {each.root for each in ledger.model.types[CASE].containers}
    if entity.type.root not in roots:
        raise UsageError(f"The {entity} has no tests. Name a table, a topic or what holds them.")
    return (
        case
        for case in ledger.listing.every(Selection(CASE, entity.full_name))
        if _lies_under(case, entity.type.root)
        and column_path(case)[: len(subject.path)] == list(subject.path)
    )


def _lies_under(case: Entity, service: EntityType) -> bool:
    """Checks the service's type, because a broker and a warehouse may share a name."""
    above = case.type.parent_of(names.split(case.full_name))
    return above is not None and above[0].root is service


def _fails(case: Entity) -> bool:
    return case.document.get(STATUS) in FAILING


def _case(ledger: Ledger, case: Entity, results: int, *, is_admin: bool) -> Case:
    document = case.document
    definition = DEFINITION in document and ledger.entity(identity.id_of(document[DEFINITION]))
    return Case(
        case.id,
        document["name"],
        case.full_name,
        names.join(names.split(case.full_name)[:-1]),
        names.join(column_path(case)) or None,
        definition.full_name if definition else None,
        document.get(STATUS),
        _runs(ledger, case, ledger.results.of(case.id, results), is_admin=is_admin),
    )


_COUNTS = ("passedRows", "failedRows", "passedRowsPercentage", "failedRowsPercentage")
_DBT_COUNT = re.compile(r"Got \d+ results?, configured to (fail|warn) if [<>=! ]+\d+")
_CRAWLED = ("messagesMatchSchema", "messageRateInBounds")
"""The tests of a crawl of Kafka, which quote no message."""


def results_of(
    view: View, case: Entity, limit: int, start: int = 0, end: int | None = None
) -> list[Run]:
    """A case's results between two times, newest first, with what the actor may see of each."""
    found = view.ledger.results.of(case.id, limit, start, end)
    return _runs(view.ledger, case, found, is_admin=view.actor.is_admin) if found else []


def _runs(ledger: Ledger, case: Entity, results: list[Result], *, is_admin: bool) -> list[Run]:
    asset = ledger.entity(str(case.parent_id))
    if asset and asset.type.name == "topic" and case.document["name"] in _CRAWLED:
        return [*map(Run.of, results)]
    counted = [*map(_counted, results)]
    if not (is_admin and asset) or counted == results:
        return [*map(Run.of, counted)]
    mask = samples.mask_of(asset, ledger.statements(asset.id), ledger.entity)
    # A database's error may quote any column.
    return [
        Run.of(
            bare if mask.hides(() if whole.status == "Aborted" else column_path(case)) else whole
        )
        for whole, bare in zip(results, counted, strict=True)
    ]


def _counted(result: Result) -> Result:
    details = {key: held for key, held in result.details.items() if key in _COUNTS}
    if message := result.details.get("result"):
        details["result"] = message if _DBT_COUNT.fullmatch(message) else WITHHELD
    return replace(result, details=cast(Details, details))
