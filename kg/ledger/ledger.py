"""Entities, their versions, their statements and the log, in SQL."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson

from kg.errors import NotFoundError
from kg.ledger import keys
from kg.ledger.approvals import Proposals
from kg.ledger.audit import Audit
from kg.ledger.database import HEAD, Database, as_list
from kg.ledger.definitions import Definitions
from kg.ledger.dump import ledger_ids
from kg.ledger.encryption import Encryption
from kg.ledger.entries import LedgerEntry, write_changes, write_statements
from kg.ledger.erasure import Erasure, note_citations
from kg.ledger.identities import StoredIdentities
from kg.ledger.listing import Listing
from kg.ledger.log import Log
from kg.ledger.news import Notifications
from kg.ledger.past import PastLedger
from kg.ledger.pushes import erase_names
from kg.ledger.results import Results
from kg.ledger.retention import Expiries, Samples
from kg.ledger.rows import COLUMNS, loose_keys
from kg.ledger.runs import Runs
from kg.ledger.schemas import StoredSchemas
from kg.ledger.sources import Inputs, StoredSources
from kg.ledger.sqlite import SqliteDatabase
from kg.ledger.standards import Standards
from kg.ledger.usage import StoredUsage
from kg.model import names
from kg.model.entities import Alias, Entity
from kg.model.identity import SCHEME, id_of
from kg.model.model import Model
from kg.model.statements import SYSTEM, Key, Statement
from kg.model.times import iso, now
from kg.model.types import LINEAGE, USER

_ENTITIES = f"SELECT {COLUMNS} FROM entities"
_BY_ID = f"{_ENTITIES} WHERE id = ?"
_ALIASES = "SELECT scope, name, type, id FROM aliases WHERE scope = ?"


def open_database(place: Path | str | None) -> Database:
    """Opens a SQLite file, a PostgreSQL URL, or a database in memory for `None`."""
    if isinstance(place, str):
        from kg.ledger.postgres.database import PostgresDatabase  # psycopg is slow to import.

        return PostgresDatabase(place)
    return SqliteDatabase(place)


def _statement(row: tuple[Any, ...]) -> Statement:
    source, part, body, partial, retired, since, changed, tool_names, *rest = row
    annotates, observed, stable_ids = rest
    return Statement(
        *(source, part, orjson.loads(body), bool(partial), bool(retired)),
        *(since, orjson.loads(changed), orjson.loads(tool_names)),
        *(bool(annotates), observed, orjson.loads(stable_ids) if stable_ids else {}),
    )


class Ledger:
    """The catalog's content. Tokens, webhooks and other settings are made from `database`."""

    def __init__(
        self,
        place: Path | str | None,
        key_file: Path | None = None,
        original: "Ledger | None" = None,
    ) -> None:
        """The key file defaults to one beside the SQLite file.

        No key is generated for a shared ledger, because a node's folder may be thrown away.
        A copy shares the keys and the model of its `original`.
        """
        if isinstance(place, Path):
            key_file = key_file or place.with_name(keys.FILE)
        may_make = not isinstance(place, str)
        keyring = original.keyring if original else keys.Keyring(key_file, may_make=may_make)
        self.keyring: keys.Keyring = keyring
        self.database = open_database(place)
        self.write_lock, self.is_shared = self.database.write_lock, self.database.is_shared
        self.high_water_mark = self.database.high_water_mark
        self.definitions = Definitions(self.database, original.model if original else None)
        self._to_entity = self.definitions.entity
        self.encryption = Encryption(self.database, keyring, lambda: self.model)
        self.audit = Audit(self.database)
        self.identities = StoredIdentities(self.database, self._to_entity)
        self.inputs = Inputs(self.database)
        self.listing = Listing(self.database, self._to_entity)
        self.log = Log(self.database, self._to_entity)
        self.notifications = Notifications(self.database)
        self.expiries = Expiries(self.database)
        self.samples = Samples(self.database)
        self.results = Results(self.database)
        self.runs = Runs(self.database)
        self.schemas = StoredSchemas(self.database)
        self.sources = StoredSources(self.database, lambda: self.model)
        self.standards = Standards(self.database, lambda: self.model)
        self.usage = StoredUsage(self.database, self._to_entity)

    def close(self) -> None:
        self.database.close()

    def __str__(self) -> str:
        return self.database.description

    def transaction(self) -> AbstractContextManager[None]:
        return self.database.transaction()

    def snapshot(self) -> AbstractContextManager[None]:
        return self.database.snapshot()

    @contextmanager
    def as_of(self, time: int, *, may_be_empty: bool = False) -> Iterator[PastLedger]:
        """Opens a snapshot, and yields the ledger as it was. Only this maps times to sequences."""
        with self.snapshot():
            sequence = self.log.last_before(time + 1)
            self.log.require_kept(sequence)
            if not (sequence or may_be_empty):
                start = iso(self.log.rows(0, 1)[0].time)
                raise NotFoundError(
                    f"There was no catalog as of {iso(time)}. Give a time from {start} on."
                )
            yield PastLedger(self.database, self, time, sequence)

    def roll_back(self) -> None:
        self.database.roll_back()

    @property
    def last_erasure(self) -> int:
        """The sequence at the end of the last write that erased something, or 0."""
        return self.database.fact("erased")

    @property
    def model(self) -> Model:
        return self.definitions.model

    @property
    def id(self) -> str:
        """The ledger's unique id, by which a projection knows which ledger it was built from."""
        return str(self.database.rows("SELECT value FROM facts WHERE name = 'id'")[0][0])

    def id_at(self, sequence: int) -> str:
        """The id of the ledger that recorded a change. A restored ledger gets a new id."""
        return next(each for through, each in self._ids if sequence <= through)

    @cached_property
    def _ids(self) -> list[tuple[int, str]]:
        return ledger_ids(self.database)

    @property
    def head(self) -> int:
        """The sequence number of the last change."""
        return int(self.database.rows(HEAD)[0][0])

    def problems(self) -> list[str]:
        """Checks the ledger's files, log and containers, and describes what is wrong."""
        problems = self.database.check_integrity()
        [(rows,)] = self.database.rows("SELECT count(*) FROM log")
        if rows != self.head:
            problems.append(f"the log has {rows} rows but ends at sequence {self.head}")
        orphans = self._entities(
            """AS child WHERE parent_id > ''
            AND NOT EXISTS (SELECT 1 FROM entities WHERE id = child.parent_id)"""
        )
        return problems + [f"the {each} has lost its container" for each in orphans]

    def entity(self, entity_id: str) -> Entity | None:
        rows = self.database.rows_about(entity_id, _BY_ID, entity_id)
        return self._to_entity(rows[0]) if rows else None

    def with_statements(self, ids: Sequence[str]) -> dict[str, tuple[bool, dict[Key, bytes]]]:
        """For each id that exists: whether it is deleted, and its statements' stored bodies."""
        found: dict[str, tuple[bool, dict[Key, bytes]]] = {}
        for entity_id, deleted, source, part, body in self.database.rows(
            f"""SELECT entities.id, deleted, source, part, body FROM {self.database.dialect.wanted}
            {self.database.dialect.ordered_join} entities ON entities.id = wanted.value
            LEFT JOIN statements ON statements.id = entities.id AND NOT (partial OR retired)""",
            as_list(ids),
        ):
            found.setdefault(entity_id, (bool(deleted), {}))[1][source, part] = body
        return found

    def labels(self, ids: Sequence[str]) -> list[tuple[str, str, str]]:
        """The id, type and full name of each of these entities that is live."""
        sql = f"""SELECT entities.id, entities.type, full_name FROM {self.database.dialect.wanted}
            {self.database.dialect.ordered_join} entities ON entities.id = wanted.value
            WHERE NOT deleted"""
        return self.database.rows(sql, as_list(ids))

    def named(self, full_name: str) -> list[Entity]:
        """The entities of any type whose current name this is."""
        sql = f"{_ENTITIES} WHERE full_name = ? ORDER BY type"
        for row in (rows := self.database.rows_about(full_name, sql, full_name)):
            self.database.note_about(row[0], _BY_ID, [row])
        return [*map(self._to_entity, rows)]

    def ending_like(self, name: str) -> list[Entity]:
        return self._entities("WHERE last_word = ?", names.last_word(name))

    def in_any_case(self, full_name: str) -> list[Entity]:
        found = self._entities("WHERE last_word = ? AND folded = ?", *loose_keys(full_name))
        return [each for each in found if each.full_name.casefold() == full_name.casefold()]

    def users_at(self, address: str) -> list[Entity]:
        """The live users who have this email address."""
        clause = "WHERE type = ? AND full_name IS NOT NULL AND NOT deleted"
        found = self.database.dialect.document_has_in_any_case
        text = orjson.dumps(address).decode()
        alike = self._entities(f"{clause} AND {found}", USER, text)
        return [each for each in alike if names.fold_address(address) in each.addresses]

    def aliases_in(self, scope: str) -> list[Alias]:
        return [Alias(*row) for row in self.database.rows(_ALIASES, scope)]

    def children(self, parent_id: str) -> list[Entity]:
        return self._entities("WHERE parent_id = ? ORDER BY sequence", parent_id)

    def descendant_ids(self, parent_id: str) -> Iterator[str]:
        for child in self.children(parent_id):
            yield child.id
            yield from self.descendant_ids(child.id)

    def contents(self, parent_id: str) -> list[Entity]:
        """The children, without those of attached types."""
        return [child for child in self.children(parent_id) if not child.type.is_attached]

    def attached(self, parent_id: str) -> list[str]:
        """The ids of the children of attached types."""
        rows = self.database.rows("SELECT id, type FROM entities WHERE parent_id = ?", parent_id)
        return [child_id for child_id, kind in rows if self.model.types[kind].is_attached]

    def _entities(self, clause: str, *parameters: object) -> list[Entity]:
        return [*map(self._to_entity, self.database.rows(f"{_ENTITIES} {clause}", *parameters))]

    def live_entities(self, types: Collection[str] | None = None) -> Iterator[Entity]:
        """The live entities of these types, or of all, by type and name. Edges come last."""
        for name in (name for name in self.model.types if types is None or name in types):
            clause = "WHERE type = ? AND full_name IS NOT NULL AND NOT deleted ORDER BY full_name"
            yield from map(self._to_entity, self.database.stream(f"{_ENTITIES} {clause}", name))
        if types is None or LINEAGE in types:
            clause = "WHERE full_name IS NULL AND NOT deleted ORDER BY id"
            yield from map(self._to_entity, self.database.stream(f"{_ENTITIES} {clause}"))

    def count_live(self) -> int:
        return int(self.database.rows("SELECT count(*) FROM entities WHERE NOT deleted")[0][0])

    def names_near(self, type_name: str, full_name: str, each_side: int) -> list[str]:
        """The live names of a type that sort just before and after this one."""
        select = "SELECT full_name FROM entities WHERE type = ? AND NOT deleted AND full_name"
        return [
            name
            for clause in (">= ? ORDER BY full_name", "< ? ORDER BY full_name DESC")
            for (name,) in self.database.rows(
                f"{select} {clause} LIMIT ?", type_name, full_name, each_side
            )
        ]

    def endings_near(self, name: str, each_side: int) -> list[str]:
        """The live names whose last words sort just before and after this name's."""
        select = "SELECT min(full_name) FROM entities WHERE NOT deleted AND last_word {} ?"
        sql = f"{select} GROUP BY last_word ORDER BY last_word {{}} LIMIT ?"
        return [
            full_name
            for side in ((">=", "ASC"), ("<", "DESC"))
            for (full_name,) in self.database.rows(
                sql.format(*side), names.last_word(name), each_side
            )
        ]

    def versions(self, entity_id: str, most: int = 2**62) -> list[Entity]:
        """The versions of an entity, newest first."""
        sql = f"SELECT {COLUMNS} FROM versions WHERE id = ? ORDER BY sequence DESC LIMIT ?"
        earlier = map(self._to_entity, self.database.rows(sql, entity_id, most - 1))
        return [*self._entities("WHERE id = ?", entity_id), *earlier]

    def version(self, entity_id: str, number: int) -> Entity | None:
        """Finds an earlier version by its number. It does not find the current one."""
        sql = f"SELECT {COLUMNS} FROM versions WHERE id = ? AND version = ? ORDER BY sequence DESC"
        rows = self.database.rows(f"{sql} LIMIT 1", entity_id, number)
        return self._to_entity(rows[0]) if rows else None

    def aliases(self, scope: str, name: str) -> list[Alias]:
        sql = f"{_ALIASES} AND name = ? ORDER BY type"
        return [Alias(*row) for row in self.database.rows(sql, scope, name)]

    def statements(self, entity_id: str) -> list[Statement]:
        sql = """SELECT source, part, body, partial, retired, since, changed, names, annotates,
            observed, stable_ids FROM statements WHERE id = ? ORDER BY source, part"""
        return [_statement(row) for row in self.database.rows_about(entity_id, sql, entity_id)]

    def referrers(self, target_id: str, *, fields_only: bool = False) -> list[str]:
        sql = "SELECT DISTINCT id FROM links WHERE target_id = ? AND to_field >= ?"
        return self.database.column(sql, target_id, fields_only)

    def edges_at(self, entity_id: str) -> list[tuple[str, str]]:
        """The ids of both ends of each live edge that names an entity."""
        sql = """SELECT document FROM entities WHERE full_name IS NULL AND NOT deleted
            AND id IN (SELECT id FROM links WHERE target_id = ? AND to_field = FALSE)"""
        edges = map(orjson.loads, self.database.column(sql, entity_id))
        return [(id_of(edge["fromEntity"]), id_of(edge["toEntity"])) for edge in edges]

    def edges_since(self, entity_id: str, sequence: int) -> list[Entity]:
        """The edges that name an entity, and are live or were deleted beyond a sequence."""
        clause = """WHERE full_name IS NULL AND (NOT deleted OR sequence > ?)
            AND id IN (SELECT id FROM links WHERE target_id = ?) ORDER BY id"""
        return self._entities(clause, sequence, entity_id)

    def about(self, ids: Collection[str], type_name: str, field: str) -> list[Entity]:
        """The live entities of a type whose `field` refers to any of these, or that lie in one."""
        dialect, join = self.database.dialect, self.database.dialect.ordered_join
        values, found = [type_name], f"{join} entities ON parent_id = wanted.value WHERE"
        if not self.model.types[type_name].is_attached:
            # Searching the text spares parsing the many edges that only start at an asset.
            refers = dialect.document_has_in_any_case.replace("?", "(CAST(? AS TEXT) || target_id)")
            values.insert(0, f'"{field}":"{SCHEME}')
            found = f"""{join} links ON target_id = wanted.value AND to_field = FALSE
                {join} entities ON entities.id = links.id WHERE {refers} AND"""
        sql = f"""SELECT entities.{COLUMNS.replace(", ", ", entities.")} FROM {dialect.wanted}
            {found} entities.type || '' = ? AND NOT deleted"""
        return [*map(self._to_entity, self.database.rows(sql, as_list(ids), *values))]

    def referring(self, target_id: str, types: Iterable[str], *, fields_only: bool) -> list[Entity]:
        """The live entities of these types whose statements refer to the target or its fields."""
        # `|| ''` keeps the planner from using the index of types.
        return self._entities(
            f"""WHERE id IN (SELECT id FROM links WHERE target_id = ? AND to_field >= ?)
            AND type || '' IN (SELECT value FROM {self.database.dialect.wanted}) AND NOT deleted""",
            *(target_id, fields_only, as_list(types)),
        )

    def _is_bare(self, entity_id: str) -> bool:
        """Whether it has only stand-ins. A merged entity's statements have gone to its survivor."""
        is_bare = all(s.is_stand_in or s.source == SYSTEM for s in self.statements(entity_id))
        return is_bare and self.identities.survivor(entity_id) == entity_id

    def append(self, entry: LedgerEntry) -> None:
        """Stores one write. Call it inside a transaction."""
        self.identities.append(entry.identities)
        sequences = range(start := self.head + 1, start + len(entry.changes))
        numbered = list(zip(sequences, entry.changes, strict=True))
        erased = {n: c.after for n, c in numbered if c.erased}
        erasure = Erasure(self.database, self.model, erased) if erased else None
        self.usage.append(entry.usage)
        if erasure:
            erasure.add_query_users(self.usage.erase([e for e in erased.values() if not e.is_edge]))
            erase_names(self.database, [each.id for each in erased.values()], self._is_bare)
        with self.database.writing_about(entry.subjects()):
            write_changes(self.database, numbered)
            write_statements(self.database, entry)
        for source in {key[1] for key, statement in entry.statements.items() if statement}:
            self.sources.note_start(source, now())
        sources = {source for _, source, _ in entry.statements}
        self.inputs.note_write(sources, changes_names=bool(entry.aliases))
        self.encryption.follow(entry.statements.values())
        self.results.append(entry.results)
        if entry.results:
            self.runs.note_change()
        self.runs.replace(entry.runs)
        self.expiries.follow(entry.changes)
        self.samples.follow(entry.changes, entry.statements, sequences)
        note_citations(self.database, entry.changes)
        if entry.identities.merges:
            self.notifications.merge(entry.identities.merges)
        if erasure:
            erasure.finish(sequences[-1])
            self.results.erase(each.id for each in erased.values() if not each.is_edge)
            self.runs.erase(each.id for each in erased.values() if not each.is_edge)
            Proposals(self).erase((each.id for each in erased.values()), erasure.full_names)
            self.notifications.erase(erased.values(), erasure.full_names)
            self.audit.erase(erasure.full_names)
            self.expiries.try_again()  # A stored refusal may name an erased entity.
