"""A DCAT or schema.org catalog as a storage service, and its datasets as containers."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import PurePath

from pyoxigraph import Quad

from kg.findings import Origin
from kg.formats.dcat import schema_org
from kg.formats.dcat.graph import (
    DATASETS,
    Graph,
    stock_description,
    term,
    text_of,
    vocabulary_nodes,
)
from kg.formats.dcat.places import TITLES, EntityName, EntityNames, Mentions, email_of, iri_field
from kg.formats.rdf import skos
from kg.formats.rdf.keeping import TripleCollector, in_order, is_plain, left_out, own_iri
from kg.formats.rdf.parsing import Value, is_address, local_name, split
from kg.model import kept, names
from kg.model.entities import encode
from kg.model.mirrors import as_name
from kg.model.model import BUILT_IN
from kg.model.records import Reading, Record
from kg.model.references import Directory
from kg.model.structure import Document
from kg.model.terms import RDF_TYPE
from kg.model.types import LINEAGE

_PART = "dcat"
"""DCAT says little of an asset, so it does not replace what else its source has said."""
_LISTS = ("dcat:dataset", "dcat:service", "dcat:resource")
_UPSTREAM = ("prov:wasDerivedFrom", "dct:source")
_HIERARCHY = ("dct:isPartOf", "skos:inScheme", "skos:topConceptOf", "skos:broader")

_FIELDS = {term("dct:description"): "description"}
_DISTRIBUTION_FIELDS = _FIELDS | {
    term("dct:title"): "title",
    term("dcat:accessURL"): "accessUrl",
    term("dcat:downloadURL"): "downloadUrl",
    term("dct:license"): "license",
}
"""The fields that the graph has under the property that they were read from."""
_TEXTS = set(map(term, ("dct:title", "dct:description")))
_STRUCTURE = set(map(term, ("dcat:distribution", "prov:wasDerivedFrom")))

_Records = Iterator[tuple[Document, list[Document]]]
"""Records, each with its placeholders."""


def read(
    triples: list[Quad],
    file: str,
    source: str,
    directory: Directory | None,
    collector: TripleCollector,
) -> Iterator[Reading]:
    concepts, others = split(triples, vocabulary_nodes(triples))
    vocabulary = skos.Vocabulary(concepts, file, source, directory, collector)
    graph = Graph([*others, *schema_org.in_dcat(others)])
    places = EntityNames(graph, directory, vocabulary.placed)
    records = list(_DcatReader(graph, places, file, directory, collector).records())
    yield from vocabulary.readings()
    for body, placeholders in records:
        yield Record(body, Origin(file), source, _PART, placeholders=tuple(placeholders))
    unread = Counter(
        predicate
        for node in graph
        for predicate, values in collector.nodes.get(node, {}).items()
        for value in values
        if predicate != RDF_TYPE
        and not (
            graph.is_read(node, predicate, value) or collector.is_taken(node, predicate, value)
        )
    )
    yield from left_out(unread, file)


class _DcatReader:
    def __init__(
        self,
        graph: Graph,
        places: EntityNames,
        file: str,
        directory: Directory | None,
        collector: TripleCollector,
    ) -> None:
        self._graph, self._model = graph, directory.model if directory else BUILT_IN
        self._places, self._collector = places, collector
        self._unnamed = as_name(PurePath(file).name.partition(".")[0].strip("<>")) or "DCAT"
        foreign = sorted((n for n in graph if n not in self._places.exported), key=self._order)
        self._catalogs = [node for node in foreign if graph.is_a(node, "dcat:Catalog")]
        self._resources = [
            node
            for node in foreign
            if graph.is_a(node, *DATASETS, "dcat:DataService")
            and not graph.is_a(node, "dcat:Catalog")
            and not graph.text(node, "cg:placeholder")  # Our export only refers to it.
        ]
        self._listed_in = {
            node: catalog
            for catalog in reversed(self._catalogs)
            for node in graph.follow(catalog, *_LISTS)
        }
        if not self._resources and self._places.exported:
            self._pass_over_catalogs()
        described = [*self._catalogs, *self._resources, *self._places.exported]
        self._mentions = Mentions(graph, self._places, described)

    def _pass_over_catalogs(self) -> None:
        """Our own export's catalog only wraps its assets, which have services of their own."""
        graph, catalogs, self._catalogs = self._graph, self._catalogs, []
        for node in catalogs:
            graph.texts(node, "dct:title", "dct:description")
            for each in graph.follow(node, "dct:publisher", "dcat:themeTaxonomy"):
                graph.text(each, "foaf:name")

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
        records = {node: self._record(node, place) for place, node in survivors.items()}
        assets = {node: place for node, place in placed.items() if self._is_asset(place)}
        edges = [edge for node in assets for edge in self._edges(node, assets[node], placed)]
        self._collector.ends.update(
            placed, *(b.get("distributions", ()) for b, _ in records.values())
        )
        for node, (body, placeholders) in records.items():
            yield self._with_kept(node, body), placeholders
        yield from edges

    def _with_kept(self, node: str, body: Document) -> Document:
        """Adds the triples that the fields do not hold, and makes a list of the distributions."""
        parts = [
            fields | self._kept(node, part, fields)
            for part, fields in body.get("distributions", {}).items()
        ]
        listed = {"distributions": sorted(parts, key=encode)} if parts else {}
        return body | self._kept(node, node, body) | listed

    def _kept(self, root: str, node: str, body: Document) -> Document:
        graph, fields = self._graph, _FIELDS if node == root else _DISTRIBUTION_FIELDS

        def has(predicate: str, value: Value) -> bool:
            if predicate in _STRUCTURE:
                return graph.is_read(node, predicate, value)
            if predicate == RDF_TYPE:
                return node != root and value == term("dcat:Distribution")
            held = body.get(fields.get(predicate, ""))
            return value == held or (predicate in _TEXTS and is_plain(value, held))

        if root not in self._places.exported:
            lines = self._collector.lines(node, has, with_iri="iri" not in body)
            graph.take_all(node, has)
        elif lines := graph.texts(node, "cg:rdfTriple"):
            self._collector.lines(node, has)  # Our export wrote these triples from the lines.
        return {kept.FIELD: in_order(lines)} if lines else {}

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
            "displayName": lambda: title and not self._places.is_its_name(node, title) and title,
            "description": lambda: description != stock_description(*place) and description,
            "iri": lambda: self._iri(node),
            "sourceUrl": lambda: graph.address(node, "dcat:landingPage"),
            "endpointURL": lambda: graph.address(node, "dcat:endpointURL"),
            "distributions": lambda: distributions(graph, node),
            "dataModel": lambda: self._data_model(node),
            "broaderTerms": lambda: self._broader_terms(node, place),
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
            graph.texts(node, "dct:identifier", "dct:modified")
        entity_type = self._model.type_named(place.type)
        fields = entity_type.structure.fields if entity_type else {}
        stated = {name: find() for name, find in readers.items() if name in fields}
        return place.record | {name: value for name, value in stated.items() if value}, placeholders

    def _data_model(self, node: str) -> Document:
        found = schema_org.columns(self._collector.nodes, node)
        return {"columns": found} if found else {}

    def _broader_terms(self, node: str, place: EntityName) -> list[str]:
        parent = names.join(names.split(place.full_name)[:-1])
        broader = filter(None, map(self._places.get, self._graph.links(node, "skos:broader")))
        return [each.reference for each in broader if each.full_name != parent]

    def _iri(self, node: str) -> str | None:
        if node in self._places.exported and not own_iri(node):
            return self._graph.address(node, "owl:sameAs")
        if node in self._places.exported:
            self._graph.follow(node, "owl:sameAs")
        return own_iri(node)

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


def distributions(graph: Graph, dataset: str) -> dict[str, Document]:
    """A dataset's distributions, by node. One with no URL and no IRI of its own is left unread."""
    found = {}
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
            found[node] = {key: value for key, value in fields.items() if value is not None}
    return found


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
