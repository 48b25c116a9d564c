"""Tokenizes .proto text, and edits what protoc would refuse in it.

People paste snippets that lack a syntax line, types or options. Confluent's Java client writes maps
out as messages with the option `map_entry`. That option is taken out, and set again in the
descriptor: rewriting the field as `map<>` would move the message, and clients count messages.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from kg.languages.protobuf.compiler import known_types
from kg.languages.protobuf.descriptors import json_name, parts

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)
    |("(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|[\w.]+|[^\s])""",
    re.DOTALL | re.VERBOSE | re.ASCII,
)


@dataclass(frozen=True)
class ProtoToken:
    text: str
    start: int
    end: int

    @property
    def is_string(self) -> bool:
        return self.text[0] in "\"'"


@dataclass(frozen=True)
class Import:
    path: str
    start: int
    end: int


Edit = tuple[int, int, str]
"""A span of the text, and what takes its place."""


def tokens(text: str) -> list[ProtoToken]:
    return [ProtoToken(match[1], *match.span()) for match in _TOKEN.finditer(text) if match[1]]


def imports(words: list[ProtoToken]) -> Iterator[Import]:
    for index, word in enumerate(words):
        if word.text != "import":
            continue
        first = index + 1 + (text_at(words, index + 1) in ("public", "weak", "option"))
        last = first
        while last < len(words) and words[last].is_string:
            last += 1
        if last > first:
            path = "".join(piece.text[1:-1] for piece in words[first:last])
            yield Import(path, word.start, words[last - (text_at(words, last) != ";")].end)


def depth(words: list[ProtoToken]) -> int:
    level = deepest = 0
    for word in words:
        level += (word.text in ("{", "<", "[")) - (word.text in ("}", ">", "]"))
        deepest = max(deepest, level)
    return deepest


def text_at(words: list[ProtoToken], index: int) -> str:
    return words[index].text if 0 <= index < len(words) else ""


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Applies edits. Every line keeps its number, so that a later error names the right one."""
    pieces, position = [], 0
    for start, end, replacement in sorted(edits):
        pieces += [text[position:start], replacement, "\n" * text.count("\n", start, end)]
        position = end
    return "".join(pieces) + text[position:]


_LABELS = ("optional", "required", "repeated")
_NO_FIELD = ("option", "reserved", "extensions", "message", "enum", "oneof", "extend", *_LABELS)
_WORD = re.compile(r"[\w.]+")


def declared_syntax(words: list[ProtoToken]) -> str | None:
    """proto2, proto3 or the year of an edition."""
    if text_at(words, 0) in ("syntax", "edition") and text_at(words, 1) == "=":
        return text_at(words, 2).strip("\"'")
    return None


def as_proto2(text: str) -> str:
    """Rewrites a text as proto2, which allows all that proto3 does once each field has a label."""
    words = tokens(text)
    edits: list[Edit] = [(words[2].start, words[2].end, '"proto2"')]
    blocks: list[bool] = []
    start = 0
    for index, word in enumerate(words):
        if index == start and blocks[-1:] == [True] and _lacks_label(words, index):
            edits.append((word.start, word.start, "optional "))
        if word.text == "{":
            opening = [text_at(words, start), text_at(words, start + 1)]
            blocks.append(opening[0] in ("message", "extend") or opening[1] == "group")
        elif word.text == "}" and blocks:
            blocks.pop()
        if word.text in ("{", "}", ";"):
            start = index + 1
    return edited(text, edits)


def _lacks_label(words: list[ProtoToken], index: int) -> bool:
    first = words[index].text
    return (
        bool(_WORD.fullmatch(first)) and first not in _NO_FIELD and text_at(words, index + 2) == "="
    )


def with_types(text: str, names: Collection[str]) -> tuple[str, dict[str, str]]:
    """Imports each type or declares a stand-in. Also returns the written names by stand-in."""
    words = tokens(text)
    taken = {word.text for word in words}
    stand_ins: dict[str, str] = {}
    paths = set()
    for name in names:
        if name.lstrip(".") in known_types():
            paths.add(known_types()[name.lstrip(".")])
            continue
        stand_in = name.replace(".", "_")
        while stand_in != name and stand_in in taken:
            stand_in += "_"
        taken.add(stand_in)
        stand_ins[name] = stand_in
    text = edited(text, [(w.start, w.end, stand_ins[w.text]) for w in words if w.text in stand_ins])
    # Additions at the end change neither a line's number nor a message's index.
    text += "\n" + "".join(f'import "{path}";' for path in sorted(paths))
    text += "".join(f"message {stand_in} {{}}" for stand_in in stand_ins.values())
    return text, {stand_in: name for name, stand_in in stand_ins.items()}


def without_options(text: str, names: Collection[str]) -> str:
    return edited(text, _option_edits(tokens(text), names))


def _option_edits(words: list[ProtoToken], names: Collection[str]) -> Iterator[Edit]:
    index = 0
    while index < len(words):
        opener, start = words[index], index
        index += 1
        if opener.text == "option" and _is_one_of(words, index, names):
            index = _end_of_option(words, index)
            yield opener.start, words[index].end, ""
        elif opener.text == "[":
            kept = []
            while index < len(words):
                end = _end_of_option(words, index)
                if not _is_one_of(words, index, names):
                    kept.append(" ".join(word.text for word in words[index:end]))
                index = end + 1
                if words[end].text != ",":
                    break
            if index > start + 1:
                yield opener.start, words[index - 1].end, f"[{', '.join(kept)}]" if kept else ""


def _is_one_of(words: list[ProtoToken], index: int, names: Collection[str]) -> bool:
    return text_at(words, index) == "(" and text_at(words, index + 1) in names


def _end_of_option(words: list[ProtoToken], start: int) -> int:
    level = 0
    for index in range(start, len(words)):
        word = words[index].text
        if level == 0 and word in (",", ";", "]"):
            return index
        level += (word in ("{", "[")) - (word in ("}", "]"))
    return len(words) - 1


_SPELLINGS = (["map_entry", "=", "true", ";"], ["(", "map_entry", ")", "=", "true", ";"])
_NO_KEYS = (
    *(Field.TYPE_FLOAT, Field.TYPE_DOUBLE, Field.TYPE_BYTES),
    *(Field.TYPE_ENUM, Field.TYPE_MESSAGE, Field.TYPE_GROUP),
)


def map_entry_options(words: list[ProtoToken]) -> Iterator[tuple[str, Edit]]:
    """Yields each map entry's name within the package, and the edit that removes its option."""
    blocks: list[str] = []
    for index, word in enumerate(words):
        if word.text == "{":
            is_message = text_at(words, index - 2) == "message"
            blocks.append(words[index - 1].text if is_message else "")
        elif word.text == "}" and blocks:
            blocks.pop()
        elif word.text == "option" and blocks and all(blocks):
            following = [each.text for each in words[index + 1 : index + 7]]
            for spelling in (each for each in _SPELLINGS if following[: len(each)] == each):
                yield ".".join(blocks), (word.start, words[index + len(spelling)].end, "")


def restore_map_entries(
    file: FileDescriptorProto, entries: Collection[str], files: Iterable[FileDescriptorProto]
) -> Iterator[str]:
    """Sets the option again. Yields the entries that no `map<>` could have declared."""
    declared = {name: part for name, part, _ in parts(file, "")}
    fields = (part for each in files for _, part, _ in parts(each, "") if isinstance(part, Field))
    uses = Counter(field.type_name for field in fields)
    scope = f".{file.package}." if file.package else "."
    held = {
        (name.rpartition(".")[0], part.type_name): part
        for name, part in declared.items()
        if isinstance(part, Field)
    }
    for name in entries:
        field = held.get((name.rpartition(".")[0], scope + name))
        if field and uses[scope + name] == 1 and _is_map(field, declared[name]):
            declared[name].options.map_entry = True
        else:
            yield name


def _is_map(field: Any, entry: Any) -> bool:
    stem = json_name(field.name)
    return (
        field.label == Field.LABEL_REPEATED
        and not field.extendee
        and entry.name == f"{stem[:1].upper()}{stem[1:]}Entry"
        and [(each.name, each.number, each.label) for each in entry.field]
        == [("key", 1, Field.LABEL_OPTIONAL), ("value", 2, Field.LABEL_OPTIONAL)]
        and entry.field[0].type not in _NO_KEYS
        and not (entry.nested_type or entry.enum_type or entry.oneof_decl or entry.extension)
    )
