"""Reads a database into one document."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.exc import SQLAlchemyError

from kg.connectors import connecting
from kg.connectors.addresses import Address
from kg.connectors.databases.database import Database
from kg.connectors.databases.dependencies import Dependencies
from kg.connectors.patterns import Patterns, found_nothing
from kg.connectors.watermarks import Watermark
from kg.formats.crawl_document import Crawl, Schema, Table
from kg.model.times import now


def survey(
    address: Address, patterns: Patterns, source: str, earlier: str | None, *, force: bool
) -> Crawl:
    """`earlier` is the watermark to go on from."""
    watermark, time = Watermark(earlier, f"{address.location} {patterns}"), now()
    with connecting.connect(address) as database:
        found = _Survey(database, patterns, watermark)
        schemas = found.read()
        warnings = patterns.check()
        if not (force or any(s.tables or s.error or s.lacks for s in schemas)):
            raise found_nothing("table", f"{address.location} ({database.name})")
        dependencies = Dependencies(database, schemas, found.listed)
        for schema in schemas:
            for table in (t for t in schema.tables if t.is_view or t.reads is not None):
                dependencies.add_to(schema.name, table)
        existing = database.existing()
    return Crawl(
        source=source,
        platform=address.platform,
        location=address.location,
        label=address.label,
        database=database.name,
        comment=database.comment,
        schemas=_with_hidden(schemas, existing or {}),
        time=time,
        is_forced=force,
        may_hide=existing is None,
        knows_functions=dependencies.knows_functions,
        watermark=watermark.text,
        warnings=warnings,
    )


class _Survey:
    def __init__(self, database: Database, patterns: Patterns, watermark: Watermark) -> None:
        self._database, self._patterns, self._watermark = database, patterns, watermark
        self._listed: dict[str, list[Table]] = {}

    def read(self) -> list[Schema]:
        schemas, patterns = self._database.schemas(), self._patterns
        for schema in schemas:
            if not patterns.looks_into(schema.name):
                schema.is_excluded, schema.lacks = True, None
                patterns.give_up_on(schema.name)
                continue
            if not schema.lacks:
                self._read(schema)
            if schema.error or schema.lacks:
                patterns.give_up_on(schema.name)
            else:
                schema.is_excluded = not (schema.tables or patterns.takes(schema.name))
        return schemas

    def listed(self, schema: Schema) -> list[Table]:
        """All of its tables. A schema that is not crawled is listed when it is first needed."""
        if schema.name not in self._listed:
            self._listed[schema.name] = []
            with self._reading(schema):
                found = self._listed[schema.name] = self._database.tables(schema.name)
                schema.partitions = {t.name: t.partition_of for t in found if t.partition_of}
                schema.excluded = [t.name for t in found if not t.partition_of]
        return self._listed[schema.name]

    def _read(self, schema: Schema) -> None:
        """Fills in a schema's tables, or else its error."""
        self._database.connection.rollback()  # Each schema has a transaction of its own.
        whole = (each for each in self.listed(schema) if not each.partition_of)
        tables = {t.name: t for t in whole if self._patterns.takes(schema.name, t.name)}
        for table in tables.values():
            table.unchanged = self._watermark.covers(schema.name, table)
        with self._reading(schema):
            if changed := {name: table for name, table in tables.items() if not table.unchanged}:
                self._database.describe(schema.name, changed)
            schema.tables = [*tables.values()]
            schema.excluded = [name for name in schema.excluded if name not in tables]
        for table in schema.tables:
            self._watermark.add(schema.name, table)

    @contextmanager
    def _reading(self, schema: Schema) -> Iterator[None]:
        """A query that fails costs only its schema."""
        try:
            yield
        except SQLAlchemyError as error:
            if self._database.connection.invalidated:
                raise
            schema.error = connecting.cause(error, self._database.address)
            self._database.connection.rollback()


def _with_hidden(schemas: list[Schema], existing: dict[str, set[str]]) -> list[Schema]:
    """What exists and was not listed is hidden from this user."""
    by_name = {schema.name: schema for schema in schemas}
    for name, tables in existing.items():
        schema = by_name.setdefault(name, Schema(name, is_excluded=True))
        schema.excluded = sorted({*schema.excluded, *tables} - {t.name for t in schema.tables})
    return [*by_name.values()]
