"""YAML values with their lines, built from the parser's events so that limits hold throughout.

Scalars follow YAML 1.2: a column may be called `no`, and a date stays text.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from kg.findings import Origin
from kg.formats.json_text import Value, duplicate_key
from kg.formats.text import Text, unreadable
from kg.model import limits

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,18})")
_FLOAT = re.compile(r"[-+]?([0-9]*\.[0-9]+([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)")
_STANDARD_TAG = "tag:yaml.org,2002:"


@dataclass(frozen=True, slots=True)
class _Anchor:
    data: Any
    values: int
    characters: int


def values(text: Text) -> Iterator[Value]:
    """Yields each document, or its items if the document is a list."""
    try:
        yield from _Builder(yaml.parse(text.whole(), _LOADER), text.name).records()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        too_deep = "nesting depth" in str(error.problem)
        message = limits.TOO_DEEP if too_deep else f"broken YAML: {error.problem}."
        raise unreadable(Origin(text.name, line), message) from None
    except yaml.YAMLError as error:
        cause = str(error).partition("\n")[0]
        raise unreadable(Origin(text.name), f"broken YAML: {cause}.") from None


def read_settings(file: Path, option: str) -> list[Any]:
    """The values of a file of settings, which `option` names. Any fault is an error."""
    try:
        with file.open("rb") as stream:
            found = list(values(Text(stream, str(file))))
    except OSError as error:
        message = f"{error.strerror}. Write it, or name another with {option}."
        raise unreadable(Origin(str(file)), message) from None
    if faulty := next((value for value in found if value.fault), None):
        raise unreadable(faulty.origin, str(faulty.fault))
    return [value.data for value in found]


class _Builder:
    def __init__(self, events: Iterator[yaml.Event], file: str) -> None:
        self._events = events
        self._file = file
        self._anchors: dict[str, _Anchor] = {}
        self._values = self._characters = 0
        self._aliased_values = self._aliased_characters = 0
        self._fault: str | None = None

    def records(self) -> Iterator[Value]:
        # What is left here, between records, opens or closes a document or its top-level list.
        in_list = False
        for event in self._events:
            if isinstance(event, yaml.SequenceStartEvent) and not in_list:
                in_list = True
            elif isinstance(event, yaml.SequenceEndEvent):
                in_list = False
            elif isinstance(event, yaml.NodeEvent):
                self._fault = None
                data = self._node(event, 1)
                if self._fault is None and self._aliased_values and limits.is_too_deep(data):
                    self._fault = limits.TOO_DEEP
                if data is not None:
                    yield Value(data, self._origin(event), self._fault)

    def _origin(self, event: yaml.Event) -> Origin:
        return Origin(self._file, event.start_mark.line + 1 if event.start_mark else None)

    def _node(self, event: yaml.Event, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        assert isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent)
        if event.tag and event.tag != "!" and not event.tag.startswith(_STANDARD_TAG):
            raise unreadable(self._origin(event), f"unknown YAML tag {event.tag}. Remove it.")
        values, characters = self._values, self._characters
        self._values += 1
        data: Any
        if isinstance(event, yaml.ScalarEvent):
            self._characters += len(event.value)
            data = _scalar(event)
        elif depth > limits.MAX_NESTING:
            raise unreadable(self._origin(event), limits.TOO_DEEP)
        elif isinstance(event, yaml.SequenceStartEvent):
            data = [self._node(item, depth + 1) for item in self._until(yaml.SequenceEndEvent)]
        else:
            data = self._mapping(depth)
        if event.anchor:
            size = self._values - values, self._characters - characters
            self._anchors[event.anchor] = _Anchor(data, *size)
        return data

    def _until(self, end: type[yaml.Event]) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self._events), end):
            yield event

    def _alias(self, event: yaml.AliasEvent) -> Any:
        anchor = self._anchors.get(str(event.anchor))
        if anchor is None:
            message = f"broken YAML: *{event.anchor} comes before the end of its anchor."
            raise unreadable(self._origin(event), message)
        self._values += anchor.values
        self._characters += anchor.characters
        self._aliased_values += anchor.values
        self._aliased_characters += anchor.characters
        if (
            self._aliased_values > limits.MAX_YAML_ALIAS_VALUES
            or self._aliased_characters > limits.MAX_RECORD_BYTES
        ):
            most = f"{limits.MAX_YAML_ALIAS_VALUES:,} values or {limits.MAX_RECORD_BYTES >> 20} MiB"
            message = f"YAML aliases expand to more than {most}. Use fewer, or split the file."
            raise unreadable(self._origin(event), message)
        return anchor.data

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for key in self._until(yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise unreadable(self._origin(key), "a YAML key must be plain text.")
            value = self._node(next(self._events), depth + 1)
            bases = value if isinstance(value, list) else [value]
            if key.value == "<<" and not key.style and all(isinstance(b, dict) for b in bases):
                for base in bases:
                    inherited = base | inherited
                continue
            if key.value in own:
                self._fault = duplicate_key(key.value)
            own[key.value] = value
        return inherited | own


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if event.style or event.tag in ("!", _STANDARD_TAG + "str"):
        return text
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return text
