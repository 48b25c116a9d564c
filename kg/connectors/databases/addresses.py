"""A database's URL as people write it, and what the catalog calls that database."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from kg.connectors import passwords
from kg.errors import UsageError
from kg.model.foreign import platforms

NO_DATABASE = "default"
"""The name of the database on a platform that has only schemas."""

_FILES = ("sqlite", "duckdb")
_SNOWFLAKE_DOMAIN = ".snowflakecomputing.com"


@dataclass(frozen=True, slots=True)
class Address:
    url: URL = field(repr=False)
    platform: str
    location: str
    """The server or file, written as an OpenLineage namespace."""
    label: str
    database: str

    @property
    def file_url(self) -> str | None:
        """For a database in a file, its URL with an absolute path."""
        is_file = self.platform in _FILES
        return f"{self.platform}:///{self.url.database}" if is_file else None

    def source(self, service: str | None) -> str:
        return f"crawl:{service or self.location}/{self.database}"


def parse(text: str, folder: Path = Path()) -> Address:
    """The paths of files start from `folder`. No error repeats the URL: it may hold a password."""
    expanded = passwords.expand(text)
    try:
        url = make_url(expanded)
    except (ArgumentError, ValueError):
        raise UsageError(
            "This is not a database URL. Write one such as postgresql://user@host:5432/database "
            "or sqlite:///path/to/file.db, or for a broker kafka://host:9092."
        ) from None
    platform = platforms.named(url.get_backend_name().lower())
    if platform.name in _FILES:
        return _file(url, platform.name, folder)
    if url.password and "@" in expanded.split(":", 2)[2].partition("@")[2]:
        raise UsageError("The URL has a second @. Write it as %40, or use a ${VARIABLE}.")
    if platform.name == "snowflake":
        return _snowflake(url, folder)
    return _postgres(url) if platform.name == "postgres" else _server(url, platform)


def _file(url: URL, platform: str, folder: Path) -> Address:
    if url.host or url.query or url.database in (None, "", ":memory:") or "\0" in str(url.database):
        raise UsageError(
            f"The URL has to name a file and no more. Write {platform}:///relative/path.db, "
            f"or {platform}:////absolute/path.db."
        )
    path = Path(os.path.realpath(folder / os.path.expanduser(str(url.database))))  # noqa: PTH111
    database = NO_DATABASE if platform == "sqlite" else path.name.lstrip(".").partition(".")[0]
    whole = URL.create(platform, database=str(path))
    return Address(whole, platform, f"{platform}://{path}", path.stem, database)


def _postgres(url: URL) -> Address:
    """What the URL leaves out is found as libpq finds it."""

    def setting(parameter: str, given: object, variable: str) -> str:
        stated = url.normalized_query.get(parameter, [given])[0]
        return str(stated or os.environ.get(variable, "")).partition(",")[0]

    host, port = setting("host", url.host, "PGHOST"), setting("port", url.port, "PGPORT")
    if host.count(":") == 1:
        host, port = host.split(":")
    database = setting("dbname", url.database, "PGDATABASE") or url.username
    if not database:
        raise UsageError("The URL names no database. Write postgresql://user@host/database.")
    host = "localhost" if host[:1] in ("", "/") else host.lower()
    location = f"postgres://{_bracketed(host)}:{port or platforms.named('postgres').port}"
    return Address(url.set(drivername="postgresql+psycopg"), "postgres", location, host, database)


def _snowflake(url: URL, folder: Path) -> Address:
    database = (url.database or "").partition("/")[0]
    if not (url.host and database):
        raise UsageError("The URL lacks a part. Write snowflake://user@account/database.")
    if key := url.normalized_query.get("private_key_file"):
        path = os.path.realpath(folder / os.path.expanduser(key[0]))  # noqa: PTH111
        url = url.update_query_dict({"private_key_file": path})
    account = str(url.host).lower().removesuffix(_SNOWFLAKE_DOMAIN)
    name = database[1:-1] if database.startswith('"') else database.upper()
    return Address(url, "snowflake", f"snowflake://{account}", account, name)


def _server(url: URL, platform: platforms.Platform) -> Address:
    host, port = (url.host or "localhost").lower(), url.port or platform.port
    location = f"{platform.name}://{_bracketed(host)}{f':{port}' if port else ''}"
    # Athena's URL ends in a schema, and Trino's and Presto's may have one after the catalog.
    database = "" if platform.name == "athena" else (url.database or "").partition("/")[0]
    return Address(url, platform.name, location, host, database or NO_DATABASE)


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
