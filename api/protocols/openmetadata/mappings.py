"""Whether a column mapping that came from OpenMetadata's client may rule a column out."""

from kg.formats import sql_edges
from kg.ledger.ledger import Ledger
from kg.model import names
from kg.model.entities import Entity
from kg.model.foreign import platforms
from kg.model.references import locate
from kg.model.structure import Document
from kg.sql.lineage import Relation, trace

MANUAL = "Manual"
"""The `source` of an edge that no connector found."""


def is_partial(ledger: Ledger, start: Entity, end: Entity, details: Document) -> bool:
    """The client's parser maps the outputs that it can, and no column that filters or is read.

    So its mapping is complete only for a view whose SQL is proven to use no other column.
    """
    source, sql = details.get("source"), details.get("sqlQuery")
    if source == MANUAL or not (source or sql):
        return False
    if source != "ViewLineage" or not isinstance(sql, str):
        return True
    own = names.split(start.full_name.casefold())

    def lookup(parts: list[str]) -> Relation:
        is_start = own[-len(parts) :] == [*map(str.casefold, parts)]
        return Relation(start.full_name if is_start else names.join(parts))

    service = locate(ledger, end.type.root, names.split(end.full_name)[:1])
    lineage = trace(sql, platforms.of_service(service).name if service else "", lookup)
    traced = sql_edges.details(lineage, start.full_name, end.full_name)
    if traced["partial"] or traced["indirectColumns"] or traced["readColumns"]:
        return True
    proven = _pairs(traced["columnsLineage"], f"{start.full_name}.", f"{end.full_name}.")
    return not proven or not proven <= _pairs(details["columnsLineage"])


def _pairs(mappings: object, start: str = "", end: str = "") -> set[tuple[str, str]]:
    """What is malformed is left out, for the gate to explain."""
    return {
        (f"{start}{read}".casefold(), f"{end}{each.get('toColumn')}".casefold())
        for each in (mappings if isinstance(mappings, list) else ())
        if isinstance(each, dict) and isinstance(each.get("fromColumns"), list)
        for read in each["fromColumns"]
    }
