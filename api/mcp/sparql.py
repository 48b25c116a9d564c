"""The tool that runs a query, and the one that describes the vocabulary for it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Annotated

import orjson
from msgspec import Meta

from kg import Catalog, NotFoundError
from kg.model import names
from kg.model.model import BUILT_IN, Model, aligned_terms
from kg.model.names import counted
from kg.model.ontology import (
    NodeClass,
    class_name,
    classes_of,
    definitions_of,
    misspellings,
    sparql_name,
)
from kg.model.structure import Document, Field, Kind
from kg.operations.lineage import Sparql

from .pages import clipped, line, page, some
from .tool import Context, Offset, Seen, Tool

_MOST_ROWS = 10_000
"""A result is held in memory, and no model reads more."""
_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
"""The line breaks that JSON and Turtle do not escape."""
EXAMPLE = (
    'SELECT ?name ?owner { ?source om:fullyQualifiedName "warehouse.shop.public.orders" . '
    "?asset prov:wasDerivedFrom+ ?source ; om:fullyQualifiedName ?name . "
    "OPTIONAL { ?asset om:hasOwner/rdfs:label ?owner } }"
)
_RULES = (
    "One default graph, with no blank nodes. Superclasses and superproperties are inferred.",
    "An entity is <urn:uuid:ID>, and a "
    "column <urn:uuid:ID#name>. Select their om:fullyQualifiedName, which the other tools take. "
    "rdfs:label is the last part of that. A value that is not set has no triple.",
    "Lineage is ?downstream prov:wasDerivedFrom ?upstream, between assets and between columns. "
    "An om:LineageDetails describes one edge. The catalog derives cg:pipedFrom and cg:pipedTo (its "
    "ends, if it has a pipeline) and cg:mayUseAnyColumnOf (its upstream, if not fully mapped).",
    "?entity cg:parent ?container; ?column cg:fieldOf ?asset, however deeply it is nested; "
    "cg:position is a part's place in its list. cg:hasDerivedTag repeats each om:hasTag that came "
    "by lineage. dct:modified and cg:expiresAt are xsd:dateTime, and dcat:version is text.",
    f"Example: {EXAMPLE}",
    "Below are the classes that each kind of node carries, and its properties. > marks a link to "
    "a node, and the others hold literals. For meanings and allowed values, repeat with term=CLASS "
    "or term=PROPERTY.",
)


def sparql(
    context: Context,
    query: str,
    as_of: str | None,
    offset: Offset = 0,
    seen: Seen = "",
) -> str:
    """Runs a read-only SPARQL 1.1 query on the catalog's graph, for counts and questions that the
    other tools do not answer. Read vocabulary first. Its prefixes are declared already. A result
    may have 10,000 rows. To page one, give it an ORDER BY."""
    limits = replace(context.limits, rows=min(context.limits.rows, _MOST_ROWS))
    result = context.catalog.sparql(query, limits=limits, as_of=as_of)
    model = _model_of(context.catalog)
    notes = [f"As of {as_of}."] * bool(as_of)
    notes += [f"Warning: {each}" for each in misspellings(query, model)]
    if result.results is None:
        lines = [each.translate(_BREAKS) for each in (result.turtle or "").split("\n") if each]
        head = [f"{counted(len(lines), 'line')} of Turtle.", *notes]
        return page(head, lines, str, offset, "line", narrow="narrow the query", seen=seen)
    if "boolean" in result.results:
        return "\n".join([str(result.results["boolean"]).lower(), *notes])
    variables, rows = result.results["head"]["vars"], result.results["results"]["bindings"]
    columns = clipped(", ".join(f"?{name}" for name in variables), 2000)
    head = [f"{counted(len(rows), 'row')} of {columns}, parted by tabs.", *notes]

    def row(solution: Document) -> str:
        return "\t".join(_cell(solution.get(name), model) for name in variables)

    return page(head, rows, row, offset, "row", narrow="narrow the query", seen=seen)


def _cell(value: Document | None, model: Model) -> str:
    """Text is quoted only where it could be taken for something else."""
    if value is None:
        return ""
    text = value["value"]
    if value["type"] == "uri":
        return sparql_name(model, text)
    if value["type"] != "literal":
        return f"_:{text}" if value["type"] == "bnode" else orjson.dumps(text).decode()
    text = clipped(text, 500, "use SUBSTR")
    is_plain = text.isprintable() and text[:1] not in '"<'
    return text if is_plain else orjson.dumps(text).decode().translate(_BREAKS)


def vocabulary(
    context: Context,
    term: Annotated[str, Meta(description="A class, a property or a type, as om:Table.")] = "",
    offset: Offset = 0,
) -> str:
    """Summarises the graph's prefixes, classes and properties, this catalog's own included: all
    that a SPARQL query needs. With `term`, defines one, with its allowed values and the keys that
    records use."""
    model = _model_of(context.catalog)
    classes = classes_of(model)
    if term:
        return page([], _details(model, classes, term), str, offset, "line")
    prefixes = (
        prefix if prefix in BUILT_IN.prefixes else f"{prefix}: <{iri}>"
        for prefix, iri in model.prefixes.items()
    )
    head = [f"Declared prefixes: {', '.join(prefixes)}.", *_RULES]
    return page([] if offset else head, [*_summary(model, classes)], str, offset, "line")


def _model_of(catalog: Catalog) -> Model:
    added = {each.name: each.files for each in catalog.models()}
    return Model(added) if added else BUILT_IN


def _summary(model: Model, classes: dict[str, NodeClass]) -> Iterator[str]:
    entities = [c for c in classes.values() if c.entity_type and not c.entity_type.is_edge]
    assets = [each for each in entities if "cg:Asset" in each.also]
    of_entities, of_assets = _shared(entities), _shared(assets)
    yield f"Every entity: {_listed(model, entities[0], of_entities)}"
    yield f"Every cg:Asset: {_listed(model, assets[0], of_assets - of_entities)}"
    aligned = sorted(sparql_name(model, each) for each in aligned_terms())
    yield f"Inferred or added (see term=): cg:Field dct:title {' '.join(aligned)}"
    alike = defaultdict(list)
    for name, each in classes.items():
        common = of_assets if each in assets else of_entities if each in entities else set()
        also = f" (also {', '.join(each.also)})" if each.also else ""
        also = also if each.entity_type else " (a part)"
        alike[f"{also}: {_listed(model, each, each.properties.keys() - common)}"].append(name)
    yield from (", ".join(same) + rest.rstrip(": ") for rest, same in alike.items())


def _shared(classes: Iterable[NodeClass]) -> set[str]:
    return set.intersection(*(set(each.properties) for each in classes))


def _listed(model: Model, owner: NodeClass, wanted: set[str]) -> str:
    chosen = ((name, each) for name, (_, each) in owner.properties.items() if name in wanted)
    return " ".join(name + _mark(model, each) for name, each in chosen)


def _mark(model: Model, each: Field) -> str:
    """Where a link leads, if that is to one class. Or its values, if they are few."""
    if each.kind is Kind.PART:
        return f">{class_name(model, str(each.inner.rdf_class))}"
    if each.is_reference:
        only = model.types.get(each.targets[0]) if len(each.targets) == 1 else None
        return f">{class_name(model, only.classes[0]) if only else ''}"
    return f"={'|'.join(each.choices.values())}" if 0 < len(each.choices) <= 4 else ""


def _details(model: Model, classes: dict[str, NodeClass], wanted: str) -> list[str]:
    defined = {name: line(text, 400) for name, text in definitions_of(model).items()}
    if entity_type := model.type_named(wanted):
        wanted = class_name(model, entity_type.classes[0])
    if wanted not in defined and wanted not in classes:
        cure = names.did_you_mean(wanted, [*defined, *model.types]) or " Leave term out for a list."
        raise NotFoundError(f'The vocabulary has no "{wanted}".{cure}')
    lines = [f"{wanted}: {defined.get(wanted, '')}"]
    if found := classes.get(wanted):
        if kind := found.entity_type:
            named = "" if kind.is_edge else f", named {'.'.join(kind.pattern)}"
            lines.append(f'In a record: "entityType": "{kind.name}"{named}.')
        return lines + [
            " | ".join(filter(None, (name, f"key {key}", _values(each), defined.get(name))))
            for name, (key, each) in found.properties.items()
        ]
    holders = defaultdict(list)
    for name, each in classes.items():
        if wanted in each.properties:
            key, held = each.properties[wanted]
            holders[f"key {key} | {_values(held)}"].append(name)
    below = [name for name, each in classes.items() if wanted in each.also]
    lines += [f"Carried by: {', '.join(below)}"] * bool(below)
    return lines + [f"On {', '.join(same)} | {values}" for values, same in holders.items()]


def _values(each: Field) -> str:
    if each.kind is Kind.MANAGED:
        return "written by the catalog"
    if each.kind is Kind.PART:
        return f"a link to a {each.inner.rdf_class}"
    if each.is_reference:
        return f"a link to: {', '.join(each.targets) or 'a column or a task'}"
    if each.choices:
        return f"one of: {some(each.choices.values(), 200)}"
    kind = each.form.get("format") or each.form.get("type", "string")
    return "JSON as text" if each.kind is Kind.JSON else str(kind)


TOOLS = (
    Tool(sparql, "Query the graph", Sparql),
    Tool(vocabulary, "Summarise the vocabulary"),
)
