"""Reads the last messages of Kafka's topics, and leaves no trace in the cluster."""

import heapq
import time
from contextlib import closing

from confluent_kafka import Consumer, KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec

from kg.connectors.streams.decoding import Decoder
from kg.connectors.streams.endpoints import Endpoint
from kg.connectors.streams.kafka_clients import Clients, is_timeout, timed_out
from kg.errors import UnavailableError
from kg.formats.streams_document import Broker, Gap, Topic

PATIENCE = 3
"""After so many topics in a row have timed out, the others are not tried."""

Message = tuple[int, bytes | None]
"""Its time in milliseconds, and its value."""


def take(endpoint: Endpoint, broker: Broker, count: int, decoder: Decoder) -> None:
    """Fills in each topic's samples, or else notes a gap."""
    clients, late = Clients(endpoint), 0
    with closing(clients.consumer()) as consumer:
        sampler = Sampler(clients, consumer, count)
        for topic in (each for each in broker.topics if each.partitions and not each.error):
            try:
                if late == PATIENCE:
                    raise timed_out()
                topic.samples = [decoder.text(topic.name, each) for _, each in sampler.last(topic)]
                late = 0
            except KafkaException as error:
                broker.gaps.append(Gap("samples", clients.cause(error), topic.name))
                late = min(late + 1, PATIENCE) if is_timeout(error) else 0
            except UnavailableError as error:
                broker.gaps.append(Gap("samples", endpoint.cause(error), topic.name))


class Sampler:
    def __init__(self, clients: Clients, consumer: Consumer, count: int) -> None:
        self._clients, self._consumer, self._count = clients, consumer, count
        self._admin, self._timeout = clients.admin(), clients.endpoint.timeout

    def last(self, topic: Topic) -> list[Message]:
        """Oldest first, and the same for as long as nothing is written."""
        starts, ends = (
            self.offsets(topic, s) for s in (OffsetSpec.earliest(), OffsetSpec.latest())
        )
        ends = {partition: end for partition, end in ends.items() if end > starts[partition]}
        if not ends:
            return []
        self._consumer.assign(
            [TopicPartition(topic.name, p, max(starts[p], ends[p] - self._count)) for p in ends]
        )
        try:
            return self._until(topic.name, ends)
        finally:
            self._consumer.unassign()

    def offsets(self, topic: Topic, which: OffsetSpec) -> dict[int, int]:
        wanted = {TopicPartition(topic.name, n): which for n in range(topic.partitions or 0)}
        futures = self._admin.list_offsets(wanted, request_timeout=self._timeout)
        return {key.partition: self._clients.answer(each).offset for key, each in futures.items()}

    def _until(self, topic: str, ends: dict[int, int]) -> list[Message]:
        newest: list[tuple[int, int, int, bytes | None]] = []
        deadline = time.monotonic() + self._timeout
        while ends:
            left = deadline - time.monotonic()
            if left <= 0 or (message := self._consumer.poll(left)) is None:
                raise timed_out()
            fault, partition = message.error(), message.partition()
            if fault and fault.name() != "_PARTITION_EOF":
                if fault.name() != "GROUP_AUTHORIZATION_FAILED":  # The group is not used.
                    raise KafkaException(fault)
            elif message.topic() == topic and partition is not None and partition in ends:
                offset = message.offset() or 0
                if not fault and offset < ends[partition]:
                    keep = heapq.heappush if len(newest) < self._count else heapq.heappushpop
                    keep(newest, (message.timestamp()[1], partition, offset, message.value()))
                # A transaction's marker takes up an offset, and is no message.
                if fault or offset + 1 >= ends[partition]:
                    del ends[partition]
        return [(stamp, value) for stamp, _, _, value in sorted(newest)]
