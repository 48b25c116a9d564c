"""Writes messages to a Kafka topic, and tells how many of them the broker has acknowledged."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from confluent_kafka import KafkaError, KafkaException, Producer

from kg.connectors.streams.endpoints import Endpoint
from kg.connectors.streams.kafka import Clients
from kg.runtime.kafka import EventMessage, Receipt

_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)

_Reports = dict[int, KafkaError | None]
"""The delivery reports, by each message's position in its batch."""


class KafkaTopic:
    def __init__(self, endpoint: Endpoint, name: str) -> None:
        self.name = name
        self._clients = Clients(endpoint)
        self._producer: Producer | None = self._clients.producer()  # It checks the settings.

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            with suppress(KafkaException):
                producer.purge()
            with suppress(KafkaException):
                producer.flush(0)

    def send(self, messages: Sequence[EventMessage], go_on: Callable[[], bool]) -> Receipt:
        """After a failure the producer is dropped, so that nothing of it overtakes a new try."""
        reports: _Reports = {}
        fatal = self._exchange(messages, reports, go_on)
        count = next((n for n in range(len(messages)) if reports.get(n, True)), len(messages))
        if count == len(messages):
            self._clients.last_error = None
            return Receipt(count)
        errors = [*filter(None, (reports[n] for n in sorted(reports))), *filter(None, [fatal])]
        receipt = Receipt(count, self._cause(errors), any(e.code() in _TOO_LARGE for e in errors))
        self.close()
        return receipt

    def _exchange(
        self, messages: Sequence[EventMessage], reports: _Reports, go_on: Callable[[], bool]
    ) -> KafkaError | None:
        """Fills the reports in. Returns an error that has ended the producer."""
        if self._producer is None:
            self._producer = self._clients.producer()
        producer, deadline = self._producer, time.monotonic() + self._clients.endpoint.timeout
        for place, message in enumerate(messages):
            try:
                producer.produce(
                    self.name,
                    message.body,
                    message.key,
                    headers={"sequence": str(message.sequence)},
                    on_delivery=partial(_report, reports, place),
                )
            except KafkaException as error:
                reports[place] = error.args[0]
                break
        fatal = None
        while go_on() and time.monotonic() < deadline:
            try:
                if not producer.flush(0.1):
                    break
            except KafkaException as error:  # The reports that say why are still to come.
                fatal = error.args[0]
        return fatal

    def _cause(self, errors: list[KafkaError]) -> str:
        """Where one message is refused, the others are reported as purged."""
        told = [error for error in errors if "PURGE" not in error.name()]
        if error := next(iter(told or errors), self._clients.last_error):
            return f"{self._clients.cause(error)}."
        return "The broker did not acknowledge in time. Check that the topic exists."


def _report(reports: _Reports, place: int, error: KafkaError | None, _: object) -> None:
    reports[place] = error
