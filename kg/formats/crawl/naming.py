"""What the names in a crawl mean: its own tables, and those that its keys and views point at."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from kg.formats.crawl.document import Crawl, TableName
from kg.model import names
from kg.model.entities import Entity
from kg.model.foreign import platforms
from kg.model.foreign.names import CRAWL, ForeignName, KnownName, Location, Naming
from kg.model.foreign.resolver import Resolver
from kg.model.statements import SYSTEM

_TYPES = {1: "database", 2: "databaseSchema", 3: "table"}
ROUTINE = "storedProcedure"
_SEARCHED = {"duckdb": "main", "snowflake": "PUBLIC"}
"""Where a bare name is looked for after the view's own schema."""


@dataclass(frozen=True, slots=True)
class CrawlTarget:
    naming: Naming
    columns: list[str]
    """The names of its columns, as far as they are known."""
    is_listed: bool
    """Whether this crawl lists it."""
    is_missing: bool = False
    """Whether neither the crawl nor the catalog has it."""
    is_placeholder: bool = False
    """Whether it is in another database, so that a placeholder may stand in for it."""

    def column(self, name: str) -> str | None:
        """A column's name as the table spells it, if the table has it."""
        alike = (each for each in self.columns if each.casefold() == name.casefold())
        return name if name in self.columns else next(alike, None)


class CrawlNames:
    def __init__(self, crawl: Crawl, service: str | None, resolver: Resolver) -> None:
        self._crawl, self._resolver = crawl, resolver
        self._location = Location(CRAWL, crawl.platform, crawl.location, crawl.label)
        self._folds_case = platforms.named(crawl.platform).folds_case
        self._tables = {
            TableName(crawl.database, schema.name, table.name): table
            for schema in crawl.schemas
            for table in schema.tables
        }
        excluded = (TableName(crawl.database, s.name, t) for s in crawl.schemas for t in s.excluded)
        self.partitions = {
            TableName(crawl.database, schema.name, name): parent
            for schema in crawl.schemas
            for name, parent in schema.partitions.items()
        }
        self._seen = {*self._tables, *excluded, *self.partitions}
        self._by_folded = {_folded(name): name for name in sorted(self._seen)}
        if service := service or self._service_of_detached_partition():
            resolver.assign(self._location, service)
        schemas = (
            (crawl.database, schema.name) for schema in crawl.schemas if not schema.is_excluded
        )
        resolver.reserve(map(self._foreign, [(crawl.database,), *schemas, *self._tables]))
        resolver.reserve(self._of_routine(each.schema, each.own_name) for each in crawl.routines)

    def _service_of_detached_partition(self) -> str | None:
        """A detached partition's name still leads to its parent, so two tables share an entity.

        Assigning that entity's service makes the resolver read all names afresh.
        """
        listed = (self._earlier.get(tuple(map(names.printable, name))) for name in self._tables)
        shared = (i for i, count in Counter(k.id for k in listed if k).items() if count > 1)
        entity = next(filter(None, map(self._resolver.directory.entity, shared)), None)
        return names.split(entity.full_name)[0] if entity else None

    def of(self, *path: str) -> Naming:
        """The catalog's name for the database, a schema or a table."""
        return self._resolver.resolve(self._foreign(path))

    def routine(self, schema: str, name: str) -> Naming:
        return self._resolver.resolve(self._of_routine(schema, name))

    def stored(self, naming: Naming) -> Entity | None:
        entity = self._resolver.stored(naming)
        return entity if entity and not entity.deleted else None

    def earlier_routines(self) -> Iterator[tuple[list[str], Entity]]:
        """The live routines that earlier crawls found in this database, with their paths."""
        for known in self._known:
            kind, _, written = known.path.partition(":")
            entity = self._resolver.directory.entity(known.id) if kind == ROUTINE else None
            database, *path = names.split(written)
            if entity and not entity.deleted and database == names.printable(self._crawl.database):
                yield path, entity

    def earlier(self, *path: str) -> tuple[KnownName, Entity] | None:
        """The live entity that an earlier crawl of this location had at this path."""
        known = self._earlier.get(tuple(map(names.printable, path)))
        entity = known and self._resolver.directory.entity(known.id)
        return (known, entity) if known and entity and not entity.deleted else None

    def earlier_paths(self) -> list[tuple[str, ...]]:
        """The paths of the schemas and tables that earlier crawls found in this database."""
        database = names.printable(self._crawl.database)
        return [path for path in self._earlier if len(path) > 1 and path[0] == database]

    @cached_property
    def _earlier(self) -> dict[tuple[str, ...], KnownName]:
        others = (each for each in self._known if not each.path.startswith(ROUTINE))
        return {tuple(names.split(each.path.partition(":")[2])): each for each in others}

    @cached_property
    def _known(self) -> list[KnownName]:
        every = self._resolver.directory.identities.names_at(self._location.text)
        return [each for each in every if each.tool == CRAWL]

    def stored_partition(self, name: TableName) -> tuple[Naming, set[str]] | None:
        """If the catalog has a partition as a table, its name and who has written on it."""
        if name not in self.partitions:
            return None
        naming, parent = self.of(*name), self.of(*self.partitions[name])
        entity = self._resolver.stored(naming)
        if entity is None or entity.deleted or entity.full_name == parent.full_name:
            return None
        return naming, self._resolver.directory.identities.sources_of(entity.id) - {SYSTEM}

    def target(self, name: TableName) -> CrawlTarget:
        """The table that a key or a view points at. For a partition, that is its parent."""
        name = self._as_seen(name) or name
        name = self.partitions.get(name, name)
        naming, listed = self.of(*name), self._tables.get(name)
        if listed and listed.was_read:
            return CrawlTarget(naming, [column.name for column in listed.columns], True)
        live = stored.document if (stored := self.stored(naming)) else None
        columns = [column["name"] for column in (live or {}).get("columns", ())]
        is_elsewhere = name.database.casefold() != self._crawl.database.casefold()
        return CrawlTarget(naming, columns, bool(listed), live is None, is_elsewhere)

    def in_view(self, parts: list[str], schema: str) -> TableName:
        """The table that a name means in the SQL of a view of this schema."""
        database, (*above, table) = self._crawl.database, parts
        searched = [schema, _SEARCHED.get(self._crawl.platform, schema)]
        if not above:
            # PostgreSQL gives every other table its schema.
            schemas = ["pg_catalog"] if self._crawl.platform == "postgres" else searched
            choices = [TableName(database, each, table) for each in schemas]
        else:
            choices = [TableName(database, ".".join(above), table)]
            if len(above) > 1:
                choices.insert(0, TableName(above[0], ".".join(above[1:]), table))
            elif self._crawl.platform == "duckdb":
                choices += [TableName(above[0], each, table) for each in searched]
        return next(filter(None, map(self._as_seen, choices)), choices[0])

    def has(self, name: TableName) -> bool:
        return self._as_seen(name) is not None

    def seen_in(self, schema: str | None) -> list[TableName]:
        """The tables and partitions of a schema, or of all schemas."""
        return sorted(each for each in self._seen if schema in (None, each.schema))

    def _as_seen(self, name: TableName) -> TableName | None:
        if name in self._seen:
            return name
        return self._by_folded.get(_folded(name)) if self._folds_case else None

    def _foreign(self, path: tuple[str, ...]) -> ForeignName:
        text = f"{self._location.text}/{'.'.join(path)}"
        return ForeignName(text, self._location, _TYPES[len(path)], tuple(path))

    def _of_routine(self, schema: str, name: str) -> ForeignName:
        """A table may have the same name."""
        own = self._foreign((self._crawl.database, schema, name))
        return own._replace(text=f"{own.text}()", type=ROUTINE)


def _folded(name: Iterable[str]) -> tuple[str, ...]:
    return tuple(part.casefold() for part in name)
