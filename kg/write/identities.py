"""Decides what a name means: `alias`, `merge`, and a reader's bindings and corrections.

`moves.py` then moves the statements.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from kg.errors import NotFoundError, UsageError
from kg.findings import Finding
from kg.ledger.ledger import Ledger
from kg.model import identity, merging, names
from kg.model.documents import PartIndex, named_parts
from kg.model.entities import Change, Entity
from kg.model.foreign import namespaces, platforms
from kg.model.foreign.names import PERSON, REGISTRY, SQL, TOOL_LOCATION, Binding, KnownName
from kg.model.foreign.platforms import NO_DATABASE
from kg.model.records import Correction, NewBinding, Renaming
from kg.model.references import locate
from kg.model.statements import IMPLIED, PLATFORM, SYSTEM, Statement
from kg.write import deletion
from kg.write.draft import Cause, Draft
from kg.write.moves import EntityMover
from kg.write.placement import Placement
from kg.write.schema import FaultError, check_name


def bind(draft: Draft, bindings: Sequence[NewBinding]) -> None:
    for new in bindings:
        binding, kind = new.binding, draft.model.types[new.binding.service_type]
        if new.former_name and (former := locate(draft, kind, names.split(new.former_name))):
            draft.rename_by_source(former, binding.service, new.source)
        _bind(draft, binding, new.source)


def _bind(draft: Draft, binding: Binding, source: str) -> Entity:
    kind = draft.model.types[binding.service_type]
    service = Placement(draft).ensure(kind, names.split(binding.service))
    cause, platform = Cause(service.id, source), platforms.named(binding.platform)
    if not any(statement.lists for statement in draft.statements(service.id).values()):
        draft.state(service, Statement(source, IMPLIED, {}), cause)
    if "serviceType" not in service.document:
        is_usual = draft.model.types[platform.holds].root is kind
        body = {"serviceType": (is_usual and platform.service_type) or platform.name}
        draft.state(service, Statement(SYSTEM, PLATFORM, body), cause)
    draft.identity_changes.bindings[binding] = service.id
    return service


def correct(draft: Draft, corrections: Sequence[Correction | Renaming], author: str) -> None:
    mover, groups = EntityMover(draft, author), defaultdict(list)
    for each in corrections:
        if isinstance(each, Renaming):
            _rename(draft, each)
        else:
            groups[each.naming.type, each.naming.full_name, each.known.id].append(each)
    in_order = sorted(groups, key=lambda key: (draft.model.types[key[0]].rank, key))
    for key in in_order:
        known = [each.known for each in groups[key]]
        mover.move(known, draft.model.types[key[0]], names.split(key[1]), with_contents=True)
    mover.finish()


def _rename(draft: Draft, renaming: Renaming) -> None:
    entity = draft[renaming.entity_id]
    full_name = names.join([*names.split(entity.full_name)[:-1], renaming.name])
    if full_name != entity.full_name:
        draft.rename_by_source(entity, full_name, renaming.source)
    for name in renaming.freed:
        draft.set_former_name(entity, name, kept=False)
        draft.identity_changes.names.update(dict.fromkeys(draft.tool_names(entity, name), False))


def alias(draft: Draft, location: str, service: str, author: str) -> int:
    """Binds a location to a service. Returns how many entities' statements moved there."""
    try:
        check_name(service.encode().decode(), "")
    except (FaultError, UnicodeEncodeError):
        raise UsageError("The service needs a name of printable characters.") from None
    mover, moved = EntityMover(draft, author), 0
    for service_type, rows in _bindings_of(draft, location).items():
        kind, old = draft.model.types[service_type], {each.service for each in rows}
        named = names.join(kind.fit(names.split(service)) or ())
        for former in draft.aliases("", names.split(named)[-1]):
            if former.type == kind.name:  # The user means a service of that name.
                draft.set_alias(former, kept=False)
        for each in rows:
            target = _bind(draft, replace(each, service=named, provisional=False), SYSTEM)
        known: dict[Entity, list[KnownName]] = defaultdict(list)
        for name in draft.identities.names_at(rows[0].location):
            entity = draft[name.id]
            root = names.quote(names.split(entity.full_name)[0])
            if entity.type.root is kind and root in old - {target.full_name}:
                known[entity].append(name)
        for entity in sorted(known, key=lambda each: -len(each.full_name)):
            parts = _place_in(draft, target, entity, known[entity])
            mover.move(known[entity], entity.type, parts, with_contents=False)
        moved += len(known)
    mover.finish()
    return moved


def _place_in(draft: Draft, service: Entity, entity: Entity, known: list[KnownName]) -> list[str]:
    """The name that the tool wrote, if the service has it. Otherwise the entity keeps its own."""
    root = names.split(service.full_name)
    for kind, _, path in (each.path.partition(":") for each in known):
        if kind == entity.type.name and locate(draft, entity.type, [*root, *names.split(path)]):
            return [*root, *names.split(path)]
    return [*root, *names.split(entity.full_name)[1:]]


def _bindings_of(draft: Draft, written: str) -> dict[str, list[Binding]]:
    """A location's bindings by type of service. An unused location gets a person's binding."""
    every, found = draft.identities.bindings(), defaultdict(list)
    is_namespace = "://" in written and not written.startswith(("jobs:", f"{REGISTRY}:"))
    place = namespaces.location(written)
    location = place.text if is_namespace and all(b.location != written for b in every) else written
    for binding in every:
        if binding.location == location:
            found[binding.service_type].append(binding)
    if found:
        return found
    if written.startswith(f"{REGISTRY}:http"):
        place = place._replace(platform="kafka")
    match = TOOL_LOCATION.fullmatch(written)
    platform = platforms.named(match[2] if match and not is_namespace else place.platform)
    if not (written.isprintable() and (match or is_namespace or platform.service_type)):
        cure = names.did_you_mean(written, [each.location for each in every])
        raise NotFoundError(
            f"No tool has the location {written!r}.{cure or ' List them with: catagraph alias'}"
        )
    holds = "pipeline" if written.startswith("jobs:") else platform.holds
    kind = draft.model.types[holds].root.name
    return {kind: [Binding(location, PERSON, platform.name, kind, "", False)]}


def merge(draft: Draft, entity: Entity, survivor: Entity, author: str) -> list[Finding]:
    """Merges two entities. Returns a warning for each entity that loses columns by it."""
    if entity.id == survivor.id:
        raise UsageError(f"Both references mean the {entity}. Name two entities.")
    if entity.type is not survivor.type:
        raise UsageError(f"The {entity} and the {survivor} are not of one type. Name two that are.")
    if any(each.id == entity.id for each in draft.ancestors(survivor)):
        raise UsageError(f"The {entity} holds the {survivor}. Merge them the other way round.")
    deletion.refuse_built_in(draft, entity, "merged into another")
    mover = EntityMover(draft, author)
    mover.merge(entity, survivor)
    mover.finish()
    pairs = draft.identity_changes.merges.items()
    return [*filter(None, (_lost_parts(draft, *pair) for pair in pairs))]


def _lost_parts(draft: Draft, entity_id: str, survivor_id: str) -> Finding | None:
    entity, survivor = draft.stored(entity_id) or draft[entity_id], draft[survivor_id]
    structure, node = survivor.type.structure, survivor.iri
    kept = PartIndex(
        structure, merging.merge(structure, draft.statements(survivor_id).values()), node
    )
    had = named_parts(entity.type.structure, entity.document, node)
    lost = ", ".join(names.join(identity.path_of(iri)) for iri in had if not kept.find(iri))
    message = f"it lacks these of the {entity}, so what was said of them is not shown: {lost}."
    return survivor.finding(message) if lost else None


def left_without_database(ledger: Ledger, changes: Iterable[Change]) -> Iterator[Finding]:
    """Warns if another tool names a database, and SQL files have put its tables in `default`."""
    new = (each.after for each in changes if each.before is None)
    databases = (e for e in new if e.type.name == "database" and e.document["name"] != NO_DATABASE)
    for service, database in {names.split(e.full_name)[0]: e for e in databases}.items():
        start = f"{names.join([service, NO_DATABASE])}."
        near = (name for name in ledger.names_near("table", start, 20) if name.startswith(start))
        tables = (table for name in near for table in ledger.named(name))
        sources = {source for table in tables for source in ledger.identities.sources_of(table.id)}
        if not _is_of_sql(database.updated_by) and any(map(_is_of_sql, sources)):
            yield database.finding(
                f"SQL files were read before it was known, so their tables and lineage are in "
                f"{start[:-1]}. If they belong here, ingest them again."
            )


def _is_of_sql(source: str) -> bool:
    return source.startswith(f"{SQL}:")
