"""What a crawl found in a broker and a registry, in the form in which it travels to a catalog."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct

from kg.formats.subjects import Subject
from kg.model.quality import Result

KEY = "catagraphStreams"

Aspect = Literal["settings", "consumers", "samples"]

_Name = Annotated[str, Meta(min_length=1)]


class _Part(Struct, rename="camel", omit_defaults=True, forbid_unknown_fields=True):
    pass


class Settings(_Part):
    """Named as a topic's fields are."""

    retention_time: int | None = None
    retention_size: int | None = None
    maximum_message_size: int | None = None
    minimum_in_sync_replicas: int | None = None
    cleanup_policies: list[str] = []
    topic_config: dict[str, str] = {}


class TopicTest(_Part):
    name: Literal["messagesMatchSchema", "messageRateInBounds"]
    parameters: dict[str, str]
    result: Result | None
    """`None` if there was nothing to test."""


class Topic(_Part):
    name: _Name
    partitions: int | None = None
    replication_factor: int | None = None
    settings: Settings | None = None
    consumers: list[_Name] = []
    samples: list[str] | None = None
    tests: list[TopicTest] = []
    error: str = ""


class Gap(_Part):
    """What the broker did not tell. The catalog keeps what it had there."""

    aspect: Aspect
    cause: str
    topic: str | None = None
    group: str | None = None
    """With neither, the question was about them all."""


class Broker(_Part):
    source: _Name
    topics: list[Topic] = []
    gaps: list[Gap] = []
    out_of_sight: list[_Name] = []
    """Topics of earlier crawls that the patterns leave out, or that the user may not see."""
    account: str | None = None
    """Whose topics they are, where one location has those of many."""


class Schemas(_Part):
    source: _Name
    subjects: list[Subject] = []
    out_of_sight: list[_Name] = []
    error: str = ""


class Streams(_Part):
    platform: _Name
    location: _Name
    """The broker's, if there is one."""
    label: str
    broker: Broker | None = None
    schemas: Schemas | None = None
    command: str | None = None
    """What repeats the crawl with `--force`."""
    warnings: list[str] = []


def some(names: Sequence[str], most: int = 5) -> str:
    """For a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
