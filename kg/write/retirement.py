"""Retires what a snapshot no longer lists. A guard refuses a loss that looks like a mistake."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from kg.errors import RefusedError
from kg.findings import Finding
from kg.ledger.ledger import Ledger
from kg.model import identity, names
from kg.model.entities import ENDS, EXPIRES_AT, Entity, expiry_of
from kg.model.foreign.names import CRAWL
from kg.model.names import counted
from kg.model.records import Record, Snapshot
from kg.model.references import Reference, candidates, locate
from kg.model.reports import HELD_BACK, CountedNames
from kg.model.statements import (
    IMPLIED,
    MISSING,
    NOTES,
    PLACEHOLDER,
    SYSTEM,
    Key,
    is_listed,
    maker_of,
)
from kg.model.types import LINEAGE
from kg.write import deletion
from kg.write.draft import Cause, Draft, links_of
from kg.write.schema import FaultError, Submission, written_name
from kg.write.staging import RecordBuffer, StagedInput, StatementKey

ALWAYS_ALLOWED = 10
"""The guard lets a snapshot retire this many, however small its source is."""
_STAND_INS = {IMPLIED, PLACEHOLDER}
_NOT_LISTING = (*_STAND_INS, *NOTES)
_Parts = dict[str, set[str]]
"""The parts of one source's statements, by entity id."""


@dataclass(frozen=True, slots=True)
class Retirement:
    snapshot: Snapshot
    going: _Parts
    missing: set[str]
    """What a crawl no longer sees."""
    warnings: list[Finding]

    def apply(self, draft: Draft) -> None:
        _retire(draft, self.snapshot.source, self.going, self.missing)


def unlisted(ledger: Ledger, snapshot: Snapshot, records: RecordBuffer) -> list[StatementKey]:
    """The source's statements that the write has not made. This reads all of them."""
    stated = ledger.sources.stated_by(snapshot.source, snapshot.parts)
    return [
        *records.unstated((i, snapshot.source, part) for i, part in stated if part not in NOTES)
    ]


def still_stated(ledger: Ledger, keys: Iterable[StatementKey]) -> list[StatementKey]:
    """Leaves out the statements that have gone since their keys were read."""
    return [
        key
        for key in keys
        if any(each.key == key[1:] and not each.retired for each in ledger.statements(key[0]))
    ]


def due(
    ledger: Ledger,
    snapshot: Snapshot,
    staged: StagedInput,
    waiting: list[Record],
    keys: Iterable[StatementKey],
    *,
    force: bool,
) -> Retirement | None:
    """Which of the `unlisted` statements go. `None` if a refused record makes that unknown."""
    draft, source = Draft(ledger), snapshot.source
    spared = _spared(draft, [*staged.refused_records, *waiting], source)
    if spared is None or (source in staged.unreadable_sources and snapshot.parts is None):
        return None
    missed: _Parts = defaultdict(set)
    unread, unseen, hidden = set(snapshot.spared), set(snapshot.out_of_sight), set()
    for entity_id, _, part in keys:
        subject = _subject(draft, entity_id, (source, part)) if unread or unseen else None
        if entity_id in spared or (subject and _lies_in(draft, subject, unread)):
            continue
        is_hidden = subject and _lies_in(draft, subject, unseen)
        if is_hidden:
            hidden.add(entity_id)
        if force or not is_hidden:
            missed[entity_id].add(part)
    going = _without_unread_parts(draft, snapshot, missed)
    leaving = {i for i, parts in going.items() if _is_leaving(draft, i, source, parts)}
    missing = leaving - hidden if snapshot.observes else set()
    other_crawls = {i: crawl for i in missing if (crawl := _other_crawl(draft, i, source))}
    missing -= other_crawls.keys()
    _keep_what_is_needed(draft, source, going, missing)
    warnings = [] if force else _left_out(draft, snapshot, hidden)
    warnings += _left_to_other_crawls(draft, source, other_crawls)
    return Retirement(snapshot, going, missing, warnings)


def _other_crawl(draft: Draft, entity_id: str, source: str) -> str | None:
    """A crawl of another file or server that has the entity too."""
    crawled = {each.text for each in draft.identities.names_of(entity_id) if each.tool == CRAWL}
    own = (s for s in draft.statements(entity_id).values() if s.keeps_alive and not s.is_stand_in)
    return min({s.source for s in own if not crawled.isdisjoint(s.names)} - {source}, default=None)


def _left_to_other_crawls(draft: Draft, source: str, other_crawls: dict[str, str]) -> list[Finding]:
    kept = defaultdict(list)
    for entity_id, crawl in other_crawls.items():
        kept[crawl].append(draft[entity_id].full_name)
    return [
        Finding(
            f"The catalog keeps {counted(len(full_names), 'asset')} that {source} no longer sees "
            f"and {crawl} does: {CountedNames.of(full_names)}. If the database has only moved, "
            f"run: catagraph sources remove {shlex.quote(crawl)}"
        )
        for crawl, full_names in sorted(kept.items())
    ]


def _stated(draft: Draft, entity_id: str, source: str) -> set[str]:
    """The parts in which a source does more than name the entity."""
    said = draft.statements(entity_id).values()
    return {s.part for s in said if s.source == source and not s.retired} - _STAND_INS - NOTES


def _without_unread_parts(draft: Draft, snapshot: Snapshot, missed: _Parts) -> _Parts:
    going: _Parts = {}
    families = tuple(part for part in snapshot.unread_parts if part.endswith(":"))
    for entity_id, unlisted in missed.items():
        if _stated(draft, entity_id, snapshot.source) - unlisted:
            unlisted -= set(snapshot.unread_parts)
            unlisted = {part for part in unlisted if not part.startswith(families)}
        if unlisted:
            going[entity_id] = unlisted
    return going


def _is_leaving(draft: Draft, entity_id: str, source: str, parts: set[str]) -> bool:
    """Whether it is an asset or a container of the source's, and will be no longer."""
    entity, stated = draft[entity_id], _stated(draft, entity_id, source)
    return not (entity.is_edge or entity.type.is_attached) and bool(stated) and stated <= parts


def _left_out(draft: Draft, snapshot: Snapshot, hidden: set[str]) -> list[Finding]:
    kept = [draft[i] for i in hidden if not (draft[i].is_edge or draft[i].type.is_attached)]
    if not kept:
        return []
    cure = f"with: {snapshot.command}" if snapshot.command else "with --force."
    message = (
        f"The catalog keeps {counted(len(kept), 'asset')} that this could not see: "
        f"{CountedNames.of(each.full_name for each in kept)}. Retire them {cure}"
    )
    return [Finding(message)]


class GuardError(RefusedError):
    """A write would retire too much of a source. `command` is what accepts that."""

    def __init__(self, source: str, loss: str, command: str | None) -> None:
        cure = f"accept it with: {command}" if command else "use --force."
        super().__init__([Finding(f"{loss}{HELD_BACK}{cure}")])
        self.source = source
        self.command = command or "the same command, and --force"


@dataclass(frozen=True, slots=True)
class SourceSize:
    assets: int
    edges: int

    @classmethod
    def of(cls, ledger: Ledger, source: str) -> "SourceSize":
        """How many assets and edges the source lists."""
        return cls(*ledger.sources.count_stated(source, _NOT_LISTING))


def _is_too_many(lost: int, had: int) -> bool:
    return lost > max(ALWAYS_ALLOWED, had / 5)


def check_expiries(ledger: Ledger, expired: Iterable[Submission]) -> None:
    """The guard for records whose `expiresAt` has passed, and which so delete their entities."""
    draft, lost, seen = Draft(ledger), Counter[str](), set()
    for submission in expired:
        record = submission.record
        entity = locate(draft, submission.type, names.split(submission.name))
        if entity is None or entity.deleted:
            continue
        earlier = draft.statements(entity.id).get((record.source, record.part))
        if earlier and expiry_of(earlier.body) == expiry_of(record.body):
            continue  # It was overruled.
        for each in (entity, *deletion.contents(draft, entity, hard=False, recursive=True)):
            if each.id not in seen:
                seen.add(each.id)
                said = draft.statements(each.id).values()
                lost.update({s.source for s in said if s.keeps_alive and not s.is_stand_in})
    for source, count in lost.most_common():
        if source != SYSTEM and _is_too_many(count, had := SourceSize.of(ledger, source).assets):
            loss = (
                f"An {EXPIRES_AT} that is already past would delete {count:,} of the {had:,} "
                f'assets of the source "{source}"'
            )
            raise GuardError(record.source, loss, None)


def passes_guard(ledger: Ledger, source: str, records: RecordBuffer) -> bool:
    """Whether a snapshot that is not yet stored passes, even if all that it may omit goes."""
    size = SourceSize.of(ledger, source)
    if max(size.assets, size.edges) <= ALWAYS_ALLOWED:
        return True
    for some in records.names_of(source):
        records.note_listed(source, _stored_ids(Draft(ledger), some))
    types = ledger.model.types
    omitted = Counter(
        kind == LINEAGE
        for _, kind in records.not_listed(source, ledger.sources.listed_by(source, _NOT_LISTING))
        if not types[kind].is_attached
    )
    return not (
        _is_too_many(omitted[False], size.assets) or _is_too_many(omitted[True], size.edges)
    )


def _stored_ids(draft: Draft, named: Iterable[tuple[int, str]]) -> Iterator[str]:
    """The entities that records of these ranks and names are about, where that is plain."""
    types = [*draft.model.types.values()]

    @cache
    def meant(text: str) -> list[str]:
        return [each.id for each in candidates(draft, Reference.of(text, draft.model))]

    for rank, name in named:
        if types[rank].name != LINEAGE:
            if entity := locate(draft, types[rank], names.split(name)):
                yield entity.id
        elif len(ends := name.split(" -> ")) == len(ENDS):
            starts, finishes = meant(ends[0]), meant(ends[1])
            if len(starts) == len(finishes) == 1:
                yield identity.edge_id(starts[0], finishes[0])


def check_guard(ledger: Ledger, retirement: Retirement, before: SourceSize) -> None:
    """Refuses a snapshot that retires too much. Its additions make up for what goes.

    So do those of earlier runs that did not finish, since they have retired nothing.
    """
    if loss := _excessive_loss(ledger, retirement, before):
        source = retirement.snapshot.source
        earlier = ledger.sources.size_before_run(source)
        if not earlier or _excessive_loss(ledger, retirement, SourceSize(*earlier)):
            message = f'This would retire {loss} of the source "{source}"'
            raise GuardError(source, message, retirement.snapshot.command)


def _excessive_loss(ledger: Ledger, retirement: Retirement, before: SourceSize) -> str | None:
    draft, going, source = Draft(ledger), retirement.going, retirement.snapshot.source
    assets = {i for i, parts in going.items() if _is_leaving(draft, i, source, parts)}
    edges = [draft[i] for i in going if draft[i].is_edge and _stated(draft, i, source) <= going[i]]

    def stays(end: str) -> bool:
        return end not in assets and not draft[end].deleted

    # An edge that goes together with one of its ends does not count.
    lost_edges = sum(all(map(stays, edge.end_ids)) for edge in edges)
    had_edges = before.edges - len(edges) + lost_edges
    if not (_is_too_many(len(assets), before.assets) or _is_too_many(lost_edges, had_edges)):
        return None
    now = SourceSize.of(ledger, source)
    is_most = len(assets) > max(ALWAYS_ALLOWED, before.assets / 2)
    if is_most or _is_too_many(len(assets) - (now.assets - before.assets), before.assets):
        return f"{len(assets):,} of the {before.assets:,} assets"
    if _is_too_many(lost_edges - (now.edges - before.edges), had_edges):
        return f"{lost_edges:,} of the {had_edges:,} edges"
    return None


def _subject(draft: Draft, entity_id: str, key: Key) -> Entity | None:
    """What a source has to read to know of a statement. For an edge, that is where it ends.

    If a routine makes the edge, it is the routine.
    """
    entity = draft[entity_id]
    if not entity.is_edge:
        return entity
    maker = maker_of(draft.statements(entity_id)[key])
    return draft.entity(identity.id_of(maker or entity.document["toEntity"]))


def _lies_in(draft: Draft, entity: Entity, full_names: set[str]) -> bool:
    return bool(full_names) and any(
        each.full_name in full_names for each in (entity, *draft.ancestors(entity))
    )


def _spared(draft: Draft, records: list[Record], source: str) -> set[str] | None:
    """The ids that refused records still list. `None` if a record does not say what it is about."""
    try:
        own = (record for record in records if record.source == source)
        return {entity_id for record in own for entity_id in _about(draft, record)}
    except (FaultError, AttributeError, KeyError, TypeError, UnicodeEncodeError):
        return None  # The record failed its schema, so it may have any form at all.


def _about(draft: Draft, record: Record) -> list[str]:
    entity_type = draft.model.type_named(record.body["entityType"])
    if entity_type and entity_type.name == LINEAGE:
        starts, ends = (
            candidates(draft, Reference.of(record.body[end], draft.model)) for end in ENDS
        )
        return [identity.edge_id(start.id, end.id) for start in starts for end in ends]
    parts = entity_type and written_name(entity_type, record.body)
    if not entity_type or not parts:
        raise FaultError("", "it has no name")
    entity = locate(draft, entity_type, parts)
    return [entity.id] if entity else []


def _is_last(draft: Draft, entity_id: str, source: str, parts: set[str]) -> bool:
    """Whether nothing but these statements keeps the entity alive."""
    said = draft.statements(entity_id).values()
    return not is_listed([s for s in said if s.source != source or s.part not in parts])


def _keep_what_is_needed(
    draft: Draft, source: str, going: _Parts, missing: Collection[str] = ()
) -> None:
    """A container stays while it holds anything, and a placeholder while anything names it."""
    deleted = {i for i, parts in going.items() if _is_last(draft, i, source, parts)}.union(missing)

    def is_needed(entity_id: str) -> bool:
        if any(stays(child.id) for child in draft.ledger.contents(entity_id)):
            return True
        users = draft.ledger.referrers(entity_id) if going[entity_id] <= _STAND_INS else []
        return any(stays(user) and still_names(user, entity_id) for user in users)

    def stays(entity_id: str) -> bool:
        return entity_id not in deleted and not draft[entity_id].deleted

    def still_names(user: str, entity_id: str) -> bool:
        """The edge that another entity's field makes lasts only as long as that field's value."""
        kept = {
            key: s
            for key, s in draft.statements(user).items()
            if not (s.source == source and s.part in going.get(user, ()))
            and not (s.source == SYSTEM and draft[user].is_edge and s.part != entity_id)
        }
        return bool(kept) and any(
            link.target_id == entity_id for link in links_of(draft[user], kept)
        )

    while needed := {i for i in deleted if not draft[i].is_edge and is_needed(i)}:
        deleted -= needed
        for entity_id in needed:
            del going[entity_id]


def lists(draft: Draft, source: str, entity: Entity) -> bool:
    return any(s.source == source and s.lists for s in draft.statements(entity.id).values())


def unlist(draft: Draft, source: str, entities: Iterable[Entity], *, stale: bool = False) -> None:
    """Makes a source list these no longer. With `stale`, it has looked and not found them."""
    going: _Parts = {}
    for entity in entities:
        statements = draft.statements(entity.id).values()
        if parts := {s.part for s in statements if s.source == source and s.lists}:
            going[entity.id] = parts
    missing = {i for i in going if stale and _is_sole_observer(draft, i, source)}
    _keep_what_is_needed(draft, source, going, missing)
    _retire(draft, source, going, missing)


def _is_sole_observer(draft: Draft, entity_id: str, source: str) -> bool:
    said = draft.statements(entity_id).values()
    return {s.source for s in said if s.keeps_alive and s.observed} == {source}


def _retire(draft: Draft, source: str, going: _Parts, missing: set[str]) -> None:
    for entity_id in missing.intersection(going):
        draft.note(entity_id, (source, MISSING), [draft.time], Cause(entity_id, source))
    for entity_id, parts in sorted(going.items()):
        cause = Cause(entity_id, source)
        keep_content = not draft[entity_id].is_edge and _is_last(draft, entity_id, source, parts)
        for part in parts:
            if keep_content and not draft.statements(entity_id)[source, part].annotates:
                draft.retire(entity_id, (source, part), cause, retired=True)
            else:
                draft.withdraw(entity_id, (source, part), cause)
