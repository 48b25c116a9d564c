"""Masks personal data in a topic's sample messages."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

from kg.model import identity
from kg.model.entities import Entity
from kg.model.structure import Document

FIELD = "sampleData"
MASK = "[masked]"
WITHHELD = "[withheld: it may hold personal data]"

_CLASSIFICATIONS = {identity.fixed_id("classification", name) for name in ("PII", "PersonalData")}
_NOT_PERSONAL = identity.fixed_id("tag", "PII.None")
_MAX_LITERAL = 1 << 16

_Lookup = Callable[[str], Entity | None]
_Path = tuple[str, ...]


class Mask:
    """What a topic's tags say has to be hidden.

    A message need not have the layout of the fields: a map's keys, a union's branches and the
    levels of a recursive type come between. So a key that is no field in its place is masked if
    any personal field has its name.
    """

    def __init__(self, topic: Document, lookup: _Lookup, said: Iterable[Document] = ()) -> None:
        """`said` adds the tags of fields that the topic has lost, and old messages still have."""
        self._lookup = lookup
        self._hides_all = self._is_tagged(topic)
        fields = list(self._fields(_schema_fields(topic)))
        self._known = {path for path, _ in fields}
        for statement in said:
            found = self._fields(_schema_fields(statement))
            fields += [each for each in found if each[0] not in self._known]
        self._personal = {path for path, is_personal in fields if is_personal}
        self._names = {path[-1] for path in self._personal}

    def over(self, sample: Any) -> Any:
        """Masking again changes nothing."""
        if not (self._hides_all or self._personal):
            return sample
        if not isinstance(sample, dict):
            return self._message(sample)
        return {
            key: [*map(self._message, held)] if isinstance(held, list) else self._message(held)
            for key, held in sample.items()
        }

    def _fields(
        self, fields: list[Document], above: _Path = (), *, inherited: bool = False
    ) -> Iterator[tuple[_Path, bool]]:
        for field in fields:
            path, is_personal = (*above, _plain(field["name"])), inherited or self._is_tagged(field)
            yield path, is_personal
            yield from self._fields(field.get("children") or [], path, inherited=is_personal)

    def _is_tagged(self, holder: Document) -> bool:
        tags = (identity.id_of(label["tagFQN"]) for label in holder.get("tags") or ())
        return any(map(self._is_personal, tags))

    def _is_personal(self, tag_id: str) -> bool:
        current: str | None = tag_id
        while current and current != _NOT_PERSONAL and current not in _CLASSIFICATIONS:
            current = tag.parent_id if (tag := self._lookup(current)) else None
        return current in _CLASSIFICATIONS

    def _message(self, message: Any) -> Any:
        if self._hides_all:
            return WITHHELD
        try:
            value = _parsed(message) if isinstance(message, str) else message
            if not all(isinstance(v, dict) for v in (value if type(value) is list else [value])):
                return WITHHELD
            masked = self._value(value, ())
            return msgspec.json.encode(masked).decode() if isinstance(message, str) else masked
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return WITHHELD

    def _value(self, value: Any, path: _Path) -> Any:
        if isinstance(value, list):
            return [self._value(each, path) for each in value]
        if not isinstance(value, dict):
            return value
        return {key: self._member(key, held, path) for key, held in value.items()}

    def _member(self, key: str, held: Any, above: _Path) -> Any:
        if (path := (*above, _plain(key))) in self._known:
            return MASK if path in self._personal else self._value(held, path)
        is_suspect = not self._names.isdisjoint(map(_plain, (key, *key.split("."))))
        # Below an unknown key no place is sure, so only names count there.
        return MASK if is_suspect else self._value(held, (*above, "?"))


def of(entity: Entity, lookup: _Lookup) -> Any:
    """An entity's sample data, as it may be shown."""
    sample = entity.document.get(FIELD)
    return sample and shown(sample, entity, lookup)


def shown(sample: Any, entity: Entity, lookup: _Lookup) -> Any:
    return Mask(entity.document, lookup).over(sample) if entity.type.name == "topic" else sample


def _schema_fields(topic: Document) -> list[Document]:
    return (topic.get("messageSchema") or {}).get("schemaFields") or []


def _plain(name: str) -> str:
    """Serializers write `first_name` as `firstName` too."""
    return re.sub(r"[\W_]", "", name).casefold() or name


def _parsed(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        if len(text) > _MAX_LITERAL or not text.startswith("{'"):
            return None
    # OpenMetadata's connector sends an Avro message as Python prints it.
    return msgspec.json.decode(msgspec.json.encode(ast.literal_eval(text)))
