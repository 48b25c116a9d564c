"""Maps that are written out as entry messages, as Confluent's Java client prints them.

protoc refuses the option `map_entry` in a text. So it is taken out, and set again in the
descriptor. Rewriting the field as `map<>` would move the entry, and clients count messages.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from kg.languages.protobuf.descriptors import json_name, parts
from kg.languages.protobuf.tokens import Edit, Token, text_at

_SPELLINGS = (["map_entry", "=", "true", ";"], ["(", "map_entry", ")", "=", "true", ";"])
_NO_KEYS = (
    *(Field.TYPE_FLOAT, Field.TYPE_DOUBLE, Field.TYPE_BYTES),
    *(Field.TYPE_ENUM, Field.TYPE_MESSAGE, Field.TYPE_GROUP),
)


def options(words: list[Token]) -> Iterator[tuple[str, Edit]]:
    """Each entry's name within the package, and the edit that takes its option out."""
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


def restore(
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
