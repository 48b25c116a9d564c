"""The catalog as DCAT 3 in JSON-LD, with PROV for lineage and SKOS for glossaries and tags."""

from collections.abc import Iterator

import orjson

from kg.formats.dcat.nodes import Nodes
from kg.formats.dcat.vocabulary import PREFIXES
from kg.formats.export.job import Job
from kg.model import identity
from kg.model.structure import Document

_CONTEXT = {"@version": 1.1} | {p: iri for p, iri in PREFIXES.items() if p not in ("sh", "rdf")}
_WHEN_USED = ("tag", "classification", "team", "user")
"""A catalog that is published should not list people or tags for their own sake."""


def write(job: Job) -> None:
    job.output.write(b'{"@context":%b,\n"@graph":[' % orjson.dumps(_CONTEXT))
    separator = b"\n"
    for node in _graph(job):
        job.output.write(separator + orjson.dumps(node))
        separator = b",\n"
    job.output.write(b"\n]}\n")


def _graph(job: Job) -> Iterator[Document]:
    catalog = _catalog(job)
    yield catalog
    nodes, waiting = Nodes(job, catalog["@id"]), []
    for entity in job.entities:
        if entity.type.name in _WHEN_USED:
            waiting.append(entity)
        elif node := nodes.of(entity):
            yield node
        else:
            job.skip(entity.type.name)
    # Backwards, a tag comes before those that hold it, which it uses.
    for entity in reversed(waiting):
        if entity.iri in nodes.used and (node := nodes.of(entity)):
            yield node
        else:
            job.skip(entity.type.name)


def _catalog(job: Job) -> Document:
    whose = f" of {job.publisher}" if job.publisher else ""
    address = job.base_iri and f"{job.base_iri}/api/kg/export?format=dcat"
    catalog: Document = {
        "@id": address or identity.iri(job.ledger.id_at(0)),
        "@type": "dcat:Catalog",
        "dct:title": f"Data catalog{whose}",
        "dct:description": f"The data assets{whose}, with their lineage and business terms.",
    }
    if job.publisher:
        catalog["dct:publisher"] = {"@type": "foaf:Agent", "foaf:name": job.publisher}
    return catalog
