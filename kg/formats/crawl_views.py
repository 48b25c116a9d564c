"""The edges into a crawled view, with the column lineage that its SQL shows."""

from kg.formats import sql_edges
from kg.formats.crawl_document import Table
from kg.formats.crawl_names import CrawlNames, Target
from kg.model.foreign.names import Naming
from kg.model.structure import Document
from kg.sql import lineage as sql_lineage
from kg.sql.lineage import Relation


def edges(
    known: CrawlNames, platform: str, schema: str, view: Table, naming: Naming
) -> tuple[list[tuple[Target, Document]], list[str]]:
    """Each table that it reads with the details of that edge, and the warnings."""
    if view.sql is None:
        return [], ["it has no lineage, because the database does not show its SQL to this user."]

    def lookup(parts: list[str]) -> Relation:
        """Only the crawl's own lists of columns are sure to be complete."""
        target = known.target(known.in_view(parts, schema))
        return Relation(target.naming.full_name, target.columns if target.is_listed else None)

    lineage = sql_lineage.trace(view.sql, platform, lookup, [each.name for each in view.columns])
    read = view.reads
    if read is None:
        read = [known.in_view(parts, schema) for parts in sql_lineage.tables(view.sql, platform)]
    parents = {target.naming.full_name: target for target in map(known.target, read)}
    parents.pop(naming.full_name, None)
    found, warnings = [], []
    for name, parent in sorted(parents.items()):
        if parent.is_missing and not parent.is_placeholder:
            warnings.append(f"it reads {name}, which was not crawled, so that edge is left out.")
        else:
            found.append((parent, sql_edges.details(lineage, name, naming.full_name)))
    if lineage.problems:
        loss = "column lineage is partial" if parents else "it has no lineage"
        warnings.append(f"{loss}, because in its SQL {lineage.problems[0]}.")
    return found, warnings
