"""Opens a database, and says what is wrong when that fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import ArgumentError, NoSuchModuleError, ProgrammingError, SQLAlchemyError

from kg.connectors import passwords
from kg.connectors.addresses import Address
from kg.connectors.databases.database import Database
from kg.connectors.databases.duckdb import DuckDb
from kg.connectors.databases.inspected import Inspected
from kg.connectors.databases.postgres import Postgres
from kg.connectors.databases.snowflake import Snowflake
from kg.connectors.databases.sqlite import Sqlite
from kg.errors import UnavailableError, UnreadableError, UsageError

_FILES: dict[str, type[Database]] = {"sqlite": Sqlite, "duckdb": DuckDb}
_KINDS: dict[str, type[Database]] = {"postgres": Postgres, "snowflake": Snowflake, **_FILES}


@contextmanager
def connect(address: Address) -> Iterator[Database]:
    """The driver's own errors are not chained, because they may hold a password."""
    kind, is_file = _KINDS.get(address.platform, Inspected), address.platform in _FILES
    if is_file and not Path(str(address.url.database)).is_file():
        raise UnreadableError(f"{address.url.database}: there is no such file. Check the URL.")
    engine = _engine(kind, address)
    try:
        with _connection(engine, address) as connection:
            yield kind(connection, address)
    except SQLAlchemyError as error:
        cure = (
            "Check that it is a database, and that no other program has it locked."
            if is_file
            else "Check that it is running, and the URL and the password."
        )
        message = f"Cannot read {address.location}: {cause(error, address)}. {cure}"
        raise UnavailableError(message) from None
    finally:
        engine.dispose()


def cause(error: Exception, address: Address) -> str:
    """The driver's words, as one line."""
    text = passwords.hide(str(getattr(error, "orig", None) or error), address.url)
    return text.strip().partition("\n")[0].rstrip(".")


def _engine(kind: type[Database], address: Address) -> Engine:
    try:
        return kind.engine(address.url)
    except (NoSuchModuleError, ImportError) as error:
        if kind.extra:
            cure = f"Run: pip install 'catagraph[{kind.extra}]'"
        elif isinstance(error, ImportError):
            cure = f"Install the Python module {error.name or address.url.get_driver_name()}."
        else:
            cure = "Check the spelling, or install its SQLAlchemy dialect."
        raise UsageError(f"There is no driver for {address.url.drivername}://. {cure}") from None
    except (ArgumentError, ValueError, TypeError) as error:
        raise _wrong_url(error, address) from None


def _connection(engine: Engine, address: Address) -> Connection:
    try:
        return engine.connect()
    except (ProgrammingError, TypeError, ValueError) as error:
        raise _wrong_url(error, address) from None


def _wrong_url(error: Exception, address: Address) -> UsageError:
    return UsageError(f"The URL of {address.location} is wrong: {cause(error, address)}. Mend it.")
