"""Datasets in schema.org and Croissant: what they say in DCAT's words, and their fields."""

from collections.abc import Iterator

from pyoxigraph import Literal, NamedNode, Quad

from kg.formats.dcat.graph import term
from kg.formats.rdf.parsing import Description, Value, local_name
from kg.model import limits
from kg.model.mirrors import as_name
from kg.model.structure import Document
from kg.model.terms import RDF_TYPE

_SCHEMA = ("https://schema.org/", "http://schema.org/")
_CROISSANT = "http://mlcommons.org/croissant/"


def _schema(*names: str) -> list[str]:
    return [namespace + name for name in names for namespace in _SCHEMA]


def _translations(words: dict[str, str]) -> dict[str, NamedNode]:
    return {iri: NamedNode(term(ours)) for name, ours in words.items() for iri in _schema(name)}


_CLASSES = _translations(
    {"Dataset": "dcat:Dataset", "DataCatalog": "dcat:Catalog", "Person": "foaf:Person"}
)
_PROPERTIES = _translations(
    {
        "name": "dct:title",
        "description": "dct:description",
        "identifier": "dct:identifier",
        "url": "dcat:landingPage",
        "keywords": "dcat:keyword",
        "publisher": "dct:publisher",
        "email": "foaf:mbox",
        "dataset": "dcat:dataset",
        "isBasedOn": "dct:source",
    }
)
_IN_CATALOG = _schema("includedInDataCatalog")
_FIELDS = [
    *(_CROISSANT + name for name in ("recordSet", "field", "subField")),
    *_schema("variableMeasured"),
]
_DATA_TYPES = {
    "Text": "STRING",
    "URL": "STRING",
    "Boolean": "BOOLEAN",
    "Integer": "INT",
    "Float": "FLOAT",
    "Number": "NUMBER",
    "Date": "DATE",
    "DateTime": "DATETIME",
    "Time": "TIME",
    "ImageObject": "IMAGE",
    "AudioObject": "BINARY",
    "VideoObject": "BINARY",
    **{f"{sign}Int{bits}": "INT" for sign in ("", "U") for bits in (8, 16, 32)},
    **dict.fromkeys(("Int64", "UInt64"), "BIGINT"),
    "Float16": "FLOAT",
    "Float32": "FLOAT",
    "Float64": "DOUBLE",
}


def in_dcat(triples: list[Quad]) -> Iterator[Quad]:
    """The DCAT triples that schema.org's amount to. They are read, and never kept."""
    for subject, predicate, value, _ in triples:
        if predicate.value == RDF_TYPE and isinstance(value, NamedNode) and value.value in _CLASSES:
            yield Quad(subject, predicate, _CLASSES[value.value])
        elif predicate.value in _IN_CATALOG and not isinstance(value, Literal):
            yield Quad(value, NamedNode(term("dcat:dataset")), subject)
        elif ours := _PROPERTIES.get(predicate.value):
            is_list = ours.value == term("dcat:keyword") and isinstance(value, Literal)
            words = map(Literal, value.value.split(",")) if is_list else [value]
            yield from (Quad(subject, ours, each) for each in words)


def columns(nodes: dict[str, dict[str, list[Value]]], dataset: str) -> list[Document]:
    """A dataset's variables and record sets. A record set is a struct that holds its fields."""
    seen: set[Value] = {dataset}

    def inside(holder: str, holder_name: str, depth: int) -> list[Document]:
        found: dict[str, Document] = {}
        for value in (v for name in _FIELDS for v in nodes.get(holder, {}).get(name, ())):
            if value in seen or 2 * depth > limits.MAX_NESTING:
                continue
            seen.add(value)
            about = nodes.get(value, {}) if isinstance(value, str) else {}
            written = _text(about, "name") or _own_name(value) or f"field {len(found) + 1}"
            name = as_name(written.removeprefix(f"{holder_name}/")) or "field"
            column = {"name": name, "description": _text(about, "description"), **_type(about)}
            if children := inside(str(value), written, depth + 1):
                column |= {"dataType": "STRUCT", "children": children}
            found.setdefault(name, column)
        return [*found.values()]

    return inside(dataset, "", 1)


def _own_name(value: Value) -> str:
    if isinstance(value, Literal):
        return value.value
    return "" if value.startswith("_:") else local_name(value)


def _text(about: Description, name: str) -> str | None:
    texts = [v for key in _schema(name) for v in about.get(key, ()) if isinstance(v, Literal)]
    best = min(texts, key=lambda text: (text.language or "en")[:2] != "en", default=None)
    return best.value if best else None


def _type(about: Description) -> Document:
    """Croissant may list a meaning, such as a Wikidata item, beside the type of the values."""
    stated = [*filter(None, map(_own_name, about.get(f"{_CROISSANT}dataType", ())))]
    if not stated:
        return {}
    name = next((each for each in stated if each in _DATA_TYPES), stated[0])
    data_type = _DATA_TYPES.get(name, "UNKNOWN")
    flags = (v for key in ("repeated", "isArray") for v in about.get(_CROISSANT + key, ()))
    if any(_own_name(each) == "true" for each in flags):
        return {"dataType": "ARRAY", "arrayDataType": data_type, "dataTypeDisplay": f"{name}[]"}
    return {"dataType": data_type, "dataTypeDisplay": name}
