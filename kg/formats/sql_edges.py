"""What the lineage of a query says about the edge from one of its tables."""

from collections.abc import Iterable

from kg.model import names
from kg.model.structure import Document
from kg.sql.rows import Fields, QueryLineage, SourceColumn


def details(lineage: QueryLineage, parent: str, table: str) -> Document:
    """The edge's `lineageDetails`. The query makes `table`. Both tables are relation keys."""

    def of_parent(sources: set[SourceColumn] | None) -> list[str]:
        return sorted(_written(s.column, *s.path) for s in sources or () if s.relation == parent)

    mapped = ((_written(name), of_parent(each)) for name, each in lineage.outputs.items())
    mappings = [{"toColumn": to, "fromColumns": read} for to, read in mapped if read]
    indirect, only_read = of_parent(lineage.indirect), of_parent(lineage.read)
    is_partial = bool(lineage.problems) or _reads_itself(table, lineage)
    # A parent that the SQL does not name may have been read by the template that made the SQL.
    uses_none = parent in lineage.relations and not (mappings or indirect or only_read)
    return {
        "columnsLineage": mappings,
        "indirectColumns": indirect,
        "readColumns": only_read,
        "usesNoColumns": (uses_none and not is_partial) or None,
        "partial": is_partial or (False if (indirect or only_read) and not mappings else None),
    }


def fields_of(columns: Iterable[Document]) -> Fields:
    """What a `Relation` needs to know of a table's nested columns."""
    return {column["name"]: fields_of(column.get("children") or ()) for column in columns}


def _reads_itself(table: str, lineage: QueryLineage) -> bool:
    """Whether one of the table's columns feeds another, through its earlier rows."""
    return any(
        source.relation == table and source.column.casefold() != name.casefold()
        for name, sources in lineage.outputs.items()
        for source in sources or ()
    )


def _written(*path: str) -> str:
    return names.join(map(names.printable, path))
