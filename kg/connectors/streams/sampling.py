"""Reads and decodes the last messages of Kafka's topics, without committing or joining a group."""

import base64
import heapq
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import NamedTuple
from uuid import UUID

import msgspec
from confluent_kafka import Consumer, IsolationLevel, KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec

from kg.connectors.streams.endpoints import Endpoint
from kg.connectors.streams.kafka import Clients, is_timeout, timed_out
from kg.connectors.streams.registry import Registry
from kg.errors import UnavailableError
from kg.formats.crawl.document import Broker, Gap, Topic
from kg.languages import InvalidSchemaError, Schema, UndecodableError, parse

MOST_TIMEOUTS = 3
"""After this many topics in a row have timed out, the others are not tried."""

_LARGEST = 1 << 16
HEADER = "__value_schema_id"
"""Where Confluent's serializers can name the schema, in place of the start of the value."""
_FRAME = 5
"""The length of Confluent's frame: a zero, and the schema's id in four bytes."""
_GUID_FRAME = 17
"""The length of the frame in a header: a one, and the schema's guid."""


class KafkaMessage(NamedTuple):
    time: int
    """In milliseconds."""
    value: bytes | None
    header: bytes | None


class Decoder:
    def __init__(self, registry: Registry | None) -> None:
        self._registry = registry
        self._schemas: dict[int | UUID, Schema | str] = {}
        """By id or guid: the schema, or the reason why there is none."""
        self._failures: dict[str, str] = {}

    def text(self, topic: str, message: KafkaMessage) -> str:
        """A message as JSON if it can be decoded, or else as its own text, or else as Base64."""
        if (value := message.value) is None:
            return "null"
        text = self._decoded(topic, value, message.header) if len(value) <= _LARGEST else None
        if text is None or len(text) > 2 * _LARGEST:
            return f"[left out: a message of {len(value):,} bytes]"
        return text

    def warnings(self) -> list[str]:
        return [
            f"a sample of {topic} is not decoded. {why}" for topic, why in self._failures.items()
        ]

    def _decoded(self, topic: str, message: bytes, header: bytes | None) -> str:
        if not (frame := unframed(message, header)):
            return _plain(message)
        schema = self.schema(frame[0])
        try:
            if isinstance(schema, Schema):
                return msgspec.json.encode(schema.decode(frame[1])).decode()
            self._failures.setdefault(topic, schema)
        except (UndecodableError, UnicodeEncodeError):
            # The cause may quote the message, and warnings are not masked.
            self._failures.setdefault(topic, "It does not fit its schema. Check its producer.")
        # JSON needs no schema to be read, and has no frame if a header names the schema.
        return _plain(message) if message.startswith(b"{") else _opaque(message)

    def schema(self, schema_id: int | UUID) -> Schema | str:
        if self._registry is None:
            return "It names a schema. Give a Confluent-compatible registry with --registry."
        if schema_id not in self._schemas:
            try:
                source = self._registry.source(schema_id)
                missing = f"The registry has no schema {schema_id}. Check that it is the right one."
                self._schemas[schema_id] = parse(source, lenient=True) if source else missing
            except InvalidSchemaError as error:
                self._schemas[schema_id] = f"The schema {schema_id} cannot be read: {error}"
        return self._schemas[schema_id]


def unframed(message: bytes, header: bytes | None) -> tuple[int | UUID, bytes] | None:
    """The id or the guid of the schema that a message names, and what follows that.

    A header ends with Protobuf's message indexes, as a frame does.
    """
    if header and header[0] == 1 and len(header) >= _GUID_FRAME:
        return UUID(bytes=header[1:_GUID_FRAME]), header[_GUID_FRAME:] + message
    frame, rest = (header, message) if header else (message, b"")
    is_framed = frame[:1] == b"\0" and len(frame) >= _FRAME
    return (int.from_bytes(frame[1:_FRAME]), frame[_FRAME:] + rest) if is_framed else None


def _plain(message: bytes) -> str:
    try:
        return message.decode()
    except UnicodeDecodeError:
        return _opaque(message)


def _opaque(message: bytes) -> str:
    return f"base64:{base64.b64encode(message).decode()}"


def take(endpoint: Endpoint, broker: Broker, count: int, decoder: Decoder) -> None:
    """Fills in each topic's samples, or else notes a gap."""
    clients, timeouts = Clients(endpoint), 0
    with closing(clients.consumer()) as consumer:
        sampler = Sampler(clients, consumer, count)
        for topic in (each for each in broker.topics if each.partitions and not each.error):
            try:
                if timeouts == MOST_TIMEOUTS:
                    raise timed_out()
                topic.samples = [decoder.text(topic.name, each) for each in sampler.last(topic)]
                timeouts = 0
            except KafkaException as error:
                broker.gaps.append(Gap("samples", clients.cause(error), topic.name))
                timeouts = min(timeouts + 1, MOST_TIMEOUTS) if is_timeout(error) else 0
            except UnavailableError as error:
                broker.gaps.append(Gap("samples", endpoint.cause(error), topic.name))


class Sampler:
    def __init__(self, clients: Clients, consumer: Consumer, count: int) -> None:
        self._clients, self._consumer, self._count = clients, consumer, count
        self._admin, self._timeout = clients.admin(), clients.endpoint.timeout

    def last(self, topic: Topic) -> list[KafkaMessage]:
        """A topic's last messages, oldest first. They stay the same until more are written.

        A commit marker, an aborted message and one that compaction has removed each take up an
        offset. So a partition is read further and further back until it has given enough.
        """
        firsts, ends = (
            self.offsets(topic, s) for s in (OffsetSpec.earliest(), OffsetSpec.latest())
        )
        newest: list[tuple[int, int, int, KafkaMessage]] = []
        found: Counter[int] = Counter()
        deadline, length = time.monotonic() + self._timeout, self._count
        while spans := {
            partition: range(max(firsts[partition], end - length), end)
            for partition, end in ends.items()
            if end > firsts[partition] and found[partition] < self._count
        }:
            for partition, offset, message in self._read(topic.name, spans, deadline):
                found[partition] += 1
                keep = heapq.heappush if len(newest) < self._count else heapq.heappushpop
                keep(newest, (message.time, partition, offset, message))
            ends, length = {partition: span.start for partition, span in spans.items()}, length * 4
        return [message for *_, message in sorted(newest)]

    def count(self, topic: Topic, spans: Mapping[int, range]) -> Counter[int]:
        """How many committed messages each partition has at these offsets."""
        read = self._read(topic.name, spans, time.monotonic() + self._timeout)
        return Counter(partition for partition, _, _ in read)

    def offsets(self, topic: Topic, which: OffsetSpec) -> dict[int, int]:
        """Each partition's offset. As for the consumer, a partition ends at an open transaction."""
        wanted = {TopicPartition(topic.name, n): which for n in range(topic.partitions or 0)}
        futures = self._admin.list_offsets(
            wanted, isolation_level=IsolationLevel.READ_COMMITTED, request_timeout=self._timeout
        )
        return {key.partition: self._clients.answer(each).offset for key, each in futures.items()}

    def _read(
        self, topic: str, spans: Mapping[int, range], deadline: float
    ) -> Iterator[tuple[int, int, KafkaMessage]]:
        """Yields each message with its partition and its offset."""
        unread = dict(spans)
        self._consumer.assign([TopicPartition(topic, p, span.start) for p, span in spans.items()])
        try:
            while unread:
                left = deadline - time.monotonic()
                if left <= 0 or (message := self._consumer.poll(left)) is None:
                    raise timed_out()
                fault, partition = message.error(), message.partition()
                if fault and fault.name() != "_PARTITION_EOF":
                    if fault.name() != "GROUP_AUTHORIZATION_FAILED":  # The group is not used.
                        raise KafkaException(fault)
                elif message.topic() == topic and partition is not None and partition in unread:
                    offset = message.offset() or 0
                    if not fault and offset in unread[partition]:
                        header = dict(message.headers() or ()).get(HEADER)
                        named = header if isinstance(header, bytes) else None
                        stamp = message.timestamp()[1]
                        yield partition, offset, KafkaMessage(stamp, message.value(), named)
                    if fault or offset + 1 >= unread[partition].stop:
                        del unread[partition]
        finally:
            self._consumer.unassign()
