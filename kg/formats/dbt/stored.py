"""What a manifest leaves out: the nodes that the catalog has stored, and the real columns."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from kg.formats.base import StatementDirectory
from kg.formats.dbt import nodes, targets
from kg.formats.dbt.nodes import MALFORMED, TablePath
from kg.model import names
from kg.model.entities import Entity
from kg.model.foreign.names import DBT, KnownName, Naming
from kg.model.statements import Statement
from kg.model.structure import Document
from kg.model.times import now

CATALOG_PART = "catalog"

CATALOG_COMMAND = "dbt docs generate (with dbt 2: dbt compile --write-catalog)"


@dataclass(frozen=True, slots=True)
class StoredNode:
    table: Entity
    statement: Statement
    known: KnownName | None
    """The stored name for the node's unique id, unless another project has used that id since."""

    @property
    def path(self) -> TablePath:
        """The table's path as dbt last gave it."""
        if self.known:
            return tuple(names.split(self.known.path.partition(":")[2]))
        return tuple(names.split(self.table.full_name)[1:])

    @property
    def model(self) -> Document:
        return self.statement.body.get("dataModel", {})  # type: ignore[no-any-return]


def nodes_of_sources(
    directory: StatementDirectory, sources: Collection[str]
) -> dict[str, StoredNode]:
    """The nodes that these sources list, by their unique ids."""
    ids = dict.fromkeys(
        each for source in sorted(sources) for each, _ in directory.sources.stated_by(source)
    )
    found = (each for entity_id in ids for each in _nodes_of(directory, entity_id))
    return {key: n for key, n in found if n.statement.source in sources and n.statement.lists}


def nodes_of_project(
    directory: StatementDirectory, project: str, source: str, namings: Iterable[Naming]
) -> dict[str, StoredNode]:
    """The source's stored nodes, and else retired ones or other sources' in the same service."""
    found = nodes_of_sources(directory, [source])
    for naming in (each for each in namings if each.text not in found):
        service = names.split(naming.full_name)[0]
        for known in directory.identities.known(naming.text):
            for key, node in _nodes_of(directory, known.id):
                is_there = names.split(node.table.full_name)[0] == service
                if is_there and node.model.get("dbtSourceProject") == project:
                    found.setdefault(key, node)
    return found


def _nodes_of(directory: StatementDirectory, entity_id: str) -> Iterator[tuple[str, StoredNode]]:
    table = directory.entity(entity_id)
    if table and table.type.name == "table":
        known = {k.text: k for k in directory.identities.names_of(entity_id) if k.tool == DBT}
        for statement in directory.statements(entity_id):
            if not statement.part.startswith(CATALOG_PART):
                for key in statement.names:
                    yield key, StoredNode(table, statement, known.get(key))


class Observation(NamedTuple):
    """The columns that a table was last seen to have."""

    time: int
    columns: list[Document]
    catalog_time: int | None
    """When the source's own `catalog.json` saw them, if it has."""


def observation(directory: StatementDirectory, table: Entity, source: str) -> Observation | None:
    seen = [s for s in directory.statements(table.id) if s.lists and s.observed is not None]
    if not seen or "columns" not in table.document:
        return None
    own = (s.observed for s in seen if s.source == source and s.part.startswith(CATALOG_PART))
    latest = max(s.observed or 0 for s in seen)
    return Observation(latest, table.document["columns"], next(own, None))


class Warehouse:
    """The tables' real columns. Methods take a table's full name and its nodes' unique ids."""

    def __init__(self, catalog: Document | None, adapter: str) -> None:
        self.entries = {**catalog["nodes"], **(catalog.get("sources") or {})} if catalog else {}
        self.generated = _generated(catalog) if catalog else 0
        self.observed: dict[str, Observation] = {}
        self._has_errors = bool(catalog and catalog.get("errors"))
        self._elsewhere: list[str] = []
        self._adapter = adapter

    def forget_if_elsewhere(self, key: str, node: Document) -> None:
        """Drops the node's entry in `catalog.json` if that describes another table."""
        with suppress(*MALFORMED):
            if not targets.is_entry_of(self.entries[key], node):
                self._elsewhere.append(key)
                del self.entries[key]

    def is_catalogued(self, table: str, keys: list[str]) -> bool:
        """Whether this `catalog.json` or an earlier one has listed the table."""
        seen = self.observed.get(table)
        return bool(self._entry(table, keys) or (seen and seen.catalog_time is not None))

    def columns_of(self, table: str, keys: list[str]) -> list[Document] | None:
        """The table's columns, from `catalog.json` or a crawl, whichever is later."""
        entry, seen = self._entry(table, keys), self.observed.get(table)
        if entry and not (seen and seen.time > self.generated):
            return nodes.nest(nodes.in_warehouse(entry), self._adapter)
        return seen.columns if seen else None

    def fields(
        self, table: str, keys: list[str], described: set[str], *, has_description: bool
    ) -> Document | None:
        """What `catalog.json` says of a table. The project's descriptions beat its comments.

        `described` has the folded names of the columns that the project describes.
        """
        if not (entry := self._entry(table, keys)):
            return None
        actual = nodes.in_warehouse(entry)
        for column in actual:
            if column["name"].casefold() in described:
                del column["description"]
        comment = None if has_description else entry["metadata"].get("comment")
        return {"description": comment, "columns": nodes.nest(actual, self._adapter)}

    def warnings(self) -> Iterator[str]:
        if self._elsewhere:
            yield (
                f"catalog.json has another table for {nodes.some(self._elsewhere)}, as after a "
                "move or from another target, so those columns were not read. "
                f"Run {CATALOG_COMMAND}."
            )
        if self._has_errors:
            yield "catalog.json lists errors. The tables that it lacks keep the columns they had."

    def _entry(self, table: str, keys: list[str]) -> Document | None:
        """A `catalog.json` stays in its folder, so it may be older than the one last read."""
        seen = self.observed.get(table)
        if seen and seen.catalog_time and self.generated < seen.catalog_time:
            return None
        entries = (self.entries[key] for key in keys if key in self.entries)
        return next((entry for entry in entries if entry["columns"]), None)


def _generated(catalog: Document) -> int:
    """When `catalog.json` was made. A future time is cut to now, or it would beat every crawl."""
    try:
        return min(nodes.milliseconds(catalog["metadata"]["generated_at"]), now())
    except MALFORMED:
        return now()
