"""What the lineage of a query says about the edge from one of its tables."""

from kg.formats.dbt.columns import printable
from kg.model import names
from kg.model.structure import Document
from kg.sql.lineage import QueryLineage, Source


def details(lineage: QueryLineage, parent: str, table: str) -> Document:
    """The query makes `table`. Both are given as the keys of their relations."""

    def of_parent(sources: set[Source] | None) -> list[str]:
        return sorted(_written(each.column) for each in sources or () if each.relation == parent)

    mapped = ((_written(name), of_parent(each)) for name, each in lineage.outputs.items())
    mappings = [{"toColumn": to, "fromColumns": read} for to, read in mapped if read]
    indirect = of_parent(lineage.indirect)
    is_partial = bool(lineage.problems) or _reads_itself(table, lineage)
    return {
        "columnsLineage": mappings,
        "indirectColumns": indirect,
        "partial": is_partial or (False if indirect and not mappings else None),
    }


def _reads_itself(table: str, lineage: QueryLineage) -> bool:
    """Then one column may reach another through the table's earlier rows."""
    return any(
        source.relation == table and source.column.casefold() != name.casefold()
        for name, sources in lineage.outputs.items()
        for source in sources or ()
    )


def _written(column: str) -> str:
    return names.quote(printable(column))
