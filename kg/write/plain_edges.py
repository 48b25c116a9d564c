"""A fast path for most of what a large catalog holds: plain edges.

A plain edge joins two live assets and names nothing else. If it is new, or is as its source last
stated it, there is nothing to merge, and it affects nothing. It is still expanded, and checked
against the shapes and policies. Any other edge goes through all the passes.
"""

from dataclasses import replace
from functools import cache

from kg.findings import Origin
from kg.ledger.entries import LedgerEntry, Link
from kg.ledger.ledger import Ledger
from kg.model import identity
from kg.model.entities import Change, Entity, encode
from kg.model.references import Reference, candidates
from kg.model.statements import Key, Statement
from kg.model.structure import Document
from kg.model.types import LINEAGE
from kg.runtime.store import Store
from kg.write.batch import Batch, RecordBatch
from kg.write.draft import Draft
from kg.write.enforcement import new_results
from kg.write.expansion import Neighbourhood, n_triples
from kg.write.schema import Submission
from kg.write.shapes import surely_conforms
from kg.write.staging import NameIndex, StatementKey

_KEYS = {"entityType", "fromEntity", "toEntity", "lineageDetails"}
_PlainEdges = dict[str, tuple[Submission, Document, tuple[str, str]]]


def take_out(store: Store, batch: RecordBatch) -> Batch:
    """Moves the plain edges into a batch of their own, which is checked and is stored first."""
    ledger, state = store.ledger, batch.state
    draft, edge_type = Draft(ledger), ledger.model.types[LINEAGE]
    plain = _plain(draft, batch.records, state.local_ids)
    stored, graph = ledger.with_statements(list(plain)), Neighbourhood(draft)
    same = _unchanged(plain, stored, state.names)
    changes: list[Change] = []
    statements: dict[StatementKey, Statement | None] = {}
    links: dict[Link, bool] = {}
    listed: dict[StatementKey, Origin | None] = {}
    additions, passed = [], set()
    for edge_id, (submission, body, ends) in plain.items():
        record = submission.record
        key = (edge_id, record.source, record.part)
        if edge_id in stored:
            if submission not in same:
                continue
        else:
            author, encoded = state.author or record.source, encode(body)
            edge = Entity(edge_id, edge_type, "", None, False, 1, draft.time, author, encoded)
            if not surely_conforms(graph, edge):
                continue
            changes.append(Change(None, edge))
            additions.append(n_triples(graph, edge))
            statements[key] = Statement(record.source, record.part, body, since=1)
            links[Link(ends[0], False, edge_id)] = links[Link(ends[1], False, edge_id)] = True
        listed[key] = record.origin
        passed.add(submission)
    taken = Batch(draft)
    if changes and new_results(store, graph, changes):
        taken.entry = LedgerEntry([], {}, {}, {})  # The passes will blame the right records.
        return taken
    state.names.note(listed)
    batch.records = [each for each in batch.records if each not in passed]
    batch.plain_created, batch.plain_unchanged = len(changes), len(listed) - len(changes)
    taken.entry, taken.additions = LedgerEntry(changes, statements, links, {}), additions
    return taken


def drop_unchanged(ledger: Ledger, batch: RecordBatch) -> int:
    """Removes the plain edges that are as their source last stated them. Returns how many."""
    plain = _plain(Draft(ledger), batch.records, batch.state.local_ids)
    same = _unchanged(plain, ledger.with_statements(list(plain)), batch.state.names)
    batch.state.names.note({key: each.record.origin for each, key in same.items()})
    batch.records = [each for each in batch.records if each not in same]
    return len(same)


def _unchanged(
    plain: _PlainEdges, stored: dict[str, tuple[bool, dict[Key, bytes]]], names: NameIndex
) -> dict[Submission, StatementKey]:
    same = {}
    for edge_id, (is_deleted, bodies) in stored.items():
        submission, body, _ = plain[edge_id]
        key = (edge_id, submission.record.source, submission.record.part)
        if not is_deleted and bodies.get(key[1:]) == encode(body):
            same[key] = submission
    return {same[key]: key for key in names.unstated(same)}


def _plain(draft: Draft, batch: list[Submission], local_ids: dict[str, str]) -> _PlainEdges:
    """The plain edges by id, with their bodies and ends. An edge stated twice is not plain."""
    structure = draft.model.types[LINEAGE].structure
    not_plain = structure.fields["lineageDetails"].inner.composite
    assets = draft.model.expand_targets(structure.fields["fromEntity"].targets)

    @cache
    def asset(given: str | Reference) -> str | None:
        reference = Reference.of(given, draft.model) if isinstance(given, str) else given
        if reference.id in local_ids:
            reference = replace(reference, id=local_ids[str(reference.id)])
        found = candidates(draft, reference, assets)
        return found[0].id if len(found) == 1 and not found[0].deleted else None

    plain, doubtful = {}, set()
    for submission in batch:
        record, given = submission.record, submission.record.body
        start, end = given["fromEntity"], given["toEntity"]
        start = asset(start if type(start) is str else Reference.of(start, draft.model))
        end = asset(end if type(end) is str else Reference.of(end, draft.model))
        if not (start and end):
            continue
        edge_id = identity.edge_id(start, end)
        is_plain = _KEYS.issuperset(given) and not_plain.isdisjoint(given.get("lineageDetails", ()))
        if (
            edge_id in plain
            or not is_plain
            or record.placeholders
            or record.partial
            or record.names
            or start == end
            or submission.unknown_fields
        ):
            doubtful.add(edge_id)
        body = given | {"fromEntity": identity.SCHEME + start, "toEntity": identity.SCHEME + end}
        del body["entityType"]
        plain[edge_id] = (submission, body, (start, end))
    return {edge_id: each for edge_id, each in sorted(plain.items()) if edge_id not in doubtful}
