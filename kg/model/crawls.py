"""A crawl that a server repeats, and how its last run went."""

from kg.results import JsonStruct


class CrawlSettings(JsonStruct, frozen=True):
    name: str
    database: str
    """What it reads, as the name that its source would have without a service."""
    every: int
    """In seconds."""
    service: str | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    """The private networks that a URL from the pages may be in."""


class CrawlStatus(JsonStruct, frozen=True):
    settings: CrawlSettings
    is_in_file: bool
    """Whether it is from the server's `catagraph.yaml`, and was not added in the pages."""
    is_superseded: bool
    """Whether it was added in the pages, and does not run because the file has its database."""
    last_run: int | None
    """When the last run ended, in milliseconds since 1970."""
    next_run: int | None
    """`None` while it runs, or waits for its turn."""
    failure: str | None
    held: str | None
    """The loss for which the retirement guard stopped the last run."""
