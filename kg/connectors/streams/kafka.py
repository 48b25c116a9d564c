"""A Kafka cluster's clients, and its topics with their settings and consumer groups."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    Producer,
    TopicCollection,
)
from confluent_kafka.admin import (
    AdminClient,
    ConfigEntry,
    ConfigResource,
    ConfigSource,
    ResourceType,
)

from kg.connectors.options import INTERNAL, TopicPatterns
from kg.connectors.streams.endpoints import Endpoint
from kg.errors import UnavailableError, UsageError
from kg.formats.crawl.document import Aspect, Broker, Gap, Topic, TopicSettings

_BATCH = 200
_TRANSIENT_GROUPS = (INTERNAL, "console-consumer-")
_NUMBERS = {
    "retention.ms": "retention_time",
    "retention.bytes": "retention_size",
    "max.message.bytes": "maximum_message_size",
    "min.insync.replicas": "minimum_in_sync_replicas",
}
_CLEANUP = "cleanup.policy"
_OF_THE_TOPIC = (ConfigSource.DYNAMIC_TOPIC_CONFIG, ConfigSource.DYNAMIC_TOPIC_CONFIG.value)

_Futures = Mapping[str, "Future[Any]"]

_K = TypeVar("_K")
_T = TypeVar("_T")
_GRACE = 2
"""The seconds that librdkafka gets to report a timeout of its own."""
# Without a logger, librdkafka writes to standard error. This one discards everything.
_SILENT = logging.Logger("librdkafka")
_SILENT.addHandler(logging.NullHandler())


class Clients:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.last_error: KafkaError | None = None
        """Why a connection last failed. A call's own error does not give that cause."""

    def admin(self) -> AdminClient:
        return self._create(AdminClient, {})

    def consumer(self) -> Consumer:
        """A consumer has to name a group, but does not join it if it is assigned partitions."""
        settings = {
            "group.id": "catagraph-samples",
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "earliest",
            "fetch.wait.max.ms": 50,
            "queued.max.messages.kbytes": 16_384,
        }
        return self._create(Consumer, settings)

    def producer(self) -> Producer:
        """The producer retries until it is closed, and keeps the messages in order."""
        settings = {
            "enable.idempotence": True,
            "enable.gapless.guarantee": True,
            "acks": "all",
            "message.timeout.ms": 0,
            "partitioner": "murmur2_random",  # As Java's clients have it.
            "allow.auto.create.topics": True,
        }
        return self._create(Producer, settings)

    def answers(
        self, futures: Mapping[_K, "Future[_T]"]
    ) -> Iterator[tuple[_K, _T | KafkaException]]:
        """The calls run side by side, and share one timeout."""
        deadline = time.monotonic() + self.endpoint.timeout + _GRACE
        for key, future in futures.items():
            try:
                yield key, future.result(max(0, deadline - time.monotonic()))
            except KafkaException as error:
                yield key, error
            except TimeoutError:
                yield key, timed_out()

    def answer(self, future: "Future[_T]") -> _T:
        [(_, answer)] = self.answers({None: future})
        if isinstance(answer, KafkaException):
            raise answer
        return answer

    def cause(self, error: KafkaException | KafkaError) -> str:
        inner = error.args[0] if isinstance(error, KafkaException) else error
        return self.endpoint.cause(inner.str() if isinstance(inner, KafkaError) else inner)

    def _note(self, error: KafkaError) -> None:
        if error.name() != "_ALL_BROKERS_DOWN":
            self.last_error = error

    def _create(self, kind: Callable[[dict[str, Any]], _T], own: dict[str, Any]) -> _T:
        endpoint = self.endpoint
        settings: dict[str, Any] = {"client.id": "catagraph"}
        if endpoint.user:
            settings |= {"sasl.username": endpoint.user, "sasl.password": endpoint.password}
            settings |= {"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN"}
        elif any(key.startswith("sasl.") for key in endpoint.parameters):
            settings["security.protocol"] = "SASL_SSL"
        elif any(key.startswith("ssl.") for key in endpoint.parameters):
            settings["security.protocol"] = "SSL"
        settings |= {key: value for key, value in endpoint.parameters.items() if "." in key}
        settings |= {"bootstrap.servers": endpoint.host, "allow.auto.create.topics": False}
        settings |= {"enable.metrics.push": False, "logger": _SILENT, "error_cb": self._note}
        try:
            return kind(settings | own)
        except KafkaException as error:
            message = f"The URL of {endpoint.location} is wrong: {self.cause(error)}. Mend it."
            raise UsageError(message) from None


def is_timeout(error: KafkaException) -> bool:
    inner = error.args[0]
    return isinstance(inner, KafkaError) and "TIMED_OUT" in inner.name()


def timed_out() -> KafkaException:
    return KafkaException(KafkaError(KafkaError.REQUEST_TIMED_OUT, "it did not answer in time"))


def read(
    endpoint: Endpoint, selection: TopicPatterns, source: str, earlier: Collection[str]
) -> Broker:
    cluster = _Cluster(Clients(endpoint), Broker(source))
    cluster.read_topics(selection, earlier)
    if not endpoint.skips("settings"):
        cluster.read_settings()
    if not endpoint.skips("consumers"):
        cluster.read_groups()
    return cluster.found


class _Cluster:
    def __init__(self, clients: Clients, found: Broker) -> None:
        self._clients, self._admin, self.found = clients, clients.admin(), found
        self._timeout = clients.endpoint.timeout

    def read_topics(self, selection: TopicPatterns, earlier: Collection[str]) -> None:
        try:
            # To ask for a topic by its name could create it.
            listed = self._admin.list_topics(timeout=self._timeout).topics
        except KafkaException as error:
            self._admin.poll(0)
            cause = self._clients.cause(self._clients.last_error or error)
            raise UnavailableError(
                f"Cannot read {self._clients.endpoint.location}: {cause}. "
                "Check that it is running, and the URL and the password."
            ) from None
        for name in sorted(filter(selection.takes, listed)):
            partitions, fault = listed[name].partitions.values(), listed[name].error
            # While a partition is being moved, it has the replicas of both places.
            copies = min((len(each.replicas) for each in partitions if each.replicas), default=None)
            cause = self._clients.cause(fault) if fault else ""
            self.found.topics.append(Topic(name, len(partitions) or None, copies, error=cause))
        excluded = [name for name in earlier if name in listed and not selection.takes(name)]
        unlisted = [name for name in earlier if name not in listed]
        self.found.out_of_sight = sorted([*excluded, *self._not_surely_gone(unlisted)])

    def _not_surely_gone(self, names: list[str]) -> Iterator[str]:
        """The list of topics omits those that the user may not see, so ask for each by name."""
        if not names:
            return
        # Unlike `list_topics`, this never lets the broker create a topic.
        futures = self._admin.describe_topics(TopicCollection(names), request_timeout=self._timeout)
        for name, answer in self._clients.answers(futures):
            code = answer.args[0].code() if isinstance(answer, KafkaException) else None
            if code != KafkaError.UNKNOWN_TOPIC_OR_PART:
                yield name

    def read_settings(self) -> None:
        def ask(names: Sequence[str]) -> _Futures:
            resources = [ConfigResource(ResourceType.TOPIC, name) for name in names]
            futures = self._admin.describe_configs(resources, request_timeout=self._timeout)
            return {resource.name: future for resource, future in futures.items()}

        topics = {each.name: each for each in self.found.topics if not each.error}
        for name, entries in self._answers("settings", [*topics], ask):
            topics[name].settings = _settings(entries)

    def read_groups(self) -> None:
        """A group consumes what its members are assigned, and what it has offsets for."""

        def ask_members(names: Sequence[str]) -> _Futures:
            return self._admin.describe_consumer_groups([*names], request_timeout=self._timeout)

        def ask_offsets(names: Sequence[str]) -> _Futures:
            futures: dict[str, Future[Any]] = {}
            for name in names:  # The call takes one group.
                futures |= self._admin.list_consumer_group_offsets(
                    [ConsumerGroupTopicPartitions(name)], request_timeout=self._timeout
                )
            return futures

        assigned = {
            name: {
                p.topic
                for m in group.members
                if m.assignment
                for p in m.assignment.topic_partitions
            }
            for name, group in self._answers("consumers", self._groups(), ask_members)
        }
        for name, offsets in self._answers("consumers", [*assigned], ask_offsets):
            partitions = offsets.topic_partitions or ()
            if fault := next((each.error for each in partitions if each.error), None):
                self.found.gaps.append(_gap("consumers", self._clients.cause(fault), name))
            committed = {each.topic for each in partitions if each.offset >= 0}
            assigned[name] |= committed
        topics = {each.name: each for each in self.found.topics}
        for name, consumed in assigned.items():
            for topic in consumed & topics.keys():
                topics[topic].consumers.append(name)

    def _groups(self) -> list[str]:
        try:
            future = self._admin.list_consumer_groups(request_timeout=self._timeout)
            listing = self._clients.answer(future)
            groups, faults = listing.valid or [], listing.errors or []
        except KafkaException as error:
            groups, faults = [], [error]
        self.found.gaps += [Gap("consumers", self._clients.cause(each)) for each in faults]
        names = {each.group_id for each in groups if each.group_id}
        return sorted(name for name in names if not name.startswith(_TRANSIENT_GROUPS))

    def _answers(
        self, aspect: Aspect, names: Sequence[str], ask: Callable[[Sequence[str]], _Futures]
    ) -> Iterator[tuple[str, Any]]:
        """What is not answered is noted as a gap. After a batch of timeouts, no more is asked."""
        for start in range(0, len(names), _BATCH):
            batch, late = names[start : start + _BATCH], []
            futures = ask(batch)
            for name, answer in self._clients.answers({name: futures[name] for name in batch}):
                if isinstance(answer, KafkaException):
                    self.found.gaps.append(_gap(aspect, self._clients.cause(answer), name))
                    late += [answer] if is_timeout(answer) else []
                else:
                    yield name, answer
            if len(late) == len(batch):
                cause = self._clients.cause(late[0])
                self.found.gaps += [_gap(aspect, cause, name) for name in names[start + _BATCH :]]
                return


def _gap(aspect: Aspect, cause: str, name: str) -> Gap:
    return Gap(aspect, cause, group=name) if aspect == "consumers" else Gap(aspect, cause, name)


def _settings(entries: Mapping[str, ConfigEntry]) -> TopicSettings:
    """A setting that has no field of its own is kept only if it was set for this topic."""
    settings = TopicSettings()
    for key, entry in sorted(entries.items()):
        if entry.value is None or entry.is_sensitive:
            continue
        if key in _NUMBERS and entry.value.removeprefix("-").isdecimal():
            setattr(settings, _NUMBERS[key], max(int(entry.value), -1))
        elif key == _CLEANUP:
            settings.cleanup_policies = sorted({*entry.value.replace(",", " ").split()})
        elif key in _NUMBERS or entry.source in _OF_THE_TOPIC:
            settings.topic_config[key] = entry.value
    return settings
