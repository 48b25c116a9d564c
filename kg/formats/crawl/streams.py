"""Topics, their consumers and their schemas, from the document of a crawl."""

from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import quote

import msgspec

from kg.findings import Finding, Origin
from kg.formats import subjects, topics
from kg.formats.crawl import STREAMS_KEY
from kg.formats.crawl.document import Broker, Schemas, Streams, Topic, converted
from kg.model import names
from kg.model.foreign.names import CRAWL, ForeignName, Location, Naming
from kg.model.foreign.resolver import Resolver
from kg.model.quality import CASE, DEFINITION
from kg.model.records import Reading, Record, Rejection, Snapshot, SourceState
from kg.model.references import known_to_tools
from kg.model.statements import PARTIAL, check_source
from kg.model.structure import Document
from kg.model.subjects import STATE_PREFIX

# Each call's answer is a part of the statement, so that it can stay when the call fails.
_SETTINGS, _SAMPLES, _CONSUMER = f"{PARTIAL}settings", f"{PARTIAL}samples", f"{PARTIAL}consumer:"
_CURES = {
    "settings": "Allow the call, or add skip=settings to the URL.",
    "consumers": "Allow the call, or add skip=consumers to the URL.",
    "samples": "Mend that, or crawl without samples.",
}


def read(
    data: Document, origin: Origin, source: str | None, service: str | None, resolver: Resolver
) -> Iterator[Reading]:
    found = converted(data.get(STREAMS_KEY), Streams, origin)
    for part in (found.broker, found.schemas):
        if part:
            part.source = source or part.source
            check_source(part.source)
    return _StreamsReader(found, service, resolver).readings()


class _StreamsReader:
    def __init__(self, found: Streams, service: str | None, resolver: Resolver) -> None:
        self._found, self._resolver, self._origin = found, resolver, Origin(found.location)
        self._location = (
            Location(CRAWL, found.platform, found.location, found.label)
            if found.broker
            else subjects.located(found.location, found.label, found.platform)
        )
        if service:
            resolver.assign(self._location, service)

    def readings(self) -> Iterator[Reading]:
        found = self._found
        yield from (Finding(message).at(self._origin) for message in found.warnings)
        if found.broker:
            yield from self._broker(found.broker)
        if found.schemas:
            yield from self._schemas(found.schemas)

    def _broker(self, broker: Broker) -> Iterator[Reading]:
        foreign = [self._foreign(each.name) for each in broker.topics]
        self._resolver.reserve(foreign)
        namings, spared = [*map(self._resolver.resolve, foreign)], []
        unsure = {gap.topic for gap in broker.gaps if gap.aspect == "consumers"}
        for topic, naming in zip(broker.topics, namings, strict=True):
            if topic.error or topic.name in unsure:
                spared.append(naming.full_name)
            if topic.error:
                message = (
                    f"it could not be read ({topic.error}), so the catalog keeps what it had. "
                    "Mend that, or leave it out with --exclude."
                )
                finding = Finding(message, "", naming.full_name, "topic").at(self._origin)
                yield Rejection(finding, broker.source, is_spared=True)
            else:
                yield from self._topic(topic, naming, broker.source)
        yield from self._gaps(broker)
        unseen = (self._resolver.resolve(self._foreign(each)) for each in broker.out_of_sight)
        yield Snapshot(
            broker.source,
            _unread_parts(broker),
            spared=tuple(spared),
            watermark=broker.account,
            observes=True,
            out_of_sight=tuple(each.full_name for each in unseen),
            command=self._found.command,
        )
        if namings:
            # The subjects are this broker's, even where another has a topic of the same name.
            self._resolver.assign(self._location, names.split(namings[0].full_name)[0])

    def _topic(self, topic: Topic, naming: Naming, source: str) -> Iterator[Record]:
        parts: dict[str, Document] = {
            "": {"partitions": topic.partitions, "replicationFactor": topic.replication_factor}
        }
        if topic.settings:
            parts[_SETTINGS] = msgspec.to_builtins(topic.settings)
        if topic.samples is not None:
            parts[_SAMPLES] = {"sampleData": {"messages": topic.samples}}
        for consumer in topic.consumers:
            name = names.quote(names.printable(consumer))
            parts[_part_of(consumer)] = {"consumers": [{"type": "application", "name": name}]}
        named = {"entityType": "topic", "fullyQualifiedName": naming.full_name}
        for part, fields in parts.items():
            yield Record(named | fields, self._origin, source, part, names=(naming,), defines=True)
        for test in topic.tests:
            kind = {"entityType": DEFINITION, "fullyQualifiedName": test.name, "appliesTo": "TOPIC"}
            body = {
                "entityType": CASE,
                "fullyQualifiedName": f"{naming.full_name}.{test.name}",
                DEFINITION: test.name,
                "parameterValues": [{"name": k, "value": v} for k, v in test.parameters.items()],
            }
            yield Record(body, self._origin, source, placeholders=(kind,), result=test.result)

    def _gaps(self, broker: Broker) -> Iterator[Rejection]:
        alike: dict[tuple[str, str], list[str]] = defaultdict(list)
        for gap in broker.gaps:
            alike[gap.aspect, gap.cause] += map(
                names.printable, filter(None, (gap.topic, gap.group))
            )
        for (aspect, cause), about in alike.items():
            which = f" for {names.first_few(about, 5)}" if about else ""
            message = (
                f"the {aspect} could not be read{which} "
                f"({cause}), so the catalog keeps what it had. {_CURES[aspect]}"
            )
            yield Rejection(Finding(message).at(self._origin), broker.source, is_spared=True)

    def _schemas(self, schemas: Schemas) -> Iterator[Reading]:
        if schemas.error:
            message = f"{schemas.error} The catalog keeps the schemas that it had."
            yield Rejection(Finding(message).at(self._origin), schemas.source, is_spared=True)
            return
        listed, location, resolver = schemas.subjects, self._location, self._resolver
        yield from subjects.readings(listed, location, schemas.source, resolver, self._origin)
        spared = [*subjects.spared(listed, location, resolver)]
        for name in schemas.out_of_sight:
            key, text = STATE_PREFIX + name, topics.reference_to(location, name)
            kept = resolver.directory.identities.source_states(key).get(schemas.source)
            yield SourceState(schemas.source, key, kept)
            spared += (each.full_name for each in known_to_tools(resolver.directory, text))
        if schemas.out_of_sight:
            message = (
                "these subjects stay as they were, because the patterns or the user's rights leave "
                f"them out: {names.first_few([*map(names.printable, schemas.out_of_sight)], 20)}. "
                f"To retire them, run: {self._found.command}"
            )
            yield Finding(message).at(self._origin)
        yield Snapshot(schemas.source, spared=tuple(spared), command=self._found.command)

    def _foreign(self, topic: str) -> ForeignName:
        return ForeignName(f"{self._location.text}/{topic}", self._location, "topic", (topic,))


def _part_of(consumer: str) -> str:
    return _CONSUMER + quote(consumer, safe="")


def _unread_parts(broker: Broker) -> tuple[str, ...]:
    """The parts of topics' statements that a failed call left unread, and that are to stay."""
    parts = set()
    for gap in broker.gaps:
        if gap.aspect != "consumers":
            parts.add(_SETTINGS if gap.aspect == "settings" else _SAMPLES)
        elif not gap.topic:
            parts.add(_part_of(gap.group) if gap.group else _CONSUMER)
    return tuple(sorted(parts))
