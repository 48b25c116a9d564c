"""A DCAT catalog as a storage service, and its datasets as containers."""

import re
from collections.abc import Callable, Iterator
from pathlib import PurePath

from pyoxigraph import Quad

from kg.findings import Finding, Origin
from kg.formats.dcat.graph import (
    DATASETS,
    PREFIXES,
    Graph,
    as_name,
    is_address,
    stock_description,
    text_of,
    vocabulary_nodes,
)
from kg.formats.dcat.places import TITLES, EntityName, EntityNames, Mentions, email_of, iri_field
from kg.formats.rdf import skos
from kg.formats.rdf.parsing import UNMAPPED, local_name, split
from kg.model import names
from kg.model.entities import encode
from kg.model.model import BUILT_IN
from kg.model.records import Reading, Record
from kg.model.references import Directory
from kg.model.structure import Document
from kg.model.terms import shorten
from kg.model.types import LINEAGE

_PART = "dcat"
"""DCAT says little of an asset, so it does not replace what else its source has said."""
_LISTS = ("dcat:dataset", "dcat:service", "dcat:resource")
_UPSTREAM = ("prov:wasDerivedFrom", "dct:source")
_HIERARCHY = ("dct:isPartOf", "skos:inScheme", "skos:topConceptOf", "skos:broader")

_Records = Iterator[tuple[Document, list[Document]]]
"""Records, each with its placeholders."""


def read(
    triples: list[Quad], file: str, source: str, directory: Directory | None
) -> Iterator[Reading]:
    concepts, others = split(triples, vocabulary_nodes(triples))
    vocabulary = skos.Vocabulary(concepts, file, source, directory)
    yield from vocabulary.readings()
    graph = Graph(others)
    places = EntityNames(graph, directory, vocabulary.placed)
    for body, placeholders in _DcatReader(graph, places, file, directory).records():
        yield Record(body, Origin(file), source, _PART, placeholders=tuple(placeholders))
    for predicate, count in sorted(graph.unread().items()):
        name = shorten(predicate.removeprefix(UNMAPPED), PREFIXES)
        times = "once" if count == 1 else f"{count:,} times"
        message = f"{name} was left out {times}: the catalog has no free field for it."
        yield Finding(message, file=file)


class _DcatReader:
    def __init__(
        self, graph: Graph, places: EntityNames, file: str, directory: Directory | None
    ) -> None:
        self._graph, self._model = graph, directory.model if directory else BUILT_IN
        self._places = places
        self._unnamed = as_name(PurePath(file).name.partition(".")[0].strip("<>")) or "DCAT"
        foreign = sorted((n for n in graph if n not in self._places.exported), key=self._order)
        self._catalogs = [node for node in foreign if graph.is_a(node, "dcat:Catalog")]
        self._resources = [
            node
            for node in foreign
            if graph.is_a(node, *DATASETS, "dcat:DataService")
            and not graph.is_a(node, "dcat:Catalog")
        ]
        self._listed_in = {
            node: catalog
            for catalog in reversed(self._catalogs)
            for node in graph.follow(catalog, *_LISTS)
        }
        if not self._resources and self._places.exported:
            self._catalogs = []  # Our own export's assets have services of their own.
        self._mentions = Mentions(graph, self._places, self._catalogs + self._resources)

    def _order(self, node: str) -> list[str]:
        """A node's sort key. A blank node's label is no use, as it differs with each reading."""
        telling = self._graph.values(node, "dct:identifier", "dct:title", "dct:description")
        return ["_:", *(text_of(v) for _, v in telling)] if node.startswith("_:") else [node]

    def records(self) -> _Records:
        placed = {
            node: self._places.place(node, "storageService", [], self._unnamed)
            for node in self._catalogs
        }
        for node in self._resources:
            kind = "container" if self._graph.is_a(node, *DATASETS) else "apiCollection"
            placed[node] = self._places.place(node, kind, self._service_of(node), "Dataset")
        placed |= {n: place for n in self._places.exported if (place := self._places.get(n))}
        # Of nodes that the catalog has merged into one entity, only the survivor's is read.
        survivors = {placed[n]: n for n in sorted(placed, key=self._places.is_survivor)}
        for place, node in survivors.items():
            yield self._record(node, place)
        for node, place in placed.items():
            if self._is_asset(place):
                yield from self._edges(node, place, placed)

    def _service_of(self, node: str) -> list[str]:
        only = self._catalogs[0] if len(self._catalogs) == 1 else ""
        catalog = self._places.get(self._listed_in.get(node, only))
        return names.split(catalog.full_name)[:1] if catalog else [self._unnamed]

    def _is_asset(self, place: EntityName) -> bool:
        return place.type in self._model.expand_targets(("asset",))

    def _record(self, node: str, place: EntityName) -> tuple[Document, list[Document]]:
        graph, is_exported = self._graph, node in self._places.exported
        placeholders: list[Document] = []
        title = graph.text(node, *TITLES)
        description = graph.text(node, "dct:description", "skos:definition")
        readers: dict[str, Callable[[], object]] = {
            "id": lambda: self._places.new_id(node),
            "displayName": lambda: title != names.split(place.full_name)[-1] and title,
            "description": lambda: description != stock_description(*place) and description,
            "iri": lambda: self._iri(node),
            "sourceUrl": lambda: graph.address(node, "dcat:landingPage"),
            "endpointURL": lambda: graph.address(node, "dcat:endpointURL"),
            "distributions": lambda: distributions(graph, node),
            "owners": lambda: self._mentions.owners(node, placeholders),
            "tags": lambda: self._mentions.tags(node, placeholders),
            "email": lambda: email_of(graph, node),
            "synonyms": lambda: graph.texts(node, "skos:altLabel"),
            "relatedTerms": lambda: self._references(graph.follow(node, "skos:related")),
            "placeholder": lambda: graph.text(node, "cg:placeholder") == "true",
        }
        if is_exported:
            for concept in graph.follow(node, "dct:type"):
                graph.text(concept, "skos:prefLabel")
            graph.follow(node, *_HIERARCHY)
            graph.text(node, "dct:identifier")
        entity_type = self._model.type_named(place.type)
        fields = entity_type.structure.fields if entity_type else {}
        stated = {name: find() for name, find in readers.items() if name in fields}
        return place.record | {name: value for name, value in stated.items() if value}, placeholders

    def _iri(self, node: str) -> str | None:
        if node in self._places.exported:
            return self._graph.address(node, "owl:sameAs")
        return iri_field(node).get("iri")

    def _references(self, nodes: list[str]) -> list[str]:
        return [place.reference for place in map(self._places.get, nodes) if place]

    def _edges(self, node: str, place: EntityName, placed: dict[str, EntityName]) -> _Records:
        graph = self._graph
        activities = graph.follow(node, "prov:wasGeneratedBy")
        derivations = graph.follow(node, "prov:qualifiedDerivation")
        steps = [(node, predicate) for predicate in _UPSTREAM]
        steps += [(each, "prov:used") for each in activities]
        steps += [(each, "prov:entity") for each in derivations]
        for subject, predicate in steps:
            for other in graph.links(subject, predicate):
                placeholders: list[Document] = []
                upstream = placed.get(other) or self._external_dataset(other, place, placeholders)
                if upstream and self._is_asset(upstream):
                    graph.take(subject, predicate, other)
                    details = self._details(subject) if predicate == "prov:entity" else {}
                    ends = {"fromEntity": upstream.reference, "toEntity": place.reference}
                    yield {"entityType": LINEAGE, **ends, "lineageDetails": details}, placeholders

    def _external_dataset(
        self, node: str, beside: EntityName, placeholders: list[Document]
    ) -> EntityName | None:
        """Names an upstream dataset that the file mentions but does not describe."""
        if not is_address(node):
            return None
        place = self._places.place(node, "container", names.split(beside.full_name)[:1], "Dataset")
        if place.type == "container":
            self._graph.text(node, *TITLES)
            placeholders.append(place.record | iri_field(node))
        return place

    def _details(self, derivation: str) -> Document:
        graph, plans = self._graph, []
        for activity in graph.follow(derivation, "prov:hadActivity"):
            for association in graph.follow(activity, "prov:qualifiedAssociation"):
                for plan in graph.links(association, "prov:hadPlan"):
                    if plan in self._places.exported:
                        graph.take(association, "prov:hadPlan", plan)
                        plans.append(plan)
        description = graph.text(derivation, "dct:description")
        return {"description": description, "pipeline": self._references(plans)}


def distributions(graph: Graph, dataset: str) -> list[Document]:
    """A dataset's distributions. One with no URL and no IRI of its own is left unread."""
    found = []
    for node in graph.links(dataset, "dcat:distribution"):
        download = graph.address(node, "dcat:downloadURL")
        if access := graph.address(node, "dcat:accessURL") or download or node * is_address(node):
            graph.take(dataset, "dcat:distribution", node)
            fields = {
                "title": graph.text(node, "dct:title"),
                "description": graph.text(node, "dct:description"),
                "accessUrl": access,
                "downloadUrl": download,
                "format": _medium(graph, node, "dct:format"),
                "mediaType": _medium(graph, node, "dcat:mediaType"),
                "byteSize": _size(graph, node),
                "license": graph.address(node, "dct:license"),
            }
            found.append({key: value for key, value in fields.items() if value is not None})
    return sorted(found, key=encode)


def _medium(graph: Graph, node: str, predicate: str) -> str | None:
    for _, value in graph.values(node, predicate):
        text: str | None = text_of(value)
        if isinstance(value, str) and not is_address(value):
            relative = None if value.startswith("_:") else local_name(value)
            text = graph.text(value, "rdfs:label", "rdf:value") or relative
        if text:
            graph.take(node, predicate, value)
            return text
    return None


def _size(graph: Graph, node: str) -> int | None:
    for predicate, value in graph.values(node, "dcat:byteSize"):
        if match := re.fullmatch(r"([0-9]{1,18})(\.0*)?", text_of(value)):
            graph.take(node, predicate, value)
            return int(match[1])
    return None
