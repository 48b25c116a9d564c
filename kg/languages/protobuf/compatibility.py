"""Compares Protobuf messages by name, and their fields by number."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from typing import Any

from kg.languages.compatibility import PairStep, trace
from kg.languages.protobuf.descriptors import (
    LEAVES,
    display,
    entry_of,
    kind_of,
    local_name,
    messages_of,
    parts,
)
from kg.languages.schema import Conflict, SchemaSides, field_name

_ALIKE = (
    ("int32", "int64", "uint32", "uint64", "bool", "enum"),
    ("sint32", "sint64"),
    ("fixed32", "sfixed32"),
    ("fixed64", "sfixed64"),
    ("string", "bytes"),
)
_ENCODINGS = {kind: group[0] for group in _ALIKE for kind in group}
_NUMBERED = {"DescriptorProto": "field", "EnumDescriptorProto": "value"}
_NEVER_PACKED = ("string", "bytes", "message", "group")

Findings = Iterator[Conflict | PairStep[tuple[Any, Any]]]


class Comparison:
    """Compares two files, given as the descriptors from their pools."""

    def __init__(self, reader: Any, writer: Any, sides: SchemaSides) -> None:
        self._reader = reader
        self._writer = writer
        self._sides = sides

    def conflicts(self, paths: Mapping[Any, tuple[str, ...]]) -> list[Conflict]:
        """`paths` says where the reader's messages stand among the topic's fields."""
        sides, found = self._sides, []
        if self._reader.package != self._writer.package:
            found.append(
                f'The package is "{self._reader.package}" in {sides.reader} but '
                f'"{self._writer.package}" in {sides.writer}. Keep it, or use a new subject.'
            )
        reading, written = (
            {local_name(message): message for message in messages_of(file)}
            for file in (self._reader, self._writer)
        )
        found += [
            f"The message {name} of {sides.writer} is missing from {sides.reader}. "
            "Keep each message. To add one, use the level BACKWARD."
            for name in written
            if name not in reading
        ]
        pairs = [(message, written[name]) for name, message in reading.items() if name in written]
        top = [PairStep(paths[pair[0]], pair) for pair in pairs if pair[0] in paths]
        files = (self._reader, self._writer)
        traced = trace([files, *pairs], lambda pair: top if pair == files else self._compare(pair))
        return [Conflict((), reason) for reason in found] + traced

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
        yield from self._dropped(reader, writer)
        for oneof in reader.oneofs:
            yield from self._oneof(oneof, writer)

    def _dropped(self, reader: Any, writer: Any) -> Findings:
        sides, kept = self._sides, reader.fields_by_number
        # A whole oneof may be removed. It counts as kept if its name or one of its members is.
        staying = {
            oneof
            for oneof in writer.oneofs
            if not _is_synthetic(oneof)
            and (oneof.name in reader.oneofs_by_name or any(f.number in kept for f in oneof.fields))
        }
        for field in (each for each in writer.fields if each.number not in kept):
            path, said = (field_name(field.name),), f"The field {writer.name}.{field.name}"
            if field.is_required:
                yield Conflict(
                    path,
                    f"{said} is required in {sides.writer} but missing from {sides.reader}. "
                    "Make a new field optional, and keep a required one in both.",
                )
            elif field.containing_oneof in staying:
                yield Conflict(
                    path,
                    f"{said} is in the oneof {field.containing_oneof.name} in {sides.writer} but "
                    f"missing from {sides.reader}, which would take the oneof for unset. Keep it "
                    "in both.",
                )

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
            return
        if writer.is_repeated and not reader.is_repeated:
            yield Conflict(
                path,
                f"{said} is repeated in {sides.writer} but single in {sides.reader}, which would "
                "make one value of many. Keep its label, or add a new field instead.",
            )
        ours, theirs = (field.message_type for field in held[-1])
        if ours and not (ours.full_name in LEAVES and ours.full_name == theirs.full_name):
            yield PairStep(path, (ours, theirs))

    def _reads(self, reader: Any, writer: Any) -> bool:
        one, other = kind_of(reader), kind_of(writer)
        if _ENCODINGS.get(one, one) != _ENCODINGS.get(other, other):
            return False
        if reader.is_repeated != writer.is_repeated and one not in _NEVER_PACKED:
            return False
        ours, theirs = reader.message_type, writer.message_type
        return not ours or local_name(ours) == local_name(theirs)

    def _oneof(self, oneof: Any, writer: Any) -> Findings:
        sides, said = self._sides, f"the oneof {writer.name}.{oneof.name}"
        members = {field.number: field for field in oneof.fields}
        namesake = writer.oneofs_by_name.get(oneof.name)
        shared = [writer.fields_by_number[n] for n in members if n in writer.fields_by_number]
        if len({field.containing_oneof or field for field in shared}) > 1:
            for field in shared:
                if namesake is None or field.containing_oneof is not namesake:
                    yield Conflict(
                        (field_name(members[field.number].name),),
                        f"The field is in {said} in {sides.reader}, but {sides.writer} may set "
                        "it together with another member, and one would be lost. Keep it outside.",
                    )


def _is_synthetic(oneof: Any) -> bool:
    """Proto3 keeps an `optional` field in a oneof of its own."""
    return bool(oneof.name.startswith("_")) and len(oneof.fields) == 1


def unreserved(new: Any, old: Any, label: str) -> Iterator[Conflict]:
    """Checks that the numbers which the old file reserves stay reserved in the new one.

    Refusing only their use would not be enough: most levels check just one version back, so a later
    version could then reuse them.
    """
    holders = {name: part for name, part, _ in parts(new, "")}
    for name, was, _ in parts(old, ""):
        now = holders.get(name)
        # Each schema has classes of its own for descriptors, so they are told apart by name.
        if now is None or not was.DESCRIPTOR.name == now.DESCRIPTOR.name in _NUMBERED:
            continue
        before, after = _reserved(was), _reserved(now)
        members = getattr(now, _NUMBERED[now.DESCRIPTOR.name])
        reusing = [each for each in members if _covers(before, each.number, each.number)]
        for each in reusing:
            yield Conflict(
                (),
                f"{name}.{each.name} has the number {each.number}, which {label} reserves, so "
                "older messages would fill it with other values. Give it a new number.",
            )
        for first, last in () if reusing else before:
            if not _covers(after, first, last):
                numbers = str(first) if first == last else f"{first} to {last}"
                yield Conflict(
                    (),
                    f"{name} reserves {numbers} in {label} but not in the new schema, so a later "
                    f'version could reuse a number. Keep "reserved {numbers};".',
                )


def _reserved(holder: Any) -> list[tuple[int, int]]:
    """The reserved ranges as (first, last), in order. A message's range excludes its end."""
    runs: list[tuple[int, int]] = []
    past = hasattr(holder, "field")
    for first, last in sorted((each.start, each.end - past) for each in holder.reserved_range):
        runs.append((runs.pop()[0] if runs and runs[-1][1] + 1 == first else first, last))
    return runs


def _covers(runs: list[tuple[int, int]], first: int, last: int) -> bool:
    index = bisect_right(runs, first, key=lambda run: run[0])
    return index > 0 and last <= runs[index - 1][1]
