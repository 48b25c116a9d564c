"""Forgiving references, as people type them: `orders`, `Orders.email`, an id or an IRI."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from kg.errors import AmbiguousError, NotFoundError, UsageError
from kg.model import identity, names, quality, renames
from kg.model.documents import Place, named_parts, places
from kg.model.entities import Entity
from kg.model.foreign import resolver
from kg.model.limits import MAX_NAME_PARTS
from kg.model.model import Model
from kg.model.references import (
    Directory,
    Reference,
    by_id,
    by_name,
    candidates,
    likeliest,
    published,
    suggest,
)
from kg.model.structure import Document

Ref = str | Document
"""A full name, `type:name`, an id, an IRI, or a reference object."""

SEMANTIC_MODEL, SAVED_QUERY = "dbtSemanticModel", "dbtSavedQuery"
"""The `dataModelType` of what dbt's semantic layer defines."""
_MOST_CANDIDATES = 25


@dataclass(frozen=True, slots=True)
class Subject:
    """An entity, or the column, field or task that `path` leads to inside it."""

    entity: Entity
    path: tuple[str, ...] = ()

    @property
    def iri(self) -> str:
        return identity.iri(self.entity.id, self.path)

    @property
    def full_name(self) -> str:
        return ".".join([self.entity.full_name, *map(names.quote, self.path)])

    @property
    def place(self) -> Place:
        """Its object in the entity's document."""
        entity, iri = self.entity, self.iri
        found = places(entity.type.structure, entity.document, entity.iri)
        return next(each for each in found if each.node == iri)


def find(
    directory: Directory,
    ref: Ref,
    types: Collection[str] | None = None,
    *,
    deleted: bool = False,
) -> Subject:
    """The one thing that a reference means. An exact match beats a loose one."""
    if not isinstance(ref, str | dict):
        raise UsageError(f"A reference is a name, an id or an object, not {ref!r}.")
    reference = Reference.of(
        published(directory, ref) if isinstance(ref, str) else ref, directory.model
    )
    _require_text(reference)
    gone = None
    for found in _namesakes_last(_matches(directory, reference, types)):
        found = [_survivor(directory, subject) for subject in found]
        usable = [s for s in found if deleted or not s.entity.deleted]
        if usable:
            return _unless_mistaken(directory, reference, _only(reference, usable))
        gone = gone or next(iter(found), None)
        if gone and gone.full_name == reference.name:
            break
    if gone:
        name = gone.entity.typed_name
        raise NotFoundError(f"{gone.entity} is deleted. Bring it back with: undelete {name}")
    kind = names.words(reference.type) if reference.type else _in_words(directory.model, types)
    raise NotFoundError(f'No {kind} named "{reference.text}".{_hint(directory, reference, types)}')


def _in_words(model: Model, types: Collection[str] | None) -> str:
    """What was looked for. A whole family of types has one word."""
    wanted = set(types or ["entity"])
    for word, family in (("service", model.services), ("asset", model.expand_targets(("asset",)))):
        if wanted.issuperset(family):
            wanted = wanted.difference(family) | {word}
    return " or ".join(map(names.words, sorted(wanted)))


def find_entity(
    directory: Directory, ref: Ref, types: Collection[str] | None = None, *, deleted: bool = False
) -> Entity:
    return whole(find(directory, ref, types, deleted=deleted))


def find_part(entity: Entity, name: str) -> Subject:
    """An entity's column, field or task. Letter case matters only if it tells two apart."""
    parts = _inside(entity)
    if found := _alike(parts, names.split(name)):
        return _only(Reference(name, name), found)
    hint = names.did_you_mean(name, (names.join(part.path) for part in parts))
    raise NotFoundError(f'There is no column "{name}".{hint}')


def whole(subject: Subject) -> Entity:
    if subject.path:
        raise UsageError(
            f"{subject.full_name} is part of {subject.entity}, not an entity. "
            f"Name the {subject.entity.type.name}."
        )
    return subject.entity


def _namesakes_last(matches: Iterator[list[Subject]]) -> Iterator[list[Subject]]:
    """Puts tests and dbt's semantic models last, so that a table wins over one of its name."""
    later = []
    for found in matches:
        yield [each for each in found if not _gives_way(each.entity)]
        later.append([each for each in found if _gives_way(each.entity)])
    yield from later


def _gives_way(entity: Entity) -> bool:
    if entity.type.name == "dashboardDataModel":
        return entity.document.get("dataModelType") in (SEMANTIC_MODEL, SAVED_QUERY)
    return entity.type.name in quality.TYPES


def _survivor(directory: Directory, subject: Subject) -> Subject:
    entity = subject.entity.deleted and by_id(directory, subject.entity.id)
    return Subject(entity, subject.path) if entity else subject


def _require_text(reference: Reference) -> None:
    try:
        reference.text.encode()
    except UnicodeEncodeError:
        raise UsageError(f"{reference.text!a} is not valid Unicode. Use UTF-8.") from None


def _only(reference: Reference, subjects: list[Subject]) -> Subject:
    best = {entity.id for entity in likeliest([s.entity for s in subjects])}
    distinct = {s.iri: s for s in subjects if s.entity.id in best}
    if len(distinct) == 1:
        return distinct.popitem()[1]
    listed = sorted(f"{s.entity.type.name}:{s.full_name}" for s in distinct.values())
    if (more := len(listed) - _MOST_CANDIDATES) > 0:
        listed[_MOST_CANDIDATES:] = [f"and {more} more"]
    raise AmbiguousError(reference.text, listed)


def _unless_mistaken(directory: Directory, reference: Reference, subject: Subject) -> Subject:
    """Refuses a misleading match: `PII` means the classification, never the tag `dbtTags.pii`."""
    name, found = reference.name, subject.entity
    if name and found.parent_id and not reference.id and not subject.full_name.endswith(name):
        for other in directory.named(name):
            if other.type is found.type.root and other.type is not found.type and not other.deleted:
                raise UsageError(
                    f"{name} is a {other.type.name}, and a {found.type.name} is needed here. "
                    "Give the full name of one."
                )
    return subject


def _matches(
    directory: Directory, reference: Reference, types: Collection[str] | None
) -> Iterator[list[Subject]]:
    """Yields groups of matches, from the strictest reading of the reference to the loosest."""
    yield [Subject(entity) for entity in candidates(directory, reference, types)]
    head, _, fragment = reference.text.partition("#")
    entity_id = identity.parse_id(head)
    if fragment and entity_id and (entity := by_id(directory, entity_id)):
        path = identity.path_of(reference.text)
        yield [subject for subject in _inside(entity) if list(subject.path) == path]
    if reference.name is None:
        return
    name, wanted = reference.name, [reference.type] if reference.type else types
    yield _parts(name, lambda holder: by_name(directory, holder, wanted), _same)
    for entity, path in resolver.meant_by(directory, name):
        yield _alike(_inside(entity), path) if path else [Subject(entity)]
    yield [Subject(entity) for entity in _loosely(directory, name, wanted)]
    yield _parts(name, lambda holder: _loosely(directory, holder, wanted), _alike)
    for holders in (by_name, _loosely):
        yield [
            subject
            for holder, rest in _splits(name)
            for entity in holders(directory, holder, wanted)
            for subject in _renamed(directory, entity, rest)
        ]
    if reference.text != name:
        yield from _matches(directory, Reference(reference.text, reference.text), types)


def _loosely(directory: Directory, name: str, types: Collection[str] | None) -> list[Entity]:
    """The entities whose full name ends in `name`. Matches of whole parts in the same case win."""
    loose = f".{names.loosen(name)}"
    found = [
        entity
        for entity in directory.ending_like(name)
        if (types is None or entity.type.name in types)
        and f".{names.loosen(entity.full_name)}".endswith(loose)
    ]
    parts = names.split(name)

    def ends_in_these_parts(entity: Entity) -> bool:
        own = names.split(entity.full_name)
        return own[-len(parts) :] == parts or own[-1] == name

    return [entity for entity in found if ends_in_these_parts(entity)] or found


def _inside(entity: Entity) -> list[Subject]:
    nodes = named_parts(entity.type.structure, entity.document, entity.iri)
    return [Subject(entity, tuple(identity.path_of(node))) for node in nodes]


def _same(subjects: list[Subject], rest: list[str]) -> list[Subject]:
    return [subject for subject in subjects if list(subject.path) == rest]


def _alike(subjects: list[Subject], rest: list[str]) -> list[Subject]:
    loose = names.loosen(names.join(rest))
    return _same(subjects, rest) or [
        s for s in subjects if names.loosen(names.join(s.path)) == loose
    ]


def _renamed(directory: Directory, entity: Entity, path: list[str]) -> list[Subject]:
    """The column that used to have this path."""
    today = renames.todays_path(path, directory.identities.column_renames(entity.id))
    return _same(_inside(entity), [*today])


def _splits(name: str) -> Iterator[tuple[str, list[str]]]:
    """Yields each way to split a name into an entity's name and a path inside it."""
    parts = names.split(name)
    for length in range(min(len(parts) - 1, MAX_NAME_PARTS), 0, -1):
        yield names.join(parts[:length]), parts[length:]


def _parts(
    name: str,
    holders: Callable[[str], list[Entity]],
    select: Callable[[list[Subject], list[str]], list[Subject]],
) -> list[Subject]:
    return [
        subject
        for holder, rest in _splits(name)
        for entity in holders(holder)
        for subject in select(_inside(entity), rest)
    ]


def _hint(directory: Directory, reference: Reference, types: Collection[str] | None) -> str:
    if reference.name is None:
        return ""
    for holder, rest in _splits(reference.name):
        for entity in _loosely(directory, holder, None):
            if inside := [names.join(subject.path) for subject in _inside(entity)]:
                missing = names.join(rest)
                return f' The {entity} has no "{missing}".{names.did_you_mean(missing, inside)}'
    hint = suggest(directory, reference.name, [reference.type] if reference.type else types)
    if hint:
        return hint
    known = (
        [name for each in types for name in directory.names_near(each, reference.name, 500)]
        if types
        else directory.endings_near(reference.name, 500)
    )
    endings = {names.last_word(name): name for name in known}
    near = names.nearest(names.last_word(reference.name), endings)
    return f' Did you mean "{endings[near]}"?' if near else ""
