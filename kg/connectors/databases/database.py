"""What a crawl asks of a database."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, Row, create_engine, text

from kg.connectors.databases.addresses import Address
from kg.formats.crawl.document import Read, Schema, Table


@dataclass(slots=True)
class Function:
    """One that is not built in."""

    name: str
    schema: str
    text: str = ""
    """Its body, where the database does not keep track of what that reads."""
    is_pure: bool = False
    """Whether it is taken to read no table but those that it is found to name."""
    reads: list[Read] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)


class Database(ABC):
    """Each method runs a fixed number of queries, however many tables there are."""

    extra: str | None = None
    """The extra of the distribution that has its driver."""
    dynamic_functions: tuple[str, ...] = ()
    """The built-in ones that take a query or a table's name as text."""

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

    def functions(self) -> list[Function] | None:
        """`None` if the database does not tell."""
        return None

    def existing(self) -> dict[str, set[str]] | None:
        """By schema, tables that exist though they may not be listed. `None` if it is not known."""
        return {}

    def rows(self, sql: str, **values: object) -> Sequence[Row[*tuple[Any, ...]]]:
        return self.connection.execute(text(sql), values).all()
