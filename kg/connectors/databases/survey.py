"""Reads a database into one document."""

from sqlalchemy.exc import SQLAlchemyError

from kg.connectors import connecting
from kg.connectors.addresses import Address
from kg.connectors.databases.database import Database
from kg.connectors.patterns import Patterns
from kg.connectors.watermarks import Watermark
from kg.formats.crawl_document import Crawl, Schema


def survey(address: Address, patterns: Patterns, source: str, earlier: str | None) -> Crawl:
    """`earlier` is the watermark to go on from."""
    watermark = Watermark(earlier, f"{address.location} {patterns}")
    with connecting.connect(address) as database:
        schemas = [each for each in database.schemas() if patterns.looks_into(each.name)]
        for schema in schemas:
            _read(database, schema, patterns, watermark)
    return Crawl(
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
