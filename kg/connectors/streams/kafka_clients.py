"""Makes clients of a Kafka cluster, and words their errors. A crawl's can change nothing."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from kg.connectors.streams.endpoints import Endpoint
from kg.errors import UsageError

_K = TypeVar("_K")
_T = TypeVar("_T")

_GRACE = 2
"""The seconds that librdkafka gets to report a timeout of its own."""

# Without a logger librdkafka writes to standard error. This one leads nowhere.
_SILENT = logging.Logger("librdkafka")
_SILENT.addHandler(logging.NullHandler())


class Clients:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.last_trouble: KafkaError | None = None
        """Why a connection failed. The call that needed it says no more than that it did."""

    def admin(self) -> AdminClient:
        return self._made(AdminClient, {})

    def consumer(self) -> Consumer:
        """It has to name a group. It joins none, as long as it is only assigned partitions."""
        settings = {
            "group.id": "catagraph-samples",
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "earliest",
            "fetch.wait.max.ms": 50,
            "queued.max.messages.kbytes": 16_384,
        }
        return self._made(Consumer, settings)

    def producer(self) -> Producer:
        """It tries for as long as it lives, and lets no message pass one that has failed."""
        settings = {
            "enable.idempotence": True,
            "enable.gapless.guarantee": True,
            "acks": "all",
            "message.timeout.ms": 0,
            "partitioner": "murmur2_random",  # As Java's clients have it.
            "allow.auto.create.topics": True,
        }
        return self._made(Producer, settings)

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
            self.last_trouble = error

    def _made(self, kind: Callable[[dict[str, Any]], _T], own: dict[str, Any]) -> _T:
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
