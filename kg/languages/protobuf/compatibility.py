"""Compares Protobuf messages by name, and their fields by number."""

from collections.abc import Iterator
from typing import Any

from kg.languages.fields import field_name
from kg.languages.pairs import Step, trace
from kg.languages.protobuf.types import LEAVES, display, entry_of, kind_of
from kg.languages.schema import Conflict, Sides

_ALIKE = (
    ("int32", "int64", "uint32", "uint64", "bool", "enum"),
    ("sint32", "sint64"),
    ("fixed32", "sfixed32"),
    ("fixed64", "sfixed64"),
    ("string", "bytes"),
)
_ENCODINGS = {kind: group[0] for group in _ALIKE for kind in group}
_NEVER_PACKED = ("string", "bytes", "message", "group")

Findings = Iterator[Conflict | Step[tuple[Any, Any]]]


class Comparison:
    """Takes the files as their pools describe them."""

    def __init__(self, reader: Any, writer: Any, sides: Sides) -> None:
        self._reader = reader
        self._writer = writer
        self._sides = sides

    def conflicts(self, root: Any) -> list[Conflict]:
        sides, found = self._sides, []
        if self._reader.package != self._writer.package:
            found.append(
                f'The package is "{self._reader.package}" in {sides.reader} but '
                f'"{self._writer.package}" in {sides.writer}. Keep it, or use a new subject.'
            )
        reading, written = self._messages(self._reader), self._messages(self._writer)
        found += [
            f"The message {name} of {sides.writer} is missing from {sides.reader}. "
            "Keep each message. To add one, use the level BACKWARD."
            for name in written
            if name not in reading
        ]
        pairs = [(message, written[name]) for name, message in reading.items() if name in written]
        pairs.sort(key=lambda pair: pair[0] is not root)
        traced = trace(pairs, self._compare)
        if not pairs or pairs[0][0] is not root:  # No path starts at the topic's fields.
            traced = [Conflict((), conflict.reason) for conflict in traced]
        return [Conflict((), reason) for reason in found] + traced

    def _messages(self, file: Any) -> dict[str, Any]:
        messages = list(file.message_types_by_name.values())
        for message in messages:
            messages += [m for m in message.nested_types if not m.GetOptions().map_entry]
        return {self._name(message): message for message in messages}

    def _name(self, message: Any) -> str:
        """Within the package, so that a change of package is told once."""
        name: str = message.full_name
        if message.file is self._reader or message.file is self._writer:
            return name.removeprefix(f"{message.file.package}.")
        return name

    def _compare(self, pair: tuple[Any, Any]) -> Findings:
        reader, writer = pair
        sides = self._sides
        for field in reader.fields:
            path, said = (field_name(field.name),), f"The field {reader.name}.{field.name}"
            written = writer.fields_by_number.get(field.number)
            if (moved := writer.fields_by_name.get(field.name)) and moved.number != field.number:
                yield Conflict(
                    path,
                    f"{said} has the number {field.number} in {sides.reader} but {moved.number} "
                    f"in {sides.writer}, so its values would be lost. Keep the number, or give "
                    "the new field a new name.",
                )
            elif written is not None:
                yield from self._field(field, written, path, said)
            elif field.is_required:
                yield Conflict(
                    path,
                    f"{said} is required in {sides.reader} but missing from {sides.writer}. "
                    "Make a new field optional, and keep a required one in both.",
                )
        for oneof in reader.oneofs:
            yield from self._oneof(oneof, writer)

    def _field(self, reader: Any, writer: Any, path: tuple[str], said: str) -> Findings:
        sides = self._sides
        if reader.is_required != writer.is_required:
            one, other = sides.reader, sides.writer
            one, other = (one, other) if reader.is_required else (other, one)
            yield Conflict(path, f"{said} is required in {one} but not in {other}. Keep its label.")
        reading, written = entry_of(reader), entry_of(writer)
        held = (
            list(zip(reading, written, strict=True)) if reading and written else [(reader, writer)]
        )
        if not all(self._reads(*pair) for pair in held):
            yield Conflict(
                path,
                f"{said} (number {reader.number}) is {display(reader)} in {sides.reader}, which "
                f"cannot read {display(writer)} from {sides.writer}. Keep the type, or add a "
                "field with a new name and number.",
            )
        elif (message := held[-1][0].message_type) and message.full_name not in LEAVES:
            yield Step(path, (message, held[-1][1].message_type))

    def _reads(self, reader: Any, writer: Any) -> bool:
        one, other = kind_of(reader), kind_of(writer)
        if _ENCODINGS.get(one, one) != _ENCODINGS.get(other, other):
            return False
        if reader.is_repeated != writer.is_repeated and one not in _NEVER_PACKED:
            return False
        ours, theirs = reader.message_type, writer.message_type
        return (
            not ours or ours.full_name == theirs.full_name or self._name(ours) == self._name(theirs)
        )

    def _oneof(self, oneof: Any, writer: Any) -> Findings:
        sides, said = self._sides, f"the oneof {writer.name}.{oneof.name}"
        if oneof.name.startswith("_") and len(oneof.fields) == 1:  # How proto3 keeps `optional`.
            return
        members = {field.number: field for field in oneof.fields}
        namesake = writer.oneofs_by_name.get(oneof.name)
        for field in namesake.fields if namesake else ():
            if field.number not in members:
                yield Conflict(
                    (field_name(field.name),),
                    f"The field is in {said} in {sides.writer} but not in {sides.reader}, which "
                    "would take the oneof for unset. Keep it there in both.",
                )
        shared = [writer.fields_by_number[n] for n in members if n in writer.fields_by_number]
        if len({field.containing_oneof or field for field in shared}) > 1:
            for field in shared:
                if namesake is None or field.containing_oneof is not namesake:
                    yield Conflict(
                        (field_name(members[field.number].name),),
                        f"The field is in {said} in {sides.reader}, but {sides.writer} may set "
                        "it together with another member, and one would be lost. Keep it outside.",
                    )
