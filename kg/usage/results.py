"""What `usage` and `unused` return. It is cheap to import. Days are dates in UTC."""

from msgspec import field

from kg.results import JsonStruct


class QueryUser(JsonStruct, frozen=True):
    name: str
    """The catalog's name for the user, or else the log's."""
    id: str | None
    """`None` if the catalog has no such user."""
    email: str | None
    contact: str | None
    reads: int
    writes: int
    last_day: str
    possible: bool = False
    """Whether they read the table, and it is not known whether they read this column."""

    @property
    def summary(self) -> str:
        reads = f"{self.reads:,} read{'s' * (self.reads != 1)}{' of the table' * self.possible}"
        return f"{reads}, last on {self.last_day}" + " (possible)" * self.possible


class UsageDay(JsonStruct, frozen=True):
    day: str
    reads: int
    writes: int
    rows: int
    bytes: int
    """What was written, as far as jobs have reported it."""


class PartUsage(JsonStruct, frozen=True):
    """The usage of a column, or of an asset in a container."""

    id: str
    name: str
    reads: int | None
    writes: int


class Usage(JsonStruct, frozen=True):
    id: str
    type: str
    full_name: str = field(name="fullyQualifiedName")
    window: int
    """How many whole days it covers, besides today."""
    since: str
    covered_days: int
    """For how many of those days a source has every read."""
    sources: list[str]
    reads: int | None
    """`None` is "not known": none was counted, and some may have been missed."""
    writes: int
    last_read: str | None
    days: list[UsageDay]
    """Those that have counts, the oldest first."""
    users: list[QueryUser]
    columns: list[PartUsage]
    assets: list[PartUsage]
    """What a container holds, the most read first."""

    @property
    def summary(self) -> str:
        reads = "not known" if self.reads is None else f"{self.reads:,}"
        last = f", last on {self.last_read}" if self.last_read else ""
        return f"Since {self.since}: reads {reads}{last}; writes {self.writes:,}."

    @property
    def coverage(self) -> str:
        told = f" Sources: {', '.join(self.sources)}." if self.sources else ""
        if self.covered_days == self.window:
            indirect = " It may still be used through what depends on it." * (self.reads == 0)
            return f"Logs cover each of these days.{told}{indirect}"
        if not self.covered_days:
            return f"No log covers a whole day, so reads may be missing.{told}"
        days = f"{self.covered_days:,} of the {self.window:,} days"
        return f"Logs cover {days}, so reads may be missing.{told}"


class UnusedAsset(JsonStruct, frozen=True):
    """An asset or a column of which no read was counted."""

    id: str
    type: str
    full_name: str = field(name="fullyQualifiedName")
    writes: int
    reason: str | None
    """Why it is not known whether it is used."""


class UnusedReport(JsonStruct, frozen=True):
    window: int
    since: str
    counts: dict[str, int]
    """How many assets and columns are `unused` and `notKnown`, and how many assets `used`."""
    unused: list[UnusedAsset]
    not_known: list[UnusedAsset]
    """Both have the assets first. Columns are listed only for an asset that is used."""
    truncated: bool

    @property
    def summary(self) -> str:
        used, unused, not_known = (self.counts[key] for key in ("used", "unused", "notKnown"))
        return f"Since {self.since}: {unused:,} unused, {not_known:,} not known, {used:,} in use."
