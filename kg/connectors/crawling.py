"""Reads a database into one document, and has a catalog ingest that."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO, Protocol

import msgspec
from sqlalchemy.exc import SQLAlchemyError

from kg.connectors import addresses, connecting
from kg.connectors.addresses import Address
from kg.connectors.databases.database import Database
from kg.connectors.patterns import Patterns
from kg.connectors.watermarks import Watermark
from kg.formats.crawl_document import KEY, Crawl, Schema
from kg.ledger.sources import SourceStatus
from kg.model.foreign.names import Binding
from kg.model.statements import check_source
from kg.writing.reports import IngestReport
from kg.writing.requests import IngestOptions


@dataclass(frozen=True, slots=True)
class CrawlOptions:
    service: str | None = None
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    full: bool = False
    """Whether to read also what the watermark says is unchanged."""
    force: bool = False
    dry_run: bool = False


class Backend(Protocol):
    """A store in this process, or a server."""

    def ingest(self, given: BinaryIO, options: IngestOptions) -> IngestReport: ...
    def aliases(self) -> list[Binding]: ...
    def sources(self) -> list[SourceStatus]: ...


def crawl(backend: Backend, url: str, options: CrawlOptions) -> IngestReport:
    address, patterns = addresses.parse(url), Patterns(options.include, options.exclude)
    source, earlier = _source(backend, address, options.service)
    watermark = Watermark(None if options.full else earlier, f"{address.location} {patterns}")
    with connecting.connect(address) as database:
        schemas = [each for each in database.schemas() if patterns.looks_into(each.name)]
        for schema in schemas:
            _read(database, schema, patterns, watermark)
    found = Crawl(
        source=source,
        platform=address.platform,
        location=address.location,
        label=address.label,
        database=database.name,
        comment=database.comment,
        schemas=[s for s in schemas if s.tables or s.error or patterns.takes(s.name)],
        watermark=watermark.text,
        warnings=[
            f'the pattern "{text}" matches nothing. A pattern is schema or schema.table.'
            for text in patterns.idle()
        ],
    )
    settings = IngestOptions(service=options.service, force=options.force, dry_run=options.dry_run)
    return backend.ingest(io.BytesIO(msgspec.json.encode({KEY: found})), settings)


def _source(backend: Backend, address: Address, service: str | None) -> tuple[str, str | None]:
    """With its watermark. It keeps the name of its first crawl, with a service or without."""
    bound = (each.service for each in backend.aliases() if each.location == address.location)
    choices = [address.source(each) for each in (service, None, *bound)]
    check_source(choices[0])
    known = [each for each in backend.sources() if each.name in choices]
    known.sort(key=lambda each: (each.last_success is None, choices.index(each.name)))
    return (known[0].name, known[0].watermark) if known else (choices[0], None)


def _read(database: Database, schema: Schema, patterns: Patterns, watermark: Watermark) -> None:
    """Fills in a schema's tables, or else its error."""
    if schema.error:
        return
    tables = []
    try:
        database.connection.rollback()  # Each schema has a transaction of its own.
        for table in database.tables(schema.name):
            if patterns.takes(schema.name, table.name):
                table.unchanged = watermark.covers(schema.name, table)
                tables.append(table)
            else:
                schema.excluded.append(table.name)
        if changed := {table.name: table for table in tables if not table.unchanged}:
            database.describe(schema.name, changed)
    except SQLAlchemyError as error:
        if database.connection.invalidated:
            raise
        schema.error = connecting.cause(error, database.address)
        return
    schema.tables = tables
    for table in tables:
        watermark.add(schema.name, table)
