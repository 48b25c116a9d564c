"""What a connector is, and what it is asked to fetch."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from kg import entry_points
from kg.connectors import passwords
from kg.connectors.options import CrawlOptions
from kg.entry_points import Plugin
from kg.errors import UsageError
from kg.model.foreign.names import CrawledNames
from kg.progress import Progress

_LOGIN_OR_QUERY = re.compile(r"(?<=://)[^?]*@|[?;#].*", re.DOTALL)
_DEFAULT = "default"
"""The entry point for the schemes that have none. It looks for a SQLAlchemy dialect."""

SourceNamer = Callable[[str | None], str]
"""Gives the name of a source, for the service that the user has named, if any."""


@dataclass(frozen=True, slots=True)
class CrawlSource:
    """What the catalog has of a source from its earlier crawls."""

    name: str
    watermark: str | None
    earlier: CrawledNames
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class CrawlRequest:
    options: CrawlOptions
    source: CrawlSource
    command: str
    """The command that repeats this crawl with `--force`."""
    find_source: Callable[[SourceNamer], CrawlSource]
    """Looks up another source, for a connector that writes two."""

    @property
    def watermark(self) -> str | None:
        """Where the last crawl stopped. A first crawl has none, and `--full` ignores it."""
        return None if self.options.full else self.source.watermark


class Connector(ABC):
    """Fetches a document from another system, for a format to read.

    The name of its entry point is its URL scheme. Making one checks the URL, and calls nothing.
    """

    takes_patterns: ClassVar[bool] = False
    """Whether it applies `--include` and `--exclude`. Otherwise they are refused."""
    has_queries: ClassVar[bool] = False
    """Whether it takes `--queries`."""

    def __init__(self, url: str, folder: Path) -> None:
        """Relative paths in the URL start from `folder`. Make them absolute in `self.url`."""
        self.written_url = url
        """The URL as the command that repeats the crawl shows it."""
        self.url = passwords.expand(url)
        """The URL with its variables filled in, so it may hold secrets."""
        self.locations = [_LOGIN_OR_QUERY.sub("", self.url)]
        """The names of the system, without secrets. The first is the usual one."""

    def source_name(self, service: str | None) -> str:
        return f"crawl:{self.locations[0]}"

    def check(self, options: CrawlOptions) -> None:
        """Refuses the options that do not apply."""
        if options.registry or options.samples:
            raise UsageError("Only a broker takes a registry or samples. Leave them out.")
        if options.tests:
            raise UsageError("A crawl runs tests on Kafka alone. Leave them out.")
        if (options.include or options.exclude) and not self.takes_patterns:
            raise UsageError("This connector takes no patterns. Leave them out.")

    @abstractmethod
    def fetch(self, request: CrawlRequest) -> object:
        """A JSON object that some format claims, or a list of them."""

    def fetch_queries(self, source: CrawlSource, progress: Progress) -> object:
        """The query history since the source's watermark, if it `has_queries`."""
        raise NotImplementedError


def check_queries(connector: Connector, options: CrawlOptions) -> None:
    if options.queries and not connector.has_queries:
        raise UsageError(
            "A crawl reads queries from PostgreSQL and Snowflake alone. Leave them out, and ingest "
            "the log as JSON Lines."
        )


def connector_for(url: str, folder: Path = Path()) -> Connector:
    """Only the plugin of this scheme is imported. `a+b://` falls back to the plugin of `a`."""
    scheme = passwords.expand(url).partition(":")[0].lower()
    installed: list[Plugin[Connector]] = entry_points.installed("catagraph.connectors", Connector)
    claimants = next(
        found
        for name in (scheme, scheme.partition("+")[0], _DEFAULT)
        if (found := [plugin for plugin in installed if plugin.name == name])
    )
    return entry_points.choose(claimants, f"{claimants[0].name}:// URLs").load()(url, folder)
