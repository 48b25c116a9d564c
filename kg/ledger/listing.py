"""Pages of one type's entities, in an order that concurrent writes do not disturb."""

from collections.abc import Collection, Iterator

import orjson

from kg.errors import ExpiredError
from kg.ledger.database import Database, LedgerDialect, as_list
from kg.ledger.rows import COLUMNS, ToEntity
from kg.model.entities import Entity
from kg.model.filters import Position, Selection

_RECENT_CHANGES = 10_000


class Listing:
    def __init__(self, database: Database, to_entity: ToEntity) -> None:
        self._db = database
        self._to_entity = to_entity
        self._wanted = f"SELECT value FROM {database.dialect.wanted}"

    def count(self, selection: Selection) -> int:
        where, values = _where(selection, self._db.dialect)
        return int(self._db.rows(f"SELECT count(*) FROM entities WHERE {where}", *values)[0][0])

    def has_any(self, type_name: str) -> bool:
        """Whether the type has any entity, live or deleted."""
        sql = "SELECT 1 FROM entities WHERE full_name IS NOT NULL AND type = ? LIMIT 1"
        return bool(self._db.rows_about(type_name, sql, type_name))

    def parents_of(self, type_name: str, text: bytes) -> list[str]:
        """The ids of the parents of a type's live entities whose documents contain a text."""
        sql = f"""SELECT DISTINCT parent_id FROM entities WHERE type = ? AND full_name IS NOT NULL
            AND NOT deleted AND parent_id IS NOT NULL AND {self._db.dialect.document_has}"""
        return self._db.column(sql, type_name, text)

    def few(self, selection: Selection) -> list[Entity]:
        """A small selection, in no order. It is cached, because write after write reads it."""
        where, values = _where(selection, self._db.dialect)
        sql = f"SELECT {COLUMNS} FROM entities WHERE {where}"
        return [*map(self._to_entity, self._db.rows_about(selection.type, sql, *values))]

    def inside(
        self, parent_id: str, types: Collection[str], offset: int, limit: int
    ) -> tuple[int, list[Entity]]:
        """How many live children of these types there are, and some of them, by name."""
        # `|| ''` keeps the planner from using that column's index.
        where = f"parent_id = ? AND NOT deleted AND type || '' IN ({self._wanted})"
        sql = f"SELECT id FROM entities WHERE {where} ORDER BY lower(full_name), id"
        ids = self._db.rows(sql, parent_id, as_list(types))
        sql = f"SELECT {COLUMNS} FROM entities WHERE id = ?"
        rows = (row for each in ids[offset : offset + limit] for row in self._db.rows(sql, *each))
        return len(ids), [*map(self._to_entity, rows)]

    def latest(self, types: Collection[str], limit: int) -> list[Entity]:
        """The live entities of these types that changed last. Only recent changes count."""
        sql = f"""SELECT {COLUMNS} FROM log {self._db.dialect.ordered_join} entities
            USING (id, sequence)
            WHERE log.sequence > (SELECT max(sequence) FROM log) - {_RECENT_CHANGES} AND NOT deleted
            AND type IN ({self._wanted}) ORDER BY log.sequence DESC LIMIT ?"""
        return [*map(self._to_entity, self._db.rows(sql, as_list(types), limit))]

    def every(
        self, selection: Selection, beyond: str | None = None, *, backwards: bool = False
    ) -> Iterator[Entity]:
        """Yields the selection in the order of current names. Read it within a snapshot."""
        where, values = _where(selection, self._db.dialect)
        if beyond is not None:
            where += f" AND full_name {'<' if backwards else '>'} ?"
            values.append(beyond)
        order = f"ORDER BY full_name {'DESC' * backwards}"
        sql = f"SELECT {COLUMNS} FROM entities WHERE {where} {order}"
        return map(self._to_entity, self._db.stream(sql, *values))

    def page(
        self, selection: Selection, start: Position, limit: int, *, backwards: bool = False
    ) -> list[tuple[Position, Entity]]:
        """The entities next after `start`. One renamed since paging began keeps its position."""
        if start.sequence < self._db.fact("floor"):
            raise ExpiredError("This cursor has expired. Start again from the first page.")
        where, values = _where(selection, self._db.dialect)
        beyond, order = ("<", "DESC") if backwards else (">", "ASC")
        moved = """SELECT id, former_name FROM moves WHERE sequence IN
            (SELECT min(sequence) FROM moves WHERE sequence > ? GROUP BY id)"""
        unmoved = "id NOT IN (SELECT id FROM moves WHERE sequence > ?)"
        join = self._db.dialect.ordered_join
        found = [
            (Position(start.sequence, name, row[0]), self._to_entity(tuple(row)))
            for place, source in (
                ("full_name", f"entities WHERE {unmoved} AND"),
                ("former_name", f"({moved}) AS moved {join} entities USING (id) WHERE"),
            )
            for name, *row in self._db.rows(
                f"""SELECT {place}, {COLUMNS} FROM {source} {place} {beyond}= ?
                AND ({place}, id) {beyond} (?, ?) AND {where} ORDER BY {place} {order}, id {order}
                LIMIT ?""",
                *(start.sequence, start.name, start.name, start.id, *values, limit),
            )
        ]
        return sorted(found, key=lambda each: each[0], reverse=backwards)[:limit]


def _where(selection: Selection, dialect: LedgerDialect) -> tuple[str, list[object]]:
    clauses: dict[str, object] = {"type = ?": selection.type}
    if selection.within is not None:
        clauses |= {
            "full_name > ?": f"{selection.within}.",
            "full_name < ?": f"{selection.within}/",
        }
    if selection.deleted is not None:
        clauses["deleted = ?"] = selection.deleted
    if selection.having is not None:
        clauses[dialect.document_has] = orjson.dumps(selection.having)
    return " AND ".join(["full_name IS NOT NULL", *clauses]), list(clauses.values())
