"""A model's columns before a change and after it, as far as each side can be known."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from kg.check import dbt_sql
from kg.check.proposals import Columns, columns_in, ends_of, folded, is_whole_list
from kg.formats.dbt.columns import of_snapshot
from kg.formats.dbt.manifest import Project
from kg.formats.dbt.nodes import compiled_sql, raw_sql, seed_checksum, setting
from kg.formats.dbt.warehouse import CATALOG_COMMAND
from kg.ledger.ledger import Ledger
from kg.model import identity, mappings, names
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
    untyped: frozenset[str] = frozenset()
    """The columns that are computed otherwise now, and whose type only one side tells."""
    is_partial: bool = False
    """Whether it may have had more columns than these."""
    is_rough: bool = False
    """Whether one side's are a contract's, which most warehouses report otherwise."""


def is_complete(ledger: Ledger, entity: Entity) -> bool:
    """Whether some source has observed its columns, or an entity file lists them all."""
    stored = columns_in(entity, entity.document)
    return any(
        s.observed is not None
        or (not (s.partial or s.names) and is_whole_list(columns_in(entity, s.body), stored))
        for s in ledger.statements(entity.id)
        if s.lists and "columns" in s.body
    )


def has_current_sql(project: Project, key: str) -> bool:
    """Whether it was compiled as it is now, in this build or in production."""
    return bool(project.queries.sql.get(key)) and key not in project.queries.outdated


def _outputs(traced: QueryLineage) -> set[str]:
    return {names.printable(name).casefold() for name in traced.outputs}


def _among(columns: Columns, top_names: set[str]) -> Columns:
    return {path: column for path, column in columns.items() if path[0].casefold() in top_names}


class Model:
    """A model, a seed or a snapshot that the catalog has."""

    def __init__(
        self, ledger: Ledger, project: Project, key: str, entity: Entity, places: set[str]
    ) -> None:
        """`places` are the databases and schemas of both builds."""
        self._ledger, self._project, self._key, self._entity = ledger, project, key, entity
        self._node, self._places = project.nodes[key], places
        self._is_complete = is_complete(ledger, entity)
        self._built_by = entity.document.get("dataModel", {})

    @cached_property
    def _former(self) -> QueryLineage | None:
        sql = self._built_by.get("sql")
        return sql_lineage.trace(sql, self._project.adapter, lambda _: None) if sql else None

    @cached_property
    def is_changed(self) -> bool:
        """Whether what builds it differs from production's, or may."""
        node, built_by, queries = self._node, self._built_by, self._project.queries
        if self._key.startswith("seed."):
            return not (checksum := seed_checksum(node)) or checksum != built_by.get("checksum")
        if self._key in queries.outdated:
            return True
        # An incremental model compiles otherwise where its table does not exist yet.
        is_incremental = setting(node, "materialized") == "incremental"
        if compiled_sql(node) and "sql" in built_by and not (is_incremental and raw_sql(node)):
            return not dbt_sql.is_same(built_by["sql"], queries.sql[self._key], self._places)
        if (checksum := queries.checksums.get(self._key)) and "checksum" in built_by:
            return bool(checksum != built_by["checksum"])
        return not raw_sql(node) or raw_sql(node).split() != built_by.get("rawSql", "").split()

    def sides(
        self, declared: Document, in_warehouse: Document | None, tables: Mapping[str, Entity]
    ) -> Sides:
        """The SQL has the last word on the names, for the table may not have been built anew.

        `tables` has the stored tables by their full names in this build.
        """
        node, traced = self._node, self._project.traced(self._key)
        has_contract = (setting(node, "contract") or {}).get("enforced")
        typed = columns_in(self._entity, in_warehouse or (declared if has_contract else {}))
        if traced and traced.has_all_outputs:
            made = _outputs(traced)
            new: Columns = {(name,): {} for name in made}
            new |= {folded(path): column for path, column in _among(typed, made).items()}
            old = {p: c for p, c in self._made_by_sql().items() if in_warehouse or len(p) == 1}
        elif typed:
            old, new = self._known(), typed
        elif self.is_changed:
            raise UnknownColumnsError(self._why(traced))
        else:
            return Sides(self._known(), self._known())
        is_partial = self.is_changed and not self._has_known_columns
        before = {folded(path): column for path, column in old.items()}
        kept = {path[0].casefold() for path in new if folded(path[:1]) in before}
        redefined = self._redefined(kept, tables)
        if in_warehouse and not self._is_complete:  # Its former types were only documented.
            return Sides({path: {} for path in old}, new, redefined, is_partial)
        untyped = {name for name in kept if new.get((name,)) == {} and "dataType" in before[name,]}
        new |= {(name,): before[name,] for name in untyped - redefined}
        is_rough = self._is_complete and not in_warehouse and self._project.adapter != "postgres"
        return Sides(old, new, redefined & untyped, is_partial, is_rough)

    def _redefined(self, columns: set[str], tables: Mapping[str, Entity]) -> frozenset[str]:
        """Those with another expression, or from another table. Only they can change type."""
        old, traced = self._built_by.get("sql"), self._project.traced(self._key)
        if not (self.is_changed and old and traced):
            return frozenset(columns if self.is_changed else ())
        found = dbt_sql.redefined(
            old, self._project.queries.sql[self._key], self._project.adapter, columns
        )
        origins: dict[str, set[str]] = defaultdict(set)
        for details in incoming(self._ledger, self._entity):
            for each in details.get("columnsLineage", ()):
                name = identity.path_of(each["toColumn"])[0].casefold()
                origins[name] |= {*map(identity.id_of, each.get("fromColumns", ()))}
        for name, sources in traced.outputs.items():
            now = {tables[s.relation].id if s.relation in tables else "" for s in sources or ()}
            if name.casefold() in origins and now - origins[name.casefold()]:
                found.add(name.casefold())
        return frozenset(found & columns)

    @property
    def _has_known_columns(self) -> bool:
        if self._is_complete or (self._former and self._former.has_all_outputs):
            return True
        edges = incoming(self._ledger, self._entity)
        return bool(edges) and all(map(mappings.is_complete, edges))

    def _why(self, traced: QueryLineage | None) -> str:
        if traced and traced.problems:
            cause = f"in its SQL {traced.problems[0]}. Run dbt build and {CATALOG_COMMAND}."
        elif self._key.startswith("seed."):
            cause = f"its file may have changed. Run dbt seed and {CATALOG_COMMAND}."
        elif has_current_sql(self._project, self._key):
            cause = f"its changed code does not tell them. Run dbt build and {CATALOG_COMMAND}."
        else:
            cause = "it may have changed, and has no compiled SQL. Run dbt compile."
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
