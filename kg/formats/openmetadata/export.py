"""The catalog as one JSON object: for each type, a list of OpenMetadata's entities."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import orjson

from kg.formats.export.exporter import cut, ends
from kg.formats.export.options import Job
from kg.formats.openmetadata.entities import (
    Form,
    answer_from,
    collections,
    details_from,
    edge_details,
    is_known,
)
from kg.model import names
from kg.model.documents import Route
from kg.model.entities import ENDS, Entity
from kg.model.presentation import present
from kg.model.structure import Document, Kind

_IMPLIED = ("entityType", "toolData")


def write(job: Job) -> None:
    job.output.write(b"{")
    for position, (name, group) in enumerate(groupby(_documents(job), itemgetter(0))):
        job.output.write(b"%b\n%b:" % (b"," if position else b"", orjson.dumps(name)))
        job.write_items(document for _, document in group)
    job.output.write(b"\n}\n")


def _documents(job: Job) -> Iterator[tuple[str, Document]]:
    foreign = [name for name, each in job.ledger.model.types.items() if not is_known(each)]
    skipped = {entity.id for entity in job.ledger.live_entities(foreign)}
    for entity in job.entities:
        if not skipped.isdisjoint(ends(entity)):
            job.skip(entity.type.name)
            continue
        kept = cut(entity, lambda each: each not in skipped, job.left_out) if skipped else entity
        yield entity.type.name, (_edge if entity.is_edge else _entity)(kept, job)


def _entity(entity: Entity, job: Job) -> Document:
    document = present(entity, job.lookup)
    _count(collections(entity.type.model)[entity.type.name].form, document, document, entity, job)
    result = answer_from(document, entity, job.lookup)
    return result | {"href": job.link(entity.iri)} if job.base_iri else result


def _edge(edge: Entity, job: Job) -> Document:
    """An edge as the request that adds it, since OpenMetadata has no entity for it."""
    document = present(edge, job.lookup)
    details = document.get("lineageDetails", {})
    _count(edge_details(), details, document, edge, job)
    job.lose(edge, "pipeline", details.get("pipeline", [])[1:])
    return edge_request(document)


def edge_request(document: Document) -> Document:
    """The request that adds an edge, from a document that `present` has made."""
    theirs = details_from(document)
    if note := _beyond_the_mapping(document.get("lineageDetails", {})):
        theirs["description"] = "\n\n".join(filter(None, (theirs.get("description"), note)))
    return {"edge": {end: document[end] for end in ENDS} | {"lineageDetails": theirs}}


def _beyond_the_mapping(details: Document) -> str:
    """A note on indirect columns and partial lineage. Without it, the mapping looks complete."""
    needed = dict.fromkeys((*details.get("indirectColumns", ()), *details.get("readColumns", ())))
    notes = [f"Also needs these columns: {', '.join(needed)}."] if needed else []
    if details.get("partial") and details.get("columnsLineage"):
        notes.append("The column lineage may be incomplete.")
    return " ".join(notes)


def _count(form: Form, value: Document, document: Document, entity: Entity, job: Job) -> None:
    unanswered = dict(document.get("toolData", {}))
    for name, held in _lost(form, value, unanswered, ()):
        job.lose(entity, name, held)
    job.lose(entity, "toolData", list(unanswered))


def _lost(
    form: Form, value: Document, tool_data: Document, route: Route
) -> Iterator[tuple[str, object]]:
    """The fields that the client's form lacks. It removes from `tool_data` what the form has."""
    for key in form.extras.keys() - form.unanswered if tool_data else ():
        if form.fits[key](tool_data.get(name := names.join((*route, key)))):
            tool_data.pop(name, None)
    for key in value.keys() - form.plain:
        held, field = value[key], form.structure.fields[key]
        if key in _IMPLIED or field.kind is Kind.MANAGED:
            continue
        if key not in form.keys or (key in form.fits and not form.fits[key](held)):
            yield key, held
        elif inner := form.parts.get(key):
            for part in field.values(held):
                here = (*route, key, part.get("name", "")) if field.many else (*route, key)
                for name, lost in _lost(inner, part, tool_data, here):
                    yield f"{key}.{name}", lost
