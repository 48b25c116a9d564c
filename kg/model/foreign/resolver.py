"""Resolves a tool's name for an asset to the catalog's name, in a write or in a read."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain

from kg.model import names
from kg.model.entities import Entity
from kg.model.foreign import namespaces, platforms, urns
from kg.model.foreign.names import (
    DATAHUB,
    INEXACT_TOOLS,
    OPENLINEAGE,
    ForeignName,
    Location,
    Naming,
)
from kg.model.foreign.platforms import NO_DATABASE
from kg.model.foreign.services import Services
from kg.model.records import Correction, Reading
from kg.model.references import (
    Directory,
    alias_behind,
    by_name,
    known_to_tools,
    locate,
    merged_behind,
)
from kg.model.types import EntityType

_Parts = tuple[str, ...]
_Claim = tuple[str, str]
"""A tool, and its name for something."""
_REPEATING = (DATAHUB, OPENLINEAGE)
"""These tools' statements are rebuilt from the source state, so they can move to another entity."""


def _folded(parts: Iterable[str]) -> _Parts:
    return tuple(part.casefold() for part in parts)


class Resolver:
    """Resolves the names of one write. A name keeps the spelling that the catalog first saw.

    On a case-sensitive platform, names that differ only in case are still the same asset if they
    come from two tools, and one of those is known to change the case.
    """

    def __init__(self, directory: Directory, service: str | None = None) -> None:
        self.directory = directory
        self._services = Services(directory, service)
        self._resolved: dict[ForeignName, Naming] = {}
        self._reserved: set[_Parts] = set()
        self._met: dict[_Parts, dict[_Parts, set[_Claim]]] = defaultdict(dict)
        """The spellings in this write and who has used them, by type and folded name."""
        self._databases: dict[_Parts, dict[str, str]] = defaultdict(dict)
        """The databases named in this write and their full names, by service, schema and table."""
        self._joined: dict[str, str] = {}
        """The full names of tables that become part of others in this write."""
        self._corrections: list[Correction] = []

    def assign(self, location: Location, service: str) -> None:
        """Uses the service that the user has named for a location."""
        self._services.assign(location, service)

    def is_assigned(self, location: Location) -> bool:
        return self._services.is_assigned(location)

    @property
    def has_used_service(self) -> bool:
        return self._services.has_used_one

    def reserve(self, given: Iterable[ForeignName]) -> None:
        """Reserves names whose letter case is exact, so that no other resolves to them."""
        for name in given:
            self._reserved.add(self._parts(name))

    def resolve(self, name: ForeignName) -> Naming:
        if name not in self._resolved:
            self._resolved[name] = self._resolve(name)
        return self._resolved[name]

    def free(self, name: ForeignName) -> None:
        """Makes a name mean a new entity, instead of the entity that once had this name."""
        naming = self.resolve(name)
        parts = [*names.split(naming.full_name)[:-1], names.printable(name.path[-1])]
        self._resolved[name] = naming._replace(full_name=names.join(parts))

    @property
    def corrected(self) -> set[str]:
        """The ids of the entities that a name has turned out not to mean."""
        return {each.known.id for each in self._corrections}

    def is_told_only_by(self, entity: Entity, tools: Collection[str]) -> bool:
        """Whether the entity is kept alive only by sources that know it by these tools' names."""
        identities = self.directory.identities
        known = identities.names_of(entity.id)
        senders = {source for each in known for source in identities.source_states(each.text)}
        return (
            all(k.tool in tools for k in known)
            and identities.defining_sources(entity.id) <= senders
        )

    def _resolve(self, name: ForeignName) -> Naming:
        """A name that parses as it did before keeps its entity, even if that entity has moved."""
        location, path = name.location, f"{name.type}:{names.join(map(names.printable, name.path))}"
        earlier = [k for k in self.directory.identities.known(name.text) if k.tool == location.tool]
        self._services.note_move(location, earlier)
        read, parts = (name.text, location.tool, location.text, path), self._parts(name)
        for known in () if self._services.is_assigned(location) else earlier:
            if known[:4] == read and (entity := self.directory.entity(known.id)):
                naming = Naming(*read, entity.type.name, entity.full_name)
                if not (other := self._by_schema(name, parts, naming)):
                    return naming
                break
        else:
            spelt = self._spelt(name, self.directory.model.types[name.type], parts, is_own=True)
            naming = Naming(*read, name.type, names.join(spelt))
            other = self._by_schema(name, parts, naming)
        naming = other or naming
        # These tools reveal a name's meaning piece by piece, so an earlier result may be wrong.
        for known in earlier if location.tool in INEXACT_TOOLS else ():
            if (meant := self.stored(naming)) is None or meant.id != known.id:
                self._corrections.append(Correction(known, naming))
        return naming

    def _by_schema(self, name: ForeignName, parts: _Parts, naming: Naming) -> Naming | None:
        """Matches a table's name that lacks a database with one that has it, if only one fits."""
        place, folded = name.location, _folded(parts)
        if name.type != "table" or not platforms.may_lack_database(place.platform):
            return None
        database, rest = folded[1], (folded[0], *folded[2:])
        found = dict(self._databases[rest])
        self._databases[rest][database] = naming.full_name
        if joined := self._joined.get(naming.full_name):
            return naming._replace(full_name=joined)
        has_moved = _folded(names.split(naming.full_name)) != folded
        if has_moved or place.tool not in _REPEATING or naming.full_name in found.values():
            return None
        alike = self.directory.ending_like(names.quote(parts[-1]))
        for entity in sorted(alike, key=lambda each: each.full_name != naming.full_name):
            own = _folded(names.split(entity.full_name))
            if entity.type.name == "table" and (own[0], *own[2:]) == rest and not entity.deleted:
                paths = (k.path for k in self.directory.identities.names_of(entity.id))
                told = (names.split(path.partition(":")[2])[0].casefold() for path in paths)
                found |= dict.fromkeys((own[1], *told), entity.full_name)
        found.pop(database, None)
        if len(found) != 1 or NO_DATABASE not in (database, *found):
            return None
        [full_name], stored = found.values(), self.stored(naming)
        if full_name == naming.full_name or (
            stored and not self.is_told_only_by(stored, _REPEATING)
        ):
            return None
        self._databases[rest][database], other = full_name, naming._replace(full_name=full_name)
        if stored:
            self._joined[naming.full_name] = full_name
            every = self.directory.identities.names_of(stored.id)
            self._corrections += (Correction(known, other) for known in every)
        return other

    def stored(self, naming: Naming) -> Entity | None:
        entity_type = self.directory.model.types[naming.type]
        return locate(self.directory, entity_type, names.split(naming.full_name))

    def readings(self, source: str) -> Iterator[Reading]:
        """Yields the bindings and corrections needed by the names resolved since the last call."""
        yield from self._services.readings(source)
        yield from self._corrections
        self._corrections = []

    def _parts(self, name: ForeignName) -> _Parts:
        """The parts of the full name.

        Tags, users and the like have no location, and so no service.
        """
        root, path = self.directory.model.types[name.type].root, map(names.printable, name.path)
        if not name.location.text:
            return tuple(path)
        return (*names.split(self._services.of(name.location, root)), *path)

    def _spelt(
        self, name: ForeignName, entity_type: EntityType, parts: _Parts, *, is_own: bool
    ) -> _Parts:
        """The catalog's spelling of the asset's name, if `is_own`, or of a container's."""
        met = self._met[(entity_type.name, *_folded(parts))]
        if parts in met:
            spelt = parts
        elif entity := locate(self.directory, entity_type, list(parts), exact=True):
            # Leave a former name to the write pipeline, which knows whether it is being reused.
            today = tuple(names.split(entity.full_name))
            spelt = parts if today != parts and self._was_renamed(entity_type, parts) else today
        elif (above := entity_type.parent_of(list(parts))) and name.location.text:
            holder = self._spelt(name, above[0], tuple(above[1]), is_own=False)
            under = tuple(entity_type.name_under(list(holder), parts[-1]))
            spelt = self._alike(name, entity_type, parts, under, is_own=is_own) or under
        else:
            spelt = parts
        if _folded(spelt) == _folded(parts):
            met.setdefault(spelt, set()).add((name.location.tool, parts[-1]))
        return spelt

    def _was_renamed(self, entity_type: EntityType, parts: _Parts) -> bool:
        """Whether the name relies on a former name within its service, and on no merge."""
        alias = alias_behind(self.directory, entity_type, list(parts))
        is_within = alias is not None and bool(alias.scope)
        return is_within and not merged_behind(self.directory, entity_type, list(parts))

    def _alike(
        self,
        name: ForeignName,
        entity_type: EntityType,
        parts: _Parts,
        under: _Parts,
        *,
        is_own: bool,
    ) -> _Parts | None:
        """The one existing spelling that can be this name. `under` has the container's spelling."""
        if entity := locate(self.directory, entity_type, list(under), exact=True):
            return tuple(names.split(entity.full_name))
        folds = platforms.named(name.location.platform).folds_case
        claims = {**self._met[(entity_type.name, *_folded(parts))]}
        wanted = dict.fromkeys(map(names.join, (under, parts)))
        for entity in chain.from_iterable(map(self.directory.in_any_case, wanted)):
            spelt = tuple(names.split(entity.full_name))
            if entity.type is entity_type:
                known = self.directory.identities.names_of(entity.id)
                if is_own and any(each.text == name.text for each in known):
                    return spelt
                claims[spelt] = claims.get(spelt, set()) | {(k.tool, k.text) for k in known}
        tool, is_reserved = name.location.tool, parts in self._reserved

        def may_be(spelt: _Parts) -> bool:
            others = {other for other, _ in claims[spelt]}
            if tool not in INEXACT_TOOLS and (
                spelt in self._reserved or (is_own and is_reserved and tool in others)
            ):
                return False
            return folds or _may_be_one(tool, others, is_own=is_own)

        fitting = [*filter(may_be, claims)]
        return min(fitting) if fitting and (folds or len(fitting) == 1) else None


def _may_be_one(tool: str, others: set[str], *, is_own: bool) -> bool:
    """On a case-sensitive platform, one tool never spells one asset in two ways."""
    if tool in INEXACT_TOOLS:
        return not is_own or tool not in others
    return bool(others) and others.issubset(INEXACT_TOOLS)


_OPEN_LINEAGE = re.compile(
    r"([\w+-]+://[^/ ]*?|arn:aws:glue:[\w-]+:\d+|bigquery|pubsub|unity-catalog)"
    r"(?:[/ ]|:(?!\d+(?:[/: ]|$)))(.+)",
    re.DOTALL,
)
DATASETS = ("table", "topic", "container", "searchIndex", "dashboardDataModel")
OWN_TYPES = {
    "corpuser": "user",
    "corpGroup": "team",
    "tag": "tag",
    "glossaryNode": "glossary",
    "glossaryTerm": "glossaryTerm",
    "domain": "domain",
    "dataProduct": "dataProduct",
}
"""A URN of these types may hold the catalog's full name."""


def meant_by(directory: Directory, text: str) -> Iterator[tuple[Entity, list[str]]]:
    """Yields the entities that a tool's name means, each with the path to any named part."""
    with suppress(urns.UrnError):
        if text.startswith(urns.PREFIX):
            urn, path = urns.parse(text), []
            if urn.type == "schemaField":
                urn, path = urns.parse(urn.parts[0]), urns.field_path(urn.parts[1])
            elif urn.type == "dataJob":
                urn, path = urns.parse(urn.parts[0]), [urn.parts[1]]
            if entity := by_urn(directory, urn):
                yield entity, path
            return
    match = _OPEN_LINEAGE.fullmatch(text)
    if match and (entity := _resolved(directory, namespaces.dataset(match[1], match[2]))):
        yield entity, []
    for separator in () if match else ": ":
        found = known_to_tools(directory, text.replace(separator, "/", 1))
        yield from ((entity, []) for entity in found)


def _resolved(directory: Directory, name: ForeignName) -> Entity | None:
    if known := known_to_tools(directory, name.text):
        return known[0]
    resolver = Resolver(directory)
    return resolver.stored(resolver.resolve(name))


def by_urn(directory: Directory, urn: urns.Urn) -> Entity | None:
    """The entity that a URN names. A job's URN gives its pipeline."""
    if known := known_to_tools(directory, urn.text):
        return known[0]
    if urn.type in OWN_TYPES:
        return next(iter(by_name(directory, urn.parts[0], [OWN_TYPES[urn.type]])), None)
    name = urns.asset(urn)
    return name and (by_service(directory, urn, name) or _resolved(directory, name))


def by_service(directory: Directory, urn: urns.Urn, name: ForeignName) -> Entity | None:
    """Resolves a URN that the catalog made, which starts with the service's name where needed."""
    if urn.type == "dataJob":
        urn = urns.parse(urn.parts[0])
    if urn.parts[2:] and urn.parts[2].upper() != urns.USUAL_ENVIRONMENT:
        return None
    for kind in DATASETS if urn.type == "dataset" else (name.type,):
        for service in directory.identities.services(directory.model.types[kind].root.name):
            platform, own = platforms.of_service(service), service.document["name"]
            if platform.name != name.location.platform:
                continue
            rest = urn.parts[1].removeprefix(f"{service.full_name}.")
            if rest != urn.parts[1] or (kind in DATASETS and platform.holds != kind):
                for path in _paths(kind, rest):
                    if found := by_name(directory, names.join([own, *path]), [kind]):
                        return found[0]
    return None


def _paths(kind: str, written: str) -> list[tuple[str, ...]]:
    if kind not in DATASETS:
        return [(written,)]
    usual = platforms.dataset_path(platforms.Platform("", holds=kind), written)[1]
    return [usual, tuple(written.split("/"))] if kind == "container" else [usual]
