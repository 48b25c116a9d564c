"""What a crawl asks of a database."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, Row, create_engine, text

from kg.connectors.addresses import Address
from kg.formats.crawl_document import Schema, Table


class Database(ABC):
    """Each method runs a fixed number of queries, however many tables there are."""

    extra: str | None = None
    """The extra of the distribution that has its driver."""

    def __init__(self, connection: Connection, address: Address) -> None:
        self.connection = connection
        self.address = address
        self.name, self.comment = self.identify()

    @classmethod
    def engine(cls, url: URL) -> Engine:
        return create_engine(url, poolclass=NullPool)

    @abstractmethod
    def identify(self) -> tuple[str, str | None]:
        """The database's name and comment."""

    @abstractmethod
    def schemas(self) -> list[Schema]:
        """Without their tables, and without the system's own."""

    @abstractmethod
    def tables(self, schema: str) -> list[Table]:
        """Without their columns and keys."""

    @abstractmethod
    def describe(self, schema: str, tables: Mapping[str, Table]) -> None:
        """Adds the columns and keys of these tables."""

    def rows(self, sql: str, **values: object) -> Sequence[Row[*tuple[Any, ...]]]:
        return self.connection.execute(text(sql), values).all()
