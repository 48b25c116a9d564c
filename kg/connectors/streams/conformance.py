"""Whether messages fit their topic's schema. No answer quotes a message."""

from collections.abc import Iterable
from contextlib import suppress

from kg.connectors.streams.decoding import Decoder, Message, unframed
from kg.errors import UnavailableError
from kg.formats.subjects import Sources, Subject
from kg.languages import Schema, UndecodableError, parse


class Conformance:
    def __init__(self, subjects: Iterable[Subject], decoder: Decoder) -> None:
        by_name = {each.name: each for each in subjects}
        self._subjects = {each.topic_name: each for each in by_name.values()}
        self._decoder = decoder
        self._sources = Sources(
            lambda name, number: by_name[name].version(number) if name in by_name else None,
            lenient=True,
        )

    def faults(self, topic: str, recent: list[Message]) -> list[str | None]:
        """What is wrong with each, if anything. Empty if there is no schema to hold them to."""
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
        """Any live version of the topic's subject will do. Without one, any schema does."""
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
