"""A dataset's distributions, as a container holds them."""

import re

from kg.formats.dcat.graph import Graph, is_address, local_name, text_of
from kg.model.entities import encode
from kg.model.structure import Document


def distributions(graph: Graph, dataset: str) -> list[Document]:
    """One that does not say where it is, and has no address of its own, is left unread."""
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
