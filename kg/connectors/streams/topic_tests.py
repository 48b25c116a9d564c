"""Tests Kafka's topics: that recent messages fit the schema, and that they come at a set rate."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import cache, partial

from confluent_kafka import KafkaException
from confluent_kafka.admin import OffsetSpec

from kg.connectors import options
from kg.connectors.options import Expectation, Rule
from kg.connectors.streams.endpoints import Endpoint
from kg.connectors.streams.kafka import Clients, is_timeout, timed_out
from kg.connectors.streams.sampling import MOST_TIMEOUTS, Decoder, KafkaMessage, Sampler, unframed
from kg.errors import UnavailableError
from kg.formats.crawl.document import Broker, Schemas, Topic, TopicTest
from kg.formats.subjects import RegisteredSubject, Sources
from kg.languages import InvalidSchemaError, Schema, UndecodableError, parse
from kg.model.quality import Details, Result
from kg.model.times import now

RECENT = 100
"""How many of a topic's last messages are read."""
COUNTED = 5000
"""How many offsets of a topic are read to measure its rate."""


def run(
    endpoint: Endpoint,
    broker: Broker,
    schemas: Schemas | None,
    rules: Sequence[Rule],
    decoder: Decoder,
) -> None:
    """Fills in each topic's tests. One that cannot be run is aborted."""
    clients = Clients(endpoint)
    with closing(clients.consumer()) as consumer:
        tester = _Tester(clients, Sampler(clients, consumer, RECENT), schemas, decoder)
        for topic in (each for each in broker.topics if not each.error):
            topic.tests = tester.tests(topic, options.expectation_of(topic.name, rules))


class _Tester:
    def __init__(
        self, clients: Clients, sampler: Sampler, schemas: Schemas | None, decoder: Decoder
    ) -> None:
        self._clients, self._sampler, self._schemas = clients, sampler, schemas
        self._conformance = MessageConformance(schemas.subjects if schemas else (), decoder)
        self._timeouts = 0

    def tests(self, topic: Topic, expected: Expectation) -> list[TopicTest]:
        recent, tests = cache(partial(self._recent, topic)), []
        if expected.schema:
            result = self._attempt(lambda: self._schema(topic, recent()))
            tests.append(TopicTest("messagesMatchSchema", {"messages": str(RECENT)}, result))
        if expected.bounds_rate:
            result = self._attempt(lambda: self._rate(topic, recent(), expected))
            settings = {"minRate": expected.min_rate, "maxRate": expected.max_rate}
            given = {key: f"{value:g}" for key, value in settings.items() if value is not None}
            given["windowSeconds"] = str(expected.window)
            tests.append(TopicTest("messageRateInBounds", given, result))
        return tests

    def _recent(self, topic: Topic) -> list[KafkaMessage]:
        if self._timeouts >= MOST_TIMEOUTS:
            raise timed_out()
        messages, self._timeouts = self._sampler.last(topic), 0
        return messages

    def _attempt(self, test: Callable[[], Result | None]) -> Result | None:
        try:
            return test()
        except KafkaException as error:
            self._timeouts = self._timeouts + 1 if is_timeout(error) else 0
            cause = self._clients.cause(error)
        except (UnavailableError, InvalidSchemaError) as error:
            cause = self._clients.endpoint.cause(error)
        return Result(now(), "Aborted", {"result": f"It could not be run: {cause}"})

    def _schema(self, topic: Topic, recent: list[KafkaMessage]) -> Result | None:
        if self._schemas and self._schemas.error:
            raise UnavailableError(self._schemas.error)
        if not (faults := self._conformance.faults(topic.name, recent)):
            return None
        causes = Counter(filter(None, faults))
        failed = causes.total()
        listed = ", ".join(f"{n} {why}" for why, n in sorted(causes.items()))
        said = f"{len(faults) - failed} of the last {len(faults)} messages match"
        text = f"{said}, with {listed}." if failed else f"{said}."
        details = Details(result=text, passedRows=len(faults) - failed, failedRows=failed)
        return Result(now(), "Failed" if failed else "Success", details)

    def _rate(self, topic: Topic, recent: list[KafkaMessage], expected: Expectation) -> Result:
        time, least, most = now(), expected.min_rate, expected.max_rate
        rate = self._measured(topic, recent, time, expected.window)
        breach = ""
        if least is not None and rate < least:
            breach = f", fewer than {least:g}"
        elif most is not None and rate > most:
            breach = f", more than {most:g}"
        details = Details(
            result=f"{rate:.4g} messages a second{breach}.",
            testResultValue=[{"name": "messagesPerSecond", "value": f"{rate:.6g}"}],
        )
        return Result(time, "Failed" if breach else "Success", details)

    def _measured(self, topic: Topic, recent: list[KafkaMessage], time: int, window: int) -> float:
        """Counts the messages if they are few. Otherwise estimates from the last offsets."""
        since = time - window * 1000
        if (count := sum(each.time >= since for each in recent)) < RECENT:
            return count / window
        starts = self._sampler.offsets(topic, OffsetSpec.for_timestamp(since))
        ends = self._sampler.offsets(topic, OffsetSpec.latest())
        sizes = {p: ends[p] - start for p, start in starts.items() if 0 <= start < ends[p]}
        if (total := sum(sizes.values())) < RECENT:
            raise UnavailableError("the broker does not find offsets by time")
        read = {p: min(size, max(RECENT, size * COUNTED // total)) for p, size in sizes.items()}
        found = self._sampler.count(
            topic, {p: range(ends[p] - n, ends[p]) for p, n in read.items()}
        )
        return max(count, sum(found[p] * sizes[p] / n for p, n in read.items())) / window


class MessageConformance:
    def __init__(self, subjects: Sequence[RegisteredSubject], decoder: Decoder) -> None:
        self._subjects = {each.topic_name: each for each in subjects}
        self._decoder = decoder
        self._sources = Sources.among(subjects)

    def faults(self, topic: str, recent: list[KafkaMessage]) -> list[str | None]:
        """Each message's fault, if any. The list is empty if there is no schema to check."""
        # Those without a value are tombstones.
        messages = [(each.value, each.header) for each in recent if each.value is not None]
        subject = self._subjects.get(topic)
        if subject and subject.error:
            raise UnavailableError(subject.error)
        own = (
            [parse(self._sources.of(v), lenient=True) for v in subject.versions] if subject else []
        )
        if not own and not any(unframed(*each) for each in messages):
            return []
        return [self._fault(value, header, own) for value, header in messages]

    def _fault(self, message: bytes, header: bytes | None, own: list[Schema]) -> str | None:
        """Any live version of the topic's subject will do. With no subject, any schema does."""
        if not (frame := unframed(message, header)):
            plain = [schema for schema in own if schema.language == "JSON"]
            if not plain:
                return "naming no schema"
            return None if any(_fits(each, message) for each in plain) else "not fitting the schema"
        schema = self._decoder.schema(frame[0])
        if not isinstance(schema, Schema):
            return "naming a schema that the registry lacks"
        if own and all(schema.identity != each.identity for each in own):
            return "naming a schema that is not the topic's"
        return None if _fits(schema, frame[1]) else "not fitting the schema"


def _fits(schema: Schema, payload: bytes) -> bool:
    with suppress(UndecodableError):
        schema.decode(payload)
        return True
    return False
