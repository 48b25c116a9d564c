"""Which entity a URN means, by all the aspects that have come for it so far."""

from typing import Any

from kg.formats.datahub import aspects
from kg.formats.dbt.governance import TAG_FAMILY
from kg.formats.dossiers import Dossiers
from kg.model import names
from kg.model.foreign import lookup, urns
from kg.model.foreign.names import DBT, ForeignName, Naming
from kg.model.foreign.resolver import Resolver
from kg.model.foreign.urns import NOWHERE, Urn
from kg.model.limits import MAX_NAME_PARTS
from kg.model.references import by_name

TAGS, GLOSSARY = "DataHubTags", "DataHub"
"""Where tags go, and terms that are in no node."""


class Namer:
    def __init__(self, dossiers: Dossiers, resolver: Resolver) -> None:
        self._dossiers = dossiers
        self._resolver = resolver
        self._named: dict[str, Naming | None] = {}
        self._holders: dict[str, str] = {}

    def of(self, urn: Urn) -> Naming | None:
        """A job's is its pipeline's. `None` for a type that becomes no entity."""
        if urn.text not in self._named:
            name = self._name(urn)
            self._named[urn.text] = name and self._resolver.resolve(name)
        return self._named[urn.text]

    def _aspect(self, urn: Urn, name: str) -> Any:
        held = (dossier.get("aspects", {}).get(name) for dossier in self._dossiers.every(urn.text))
        return aspects.read(name, next(filter(None, held), None))

    def _name(self, urn: Urn) -> ForeignName | None:
        if urn.type in lookup.OWN_TYPES:
            kind = lookup.OWN_TYPES[urn.type]
            return ForeignName(urn.text, NOWHERE, kind, self._own_path(urn))
        name = self._dataset(urn) if urn.type == "dataset" else urns.asset(urn)
        return name and (self._given_out(urn, name) or name)

    def _given_out(self, urn: Urn, name: ForeignName) -> ForeignName | None:
        """A URN that the catalog made for one of its entities has no location to bind."""
        directory = self._resolver.directory
        used = (
            directory.entity(k.id) for k in directory.identities.known(name.text) if not k.location
        )
        found = next(used, None)
        if found is None:
            found = lookup.by_service(directory, urn, name)
            if not found or (found.type.name, *names.split(found.full_name)[1:]) == (
                name.type,
                *name.path,
            ):
                return None
        return ForeignName(name.text, NOWHERE, found.type.name, tuple(names.split(found.full_name)))

    def _dataset(self, urn: Urn) -> ForeignName:
        """dbt's twin is the warehouse's table."""
        if urn.platform != DBT:
            return urns.dataset(urn, instance=self._instance(urn))
        told = (dossier["twin"] for dossier in self._dossiers.every(urn.text) if "twin" in dossier)
        if twin := next(iter([*self.twins(urn), *map(urns.parse, told)]), None):
            return self._dataset(twin)._replace(text=urn.text)
        adapter = self._aspect(urn, "datasetProperties").custom_properties.get("manifest_adapter")
        return urns.dataset(urn, adapter)

    def twins(self, urn: Urn) -> list[Urn]:
        """For a dataset of dbt those of a warehouse, and the other way round."""
        siblings = [*map(urns.parse, self._aspect(urn, "siblings").siblings)]
        upstreams = self._aspect(urn, "upstreamLineage").upstreams
        copied = (urns.parse(each.dataset) for each in upstreams if each.type == "COPY")
        alike = [c for c in copied if c.parts[1:2] and c.parts[1].lower() == urn.parts[1].lower()]
        return [
            other
            for other in (*siblings, *alike)
            if other.type == "dataset" and (other.platform == DBT) != (urn.platform == DBT)
            if urns.is_production(other.parts[2]) == urns.is_production(urn.parts[2])
        ]

    def _instance(self, urn: Urn) -> str | None:
        instance = self._aspect(urn, "dataPlatformInstance").instance
        return urns.parse(instance).parts[-1] if instance else None

    def _own_path(self, urn: Urn, depth: int = 0) -> tuple[str, ...]:
        """Of two URNs with one name, the later has its id after the name."""
        path, kind = self._path(urn, depth), lookup.OWN_TYPES[urn.type]
        if kind in ("user", "team", "tag") or urn.parts[0] in (path[-1], names.join(path)):
            return path
        directory, read = self._resolver.directory, f"{kind}:{names.join(path)}"
        stored = [
            known.text
            for entity in by_name(directory, names.join(path), [kind])
            for known in directory.identities.names_of(entity.id)
            if known.path == read and not entity.deleted
        ]
        holder = self._holders.setdefault(read, min(stored, default=urn.text))
        is_own = urn.text in (holder, *stored)
        return path if is_own else (*path[:-1], f"{path[-1]} ({urn.parts[0]})")

    def _path(self, urn: Urn, depth: int = 0) -> tuple[str, ...]:
        """Terms and domains often have a random id, and so go by the name in their aspect."""
        key, kind = urn.parts[0], lookup.OWN_TYPES[urn.type]
        info = self._aspect(urn, aspects.PROPERTIES[urn.type][0])
        if kind in ("user", "team"):
            return (key.removeprefix("@") or key,)
        directory = self._resolver.directory
        for own in by_name(directory, key, [kind]):
            is_as_told = info.name in ("", own.document.get("displayName", own.document["name"]))
            if is_as_told or kind == "tag" or not directory.identities.known(urn.text):
                return tuple(names.split(own.full_name))
        name = info.name or key
        match kind:
            case "tag" if key.startswith(f"{DBT}:") and key[4:]:
                return TAG_FAMILY, key[4:]
            case "tag":
                return TAGS, key
            case "glossaryTerm":
                glossary = self._above(info.parent_node, "glossaryNode", depth) or (GLOSSARY,)
                return (*glossary, name)
            case "domain":
                return (*self._above(info.parent_domain, "domain", depth), name)
        return (name,)

    def _above(self, text: str, kind: str, depth: int) -> tuple[str, ...]:
        if depth >= MAX_NAME_PARTS:
            raise urns.UrnError("its parents make a cycle. Remove one.")
        parent = urns.parse(text) if text else None
        return self._own_path(parent, depth + 1) if parent and parent.type == kind else ()
