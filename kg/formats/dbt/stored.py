"""What the catalog holds of a project, for all that one run's files leave out."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from kg.formats.dbt.nodes import TablePath
from kg.model import names
from kg.model.entities import Entity
from kg.model.foreign.names import DBT, Known, Naming
from kg.model.references import Directory
from kg.model.statements import Statement
from kg.model.structure import Document

CATALOG_PART = "catalog"


class Stored(Directory, Protocol):
    """A directory that also tells who said what."""

    def statements(self, entity_id: str) -> list[Statement]: ...
    def stated_by(self, source: str) -> Iterator[tuple[str, str]]: ...


@dataclass(frozen=True, slots=True)
class StoredNode:
    table: Entity
    statement: Statement
    known: Known | None
    """Unless another project has used its unique id since."""

    @property
    def path(self) -> TablePath:
        """As dbt last gave it."""
        if self.known:
            return tuple(names.split(self.known.path.partition(":")[2]))
        return tuple(names.split(self.table.full_name)[1:])

    @property
    def model(self) -> Document:
        return self.statement.body.get("dataModel", {})  # type: ignore[no-any-return]


def of_sources(store: Stored, sources: Collection[str]) -> dict[str, StoredNode]:
    """The nodes that these sources list, by their unique ids."""
    ids = dict.fromkeys(each for source in sorted(sources) for each, _ in store.stated_by(source))
    found = (each for entity_id in ids for each in _nodes_of(store, entity_id))
    return {key: n for key, n in found if n.statement.source in sources and n.statement.lists}


def of_project(
    store: Stored, project: str, source: str, namings: Iterable[Naming]
) -> dict[str, StoredNode]:
    """Its source's nodes. For the rest, what is retired or another source's in the same service."""
    found = of_sources(store, [source])
    for naming in (each for each in namings if each.text not in found):
        service = names.split(naming.full_name)[0]
        for known in store.identities.known(naming.text):
            for key, node in _nodes_of(store, known.id):
                is_there = names.split(node.table.full_name)[0] == service
                if is_there and node.model.get("dbtSourceProject") == project:
                    found.setdefault(key, node)
    return found


def _nodes_of(store: Stored, entity_id: str) -> Iterator[tuple[str, StoredNode]]:
    table = store.entity(entity_id)
    if table and table.type.name == "table":
        known = {k.text: k for k in store.identities.names_of(entity_id) if k.tool == DBT}
        for statement in store.statements(entity_id):
            if not statement.part.startswith(CATALOG_PART):
                for key in statement.names:
                    yield key, StoredNode(table, statement, known.get(key))


class Observation(NamedTuple):
    """The columns that a table was last seen to have."""

    time: int
    columns: list[Document]
    catalog_time: int | None
    """When the source's own `catalog.json` saw them, if it has."""


def observation(store: Stored, table: Entity, source: str) -> Observation | None:
    seen = [s for s in store.statements(table.id) if s.lists and s.observed is not None]
    if not seen or "columns" not in table.document:
        return None
    own = (s.observed for s in seen if s.source == source and s.part.startswith(CATALOG_PART))
    latest = max(s.observed or 0 for s in seen)
    return Observation(latest, table.document["columns"], next(own, None))
