"""What a tool's name would mean, for a read. The tool need not have written it."""

import re
from collections.abc import Iterator
from contextlib import suppress

from kg.model import names
from kg.model.entities import Entity
from kg.model.foreign import namespaces, platforms, urns
from kg.model.foreign.names import ForeignName
from kg.model.foreign.resolver import Resolver
from kg.model.references import Directory, by_name, known_to_tools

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
    """Each with the path to the column or task that is named, if one is."""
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
    """A job's is its pipeline."""
    if known := known_to_tools(directory, urn.text):
        return known[0]
    if urn.type in OWN_TYPES:
        return next(iter(by_name(directory, urn.parts[0], [OWN_TYPES[urn.type]])), None)
    name = urns.asset(urn)
    return name and (by_service(directory, urn, name) or _resolved(directory, name))


def by_service(directory: Directory, urn: urns.Urn, name: ForeignName) -> Entity | None:
    """The catalog's own URNs start with the service's name where the platform does not tell it."""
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
