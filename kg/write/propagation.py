"""The pass `propagate_tags`: carries tags along column lineage.

A column has a derived tag exactly when lineage leads to it from a column that was given the tag.
What a change could have undone is first forgotten and then derived anew, so a cycle cannot keep a
tag alive.

A column that goes leaves its data in its copies, so those keep the tags that they had from it.
That lasts until the column that was given the tag no longer has it, or a person removes it.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain

from kg.model import identity
from kg.model.documents import Place, have_same_parts, part_iri, places
from kg.model.entities import ORIGINS, PROPAGATED, Change, Entity
from kg.model.filters import Selection
from kg.model.merging import removal_key
from kg.model.statements import DERIVED, EDITS, KEPT_TAGS, PEOPLE, SYSTEM, Statement
from kg.model.structure import Document, Structure
from kg.write.batch import Batch
from kg.write.draft import Cause, Draft

_Tags = dict[str, frozenset[str]]
"""For each tag, the columns that it comes from. All are IRIs."""
_Columns = dict[str, _Tags]
_Passed = tuple[str, str, frozenset[str]]
"""A column, a tag that it passes on, and where that comes from."""
_Kept = tuple[str, str, str]
"""A copy, the tag that it keeps, and the column that was given that tag."""
_TAG_TYPES = ("classification", "tag")
_SETTINGS = ("propagates", "mutuallyExclusive")


@dataclass(frozen=True, slots=True)
class _ColumnTags:
    """What one column says about tags."""

    stated: list[str]
    derived: _Tags
    masks: list[str]


def propagate_tags(batch: Batch) -> None:
    batch.merger.merge_again(_propagate(batch.draft, batch.merger.changes()))


def _propagate(draft: Draft, changes: Sequence[Change]) -> list[str]:
    """Restates derived tags after these changes. Returns the ids whose statements changed."""
    if not any(map(_may_matter, changes)):
        return []
    few = draft.ledger.listing.few
    stored = (each for kind in _TAG_TYPES for each in few(Selection(kind, having="propagates")))
    changed = (change.after for change in changes if change.after.type.name in _TAG_TYPES)
    is_used = any(each.document.get("propagates") for each in chain(changed, stored))
    return _Propagation(draft, changes).run() if is_used else []


def _may_matter(change: Change) -> bool:
    """A quick test that spares most small writes the query."""
    before, after = change.before, change.after
    if change.erased or after.type.name in _TAG_TYPES:
        return True
    if after.is_edge:
        return _mappings(before) != _mappings(after)
    if before and before.deleted != after.deleted:
        return True
    return not (before and have_same_parts(after.type.structure, before.document, after.document))


def _fields(structure: Structure, document: Document, iri: str) -> Iterator[Place]:
    return (place for place in places(structure, document, iri) if place.structure.is_field)


def _column_tags(entity: Entity | None) -> dict[str, _ColumnTags]:
    if entity is None or not (b'"tagFQN"' in entity.encoded or b'"masks"' in entity.encoded):
        return {}
    found = {}
    for place in _fields(entity.type.structure, entity.document, entity.iri):
        tags, masks = place.value.get("tags", []), place.value.get("masks", [])
        if tags or masks:
            stated = [each["tagFQN"] for each in tags if ORIGINS not in each]
            origins = ((each["tagFQN"], each.get(ORIGINS)) for each in tags)
            found[place.node] = _ColumnTags(
                stated, {t: frozenset(o) for t, o in origins if o}, masks
            )
    return found


def _mappings(edge: Entity | None) -> list[Document]:
    details = edge.document.get("lineageDetails", {}) if edge and not edge.deleted else {}
    return details.get("columnsLineage", [])  # type: ignore[no-any-return]


def _mapped_edges(draft: Draft, changed: dict[str, list[str]], entity_id: str) -> list[Entity]:
    stored = draft.ledger.referrers(entity_id, fields_only=True)
    found = map(draft.entity, dict.fromkeys(stored + changed[entity_id]))
    return [each for each in found if each and each.is_edge and _mappings(each)]


def _removed_by_people(draft: Draft, entity_id: str) -> set[tuple[str, str]]:
    entity, edits = draft[entity_id], draft.statements(entity_id).get((PEOPLE, EDITS))
    edited = _fields(entity.type.structure, edits.body, entity.iri) if edits else ()
    return {(p.node, tag) for p in edited for tag in p.value.get(removal_key("tags"), ())}


def _tag_and_containers(draft: Draft, tag: str) -> list[Entity]:
    """The tag, and then what holds it."""
    entity = draft[identity.id_of(tag)]
    return [entity, *draft.ancestors(entity)]


class _Propagation:
    def __init__(self, draft: Draft, changes: Sequence[Change]) -> None:
        self._draft = draft
        self._changes = changes
        self._changed_edges: dict[str, list[str]] = defaultdict(list)
        for edge in (change.after for change in changes if _mappings(change.after)):
            for end in edge.end_ids:
                self._changed_edges[end].append(edge.id)
        self._derived: dict[str, _Columns] = {}
        self._causes: dict[str, Cause] = {}
        # A cached method would make a cycle, and keep each batch's draft until a full collection.
        self._column_tags = cache(lambda entity_id: _column_tags(draft.entity(entity_id)))
        self._edges = cache(partial(_mapped_edges, draft, self._changed_edges))
        self._removed = cache(partial(_removed_by_people, draft))
        self._with_containers = cache(partial(_tag_and_containers, draft))
        self._parts = cache(draft.parts)
        self._kept: dict[str, set[_Kept]] = {}
        self._newly_kept: dict[str, set[_Kept]] = defaultdict(set)

    def run(self) -> list[str]:
        for change in self._changes if self._draft.keeps_tags else ():
            self._keep(change)
        forgotten = self._forget()
        self._settle(forgotten)
        for entity_id in forgotten:  # A tag that lineage derives again need not be kept.
            self._kept[entity_id] = {
                (column, tag, origin)
                for column, tag, origin in self._noted(entity_id)
                if origin not in self._derived[entity_id].get(column, {}).get(tag, ())
            }
        self._settle([entity_id for entity_id in forgotten if self._kept[entity_id]])
        return [entity_id for entity_id in self._derived if self._restate(entity_id)]

    def _settle(self, entity_ids: list[str]) -> None:
        """Derives the tags of these, and of what lies downstream, until nothing changes."""
        waiting, queued = deque(entity_ids), set(entity_ids)
        while waiting:
            queued.remove(entity_id := waiting.popleft())
            if entity_id not in self._derived:
                self._kept[entity_id] = self._noted(entity_id)
            derived = self._arriving(entity_id)
            for column, tag, origin in self._kept.get(entity_id, ()):
                tags = derived.setdefault(column, {})
                tags[tag] = tags.get(tag, frozenset()) | {origin}
            if derived != self._derived_at(entity_id):
                self._derived[entity_id] = derived
                fresh = [each for each in self._next(entity_id) if each not in queued]
                queued.update(fresh)
                waiting += fresh

    def _keep(self, change: Change) -> None:
        """Notes the tags that a change's lost columns had passed on."""
        draft, before = self._draft, change.before
        if before is None or before.deleted or change.erased:
            return
        if before.is_edge:
            self._keep_unplaced(before)
            return
        lost = [
            each
            for each in self._passed_on(_column_tags(before), _derived_in(_column_tags(before)))
            if self._today(each[0]) is None
        ]
        if not lost:
            return
        stored = map(draft.stored, draft.ledger.referrers(before.id, fields_only=True))
        for edge in (each for each in stored if each and each.is_edge and _mappings(each)):
            for made, tag, origins in _carried(lost, _mappings(edge)):
                self._newly_kept[identity.id_of(made)] |= {(made, tag, each) for each in origins}

    def _keep_unplaced(self, edge: Entity) -> None:
        """A mapping may use a column's new name before an observer has seen the old one go."""
        column_tags = _column_tags(self._draft.stored(edge.end_ids[0])) if _mappings(edge) else {}
        if not column_tags:
            return
        copies = {
            mapping["toColumn"].casefold()
            for statement in self._draft.statements(edge.id).values()
            for mapping in statement.body.get("lineageDetails", {}).get("columnsLineage", ())
            if not all(map(self._today, mapping.get("fromColumns", ())))
        }
        passed = self._passed_on(column_tags, _derived_in(column_tags))
        for made, tag, origins in _carried(passed, _mappings(edge)):
            if made.casefold() in copies:
                self._newly_kept[identity.id_of(made)] |= {(made, tag, each) for each in origins}

    def _noted(self, entity_id: str) -> set[_Kept]:
        """The kept tags that still hold, by today's names."""
        draft, found = self._draft, set()
        noted = draft.statements(entity_id).get((SYSTEM, KEPT_TAGS))
        for column, tag, origin in (*(noted.note if noted else ()), *self._newly_kept[entity_id]):
            holder, label = draft.entity(identity.id_of(origin)), draft.entity(identity.id_of(tag))
            copy = self._parts(entity_id).find(column)
            if not (copy and holder and label) or label.deleted or self._stops(copy, tag):
                continue
            if holder.id in draft.identity_changes.merges:
                origin = origin.replace(holder.id, draft.identity_changes.merges[holder.id])
            today = self._today(origin)
            column_tags = self._column_tags(identity.id_of(origin)).get(today or "")
            is_tagged = today is None or (column_tags and tag in column_tags.stated)
            if is_tagged and self._propagates(tag):
                found.add((copy, tag, today or origin))
        return found

    def _today(self, column: str) -> str | None:
        """A column's IRI after any renames, or `None` if it has gone."""
        entity_id = identity.id_of(column)
        return None if self._draft[entity_id].deleted else self._parts(entity_id).find(column)

    def _holders_of_kept(self, entity_id: str) -> list[str]:
        """The entities that keep a tag which was given to one of this one's columns."""
        others = self._draft.ledger.referrers(entity_id, fields_only=True)
        holders = (each for each in others if not self._draft[each].is_edge)
        return [each for each in holders if (SYSTEM, KEPT_TAGS) in self._draft.statements(each)]

    def _forget(self) -> list[str]:
        """Clears the derived tags of each affected entity, and of those downstream of it."""
        waiting: deque[str] = deque()
        for change in self._changes:
            for entity_id in self._starts(change):
                self._causes.setdefault(entity_id, self._draft.touched[change.after.id])
                waiting.append(entity_id)
        while waiting:
            entity_id = waiting.popleft()
            if entity_id not in self._derived and self._draft.entity(entity_id):
                waiting += self._next(entity_id) if self._derived_at(entity_id) else ()
                self._derived[entity_id] = {}
        return list(self._derived)

    def _starts(self, change: Change) -> Iterator[str]:
        before, after = change.before, change.after
        if after.is_edge:
            # Ends without tags have nothing to undo. They are visited if tags arrive.
            is_changed = _mappings(before) != _mappings(after)
            if change.erased or (is_changed and any(map(self._column_tags, after.end_ids))):
                yield after.end_ids[1]
        elif after.type.name in _TAG_TYPES:
            if before and any(before.document.get(k) != after.document.get(k) for k in _SETTINGS):
                tags = (after, *self._draft.descendants(after))
                for tagged in (i for tag in tags for i in self._draft.ledger.referrers(tag.id)):
                    yield from (tagged, *self._downstream(tagged))
        else:
            if _column_tags(before) != self._column_tags(after.id):
                yield from (after.id, *self._downstream(after.id))
            yield from self._holders_of_kept(after.id) if before else ()

    def _downstream(self, entity_id: str) -> list[str]:
        ends = (edge.end_ids for edge in self._edges(entity_id))
        return [end for start, end in ends if start == entity_id]

    def _next(self, entity_id: str) -> list[str]:
        """The entities downstream. Their changes get the same cause."""
        found = self._downstream(entity_id)
        for each in found:
            self._causes.setdefault(each, self._causes[entity_id])
        return found

    def _derived_at(self, entity_id: str) -> _Columns:
        if entity_id in self._derived:
            return self._derived[entity_id]
        return _derived_in(self._column_tags(entity_id))

    def _propagates(self, tag: str) -> bool:
        """Whether the tag or a container of it has `propagates` on, and none has it off."""
        said = {each.document.get("propagates") for each in self._with_containers(tag)}
        return True in said and False not in said

    def _passed_on(self, column_tags: dict[str, _ColumnTags], derived: _Columns) -> list[_Passed]:
        stated = [
            (iri, tag, frozenset([iri]))
            for iri, each in column_tags.items()
            for tag in each.stated
            if self._propagates(tag)
        ]
        return stated + [(iri, *each) for iri, tags in derived.items() for each in tags.items()]

    def _arriving(self, entity_id: str) -> _Columns:
        found: _Columns = defaultdict(dict)
        for edge in (each for each in self._edges(entity_id) if each.end_ids[1] == entity_id):
            start = edge.end_ids[0]
            leaving = self._passed_on(self._column_tags(start), self._derived_at(start))
            for made, tag, origins in _carried(leaving, _mappings(edge)):
                if not self._stops(made, tag):
                    found[made][tag] = found[made].get(tag, frozenset()) | origins
        return dict(found)

    def _stops(self, column: str, tag: str) -> bool:
        """Whether the column has, masks or excludes the tag, or a person has removed it there."""
        entity_id, labels = identity.id_of(column), self._with_containers(tag)
        own = self._column_tags(entity_id).get(column, _ColumnTags([], {}, []))
        parents = (self._with_containers(each)[1] for each in own.stated)
        return (
            tag in own.stated
            or any(each.iri in own.masks for each in labels)
            or any(p.id == labels[1].id and p.document.get("mutuallyExclusive") for p in parents)
            or (column, tag) in self._removed(entity_id)
        )

    def _restate(self, entity_id: str) -> bool:
        draft, key, cause = self._draft, (SYSTEM, DERIVED), self._causes[entity_id]
        entity, kept = draft[entity_id], self._kept[entity_id]
        draft.note(entity_id, (SYSTEM, KEPT_TAGS), [*map(list, sorted(kept))], cause)
        body = _body(entity.type.structure, entity.document, entity.iri, self._derived[entity_id])
        if body:
            return draft.state(entity, Statement(*key, body, partial=True), cause)
        return draft.withdraw(entity_id, key, cause)


def _derived_in(column_tags: dict[str, _ColumnTags]) -> _Columns:
    return {iri: each.derived for iri, each in column_tags.items() if each.derived}


def _carried(leaving: list[_Passed], mappings: list[Document]) -> Iterator[_Passed]:
    """The tags that these columns pass on, at the columns that are made from them."""
    whole, partly = _readers(mappings if leaving else [])
    for iri, tag, origins in leaving:
        for made in partly[iri].union(*(whole[each] for each in _with_holders(iri))):
            yield made, tag, origins


def _with_holders(column: str) -> Iterator[str]:
    """The column, and the structs that it is in."""
    while column:
        yield column
        column = column.rpartition("/")[0]


def _readers(mappings: list[Document]) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    """For each column, what is made from it, and what is made from it or from a field of it."""
    whole, partly = defaultdict(set), defaultdict(set)
    for mapping in mappings:
        for source in mapping.get("fromColumns", ()):
            whole[source].add(mapping["toColumn"])
            for each in _with_holders(source):
                partly[each].add(mapping["toColumn"])
    return whole, partly


def _body(structure: Structure, value: Document, iri: str, derived: _Columns) -> Document:
    """The amendment that gives these tags to the columns in a document."""
    tags = derived.get(iri, {})
    labels = [
        {"tagFQN": tag, "labelType": PROPAGATED, ORIGINS: sorted(tags[tag])} for tag in sorted(tags)
    ]
    body: Document = {"tags": labels}
    for field in (structure.fields[name] for name in value if derived):
        if field.is_named_list or (field.is_nested and not field.many):
            parts = [
                inner | ({"name": part["name"]} if field.many else {})
                for part in field.values(value[field.name])
                if (inner := _body(field.inner, part, part_iri(iri, field, part, 0), derived))
            ]
            body[field.name] = parts if field.many or not parts else parts[0]
    return {name: held for name, held in body.items() if held}
