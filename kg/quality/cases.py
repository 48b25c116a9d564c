"""The test cases that a reference stands for, with their latest results."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator

from kg.errors import UsageError
from kg.ledger.ledger import Ledger
from kg.ledger.listing import Selection
from kg.model import identity, names
from kg.model.entities import Entity
from kg.model.finder import Ref, Subject, find
from kg.model.quality import CASE, DEFINITION, FAILING, STATUS, SUITE, column_path
from kg.model.types import EntityType
from kg.quality.answers import Case, QualityReport
from kg.quality.results import shown

_MOST = 1_000_000
_OF_ONE_CASE = 20


def report(
    ledger: Ledger,
    ref: Ref | None,
    *,
    failing: bool,
    results: int | None,
    limit: int,
    is_admin: bool,
) -> QualityReport:
    if not (limit >= 0 and (results or 0) >= 0 and limit * (results or 1) <= _MOST):
        raise UsageError(f"Ask for 0 to {_MOST:,} cases and results in all.")
    counts: Counter[str] = Counter()

    def wanted(cases: Iterable[Entity]) -> Iterator[Entity]:
        for case in cases:
            counts[case.document.get(STATUS, "NotRun")] += 1
            if not failing or _fails(case):
                yield case

    with ledger.snapshot():
        subject = None if ref is None else find(ledger, ref)
        if results is None:
            results = _OF_ONE_CASE if subject and subject.entity.type.name == CASE else 1
        found = wanted(cases_of(ledger, subject) if subject else ledger.live_entities([CASE]))
        first = heapq.nsmallest(limit + 1, found, lambda case: (not _fails(case), case.full_name))
        cases = [_case(ledger, each, results, is_admin=is_admin) for each in first[:limit]]
    return QualityReport(dict(sorted(counts.items())), cases, len(first) > limit)


def cases_of(ledger: Ledger, subject: Subject) -> Iterable[Entity]:
    """The live ones. Read them within a snapshot."""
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
    """A broker and a warehouse may have one name."""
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
        shown(ledger, case, ledger.results.of(case.id, results), is_admin=is_admin),
    )
