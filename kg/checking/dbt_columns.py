"""A model's columns before a change and after it, as far as each side can be known."""

from dataclasses import dataclass

from kg.checking.proposals import Columns, columns_in, ends_of, folded
from kg.formats.dbt.columns import of_snapshot
from kg.formats.dbt.manifest import Project, seed_checksum
from kg.ledger.ledger import Ledger
from kg.model import identity, names
from kg.model.entities import Entity
from kg.model.structure import Document
from kg.sql import lineage as sql_lineage
from kg.sql.lineage import QueryLineage


class UnknownColumnsError(Exception):
    """Says why they cannot be compared, and the cure."""


@dataclass(frozen=True, slots=True)
class Sides:
    old: Columns
    new: Columns
    lacks_types: bool = False
    """Whether only one side has them."""
    is_rough: bool = False
    """Whether one side's are a contract's, which most warehouses report otherwise."""


def is_complete(ledger: Ledger, entity: Entity) -> bool:
    """Whether some source has listed all its columns."""
    said = ledger.statements(entity.id)
    return any(s.lists and not s.partial and "columns" in s.body for s in said)


def _outputs(traced: QueryLineage) -> set[str]:
    return {names.printable(name).casefold() for name in traced.outputs}


def _among(columns: Columns, top_names: set[str]) -> Columns:
    return {path: column for path, column in columns.items() if path[0].casefold() in top_names}


class Model:
    def __init__(self, ledger: Ledger, project: Project, key: str, entity: Entity) -> None:
        self._ledger, self._project, self._key, self._entity = ledger, project, key, entity
        self._is_complete = is_complete(ledger, entity)
        self._built_by = entity.document.get("dataModel", {})
        sql = self._built_by.get("sql")
        self._former = sql_lineage.trace(sql, project.adapter, lambda _: None) if sql else None

    def sides(self, declared: Document, in_warehouse: Document | None) -> Sides:
        """The SQL has the last word on the names, for a catalog.json may be out of date."""
        node, traced = self._project.nodes[self._key], self._project.traced(self._key)
        is_same_seed = (checksum := seed_checksum(node)) and checksum == self._built_by.get(
            "checksum"
        )
        if is_same_seed and not (in_warehouse and self._is_complete):
            return Sides({}, {})
        has_contract = ((node.get("config") or {}).get("contract") or {}).get("enforced")
        typed = columns_in(self._entity, in_warehouse or (declared if has_contract else {}))
        if traced and traced.has_all_outputs:
            made = _outputs(traced)
            new: Columns = {(name,): {} for name in made}
            new |= {folded(path): column for path, column in _among(typed, made).items()}
            old = {p: c for p, c in self._made_by_sql().items() if in_warehouse or len(p) == 1}
        elif typed:
            old, new = self._known(), typed
        else:
            raise UnknownColumnsError(self._why(traced))
        if not (old or self._is_complete):
            raise UnknownColumnsError(
                "its former columns are not known. Run dbt docs generate in production too."
            )
        if in_warehouse and not self._is_complete:  # Its former types were only documented.
            return Sides({path: {} for path in old}, new, lacks_types=True)
        is_mixed = self._is_complete and not in_warehouse
        return Sides(
            old, new, is_mixed and not typed, is_mixed and self._project.adapter != "postgres"
        )

    def _why(self, traced: QueryLineage | None) -> str:
        if traced and traced.problems:
            cause = f"in its SQL {traced.problems[0]}. Run dbt docs generate."
        elif self._key.startswith("seed."):
            cause = "its file may have changed. Run dbt docs generate."
        else:
            cause = "it has no compiled SQL. Run dbt compile."
        return f"its columns are not known, because {cause}"

    def _known(self) -> Columns:
        """Without those that are only documented, and so may never have been there."""
        entity = self._entity
        held = columns_in(entity, entity.document)
        if self._is_complete:
            return held
        made = _outputs(self._former) if self._former else set()
        for details in incoming(self._ledger, entity):
            mapped = (each["toColumn"] for each in details.get("columnsLineage", ()))
            made |= {identity.path_of(iri)[0].casefold() for iri in mapped}
        return {path: column for path, column in _among(held, made).items() if len(path) == 1}

    def _made_by_sql(self) -> Columns:
        """A table may have more: a snapshot's own columns, or those of a model's earlier runs."""
        known = self._known()
        if self._former and self._former.has_all_outputs:
            return _among(known, _outputs(self._former))
        node = self._project.nodes[self._key]
        added = {name.casefold() for name in of_snapshot(node)}
        if self._key.startswith("snapshot."):
            added.add("dbt_is_deleted")  # Only some have it.
        return {path: column for path, column in known.items() if path[0].casefold() not in added}


def incoming(ledger: Ledger, entity: Entity) -> list[Document]:
    """The details of the stored edges that lead to an entity."""
    edges = ledger.referring(entity.id, ["lineage"], fields_only=False)
    return [e.document.get("lineageDetails", {}) for e in edges if ends_of(e)[1] == entity.id]
