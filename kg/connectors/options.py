"""What a crawl is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kg.connectors.streams import expectations
from kg.errors import UsageError

MOST_SAMPLES = 100


@dataclass(frozen=True, slots=True)
class CrawlOptions:
    service: str | None = None
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    full: bool = False
    """Whether to read also what the watermark says is unchanged."""
    force: bool = False
    dry_run: bool = False
    registry: str | None = field(default=None, repr=False)
    """The URL of the registry that has a broker's schemas."""
    samples: int = 0
    """How many messages to keep of each topic."""
    tests: Sequence[expectations.Rule] = ()
    command: str | None = None
    """What repeats this crawl with `force`, if its URL and these options do not tell that."""

    def __post_init__(self) -> None:
        expectations.check(self.tests)
        if type(self.samples) is not int or not 0 <= self.samples <= MOST_SAMPLES:
            raise UsageError(f"Samples are a count of messages. Give 0 to {MOST_SAMPLES}.")

    def refuse_those_of_brokers(self) -> None:
        if self.registry or self.samples:
            raise UsageError("Only a broker takes a registry or samples. Leave them out.")
        if self.tests:
            raise UsageError("A crawl runs tests on Kafka alone. Leave them out.")
