"""Mends the .proto text that people paste, so that the compiler takes it."""

import re
from collections.abc import Collection, Iterator

from kg.languages.protobuf.known import homes
from kg.languages.protobuf.tokens import Edit, Token, edited, text_at, tokens

_LABELS = ("optional", "required", "repeated")
_NO_FIELD = ("option", "reserved", "extensions", "message", "enum", "oneof", "extend", *_LABELS)
_WORD = re.compile(r"[\w.]+")


def declared_syntax(words: list[Token]) -> str | None:
    """proto2, proto3 or the year of an edition."""
    if text_at(words, 0) in ("syntax", "edition") and text_at(words, 1) == "=":
        return text_at(words, 2).strip("\"'")
    return None


def as_proto2(text: str) -> str:
    """Proto2 allows all that proto3 does, once each field has a label."""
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


def _lacks_label(words: list[Token], index: int) -> bool:
    first = words[index].text
    return (
        bool(_WORD.fullmatch(first)) and first not in _NO_FIELD and text_at(words, index + 2) == "="
    )


def with_types(text: str, names: Collection[str]) -> tuple[str, dict[str, str]]:
    """Imports or declares each type. Gives the stand-ins' names, with the names as written."""
    words = tokens(text)
    taken = {word.text for word in words}
    stand_ins: dict[str, str] = {}
    paths = set()
    for name in names:
        if name.lstrip(".") in homes():
            paths.add(homes()[name.lstrip(".")])
            continue
        stand_in = name.replace(".", "_")
        while stand_in != name and stand_in in taken:
            stand_in += "_"
        taken.add(stand_in)
        stand_ins[name] = stand_in
    text = edited(text, [(w.start, w.end, stand_ins[w.text]) for w in words if w.text in stand_ins])
    # At the end, they change neither a line's number nor a message's index.
    text += "\n" + "".join(f'import "{path}";' for path in sorted(paths))
    text += "".join(f"message {stand_in} {{}}" for stand_in in stand_ins.values())
    return text, {stand_in: name for name, stand_in in stand_ins.items()}


def without_options(text: str, names: Collection[str]) -> str:
    return edited(text, _option_edits(tokens(text), names))


def _option_edits(words: list[Token], names: Collection[str]) -> Iterator[Edit]:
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


def _is_one_of(words: list[Token], index: int, names: Collection[str]) -> bool:
    return text_at(words, index) == "(" and text_at(words, index + 1) in names


def _end_of_option(words: list[Token], start: int) -> int:
    level = 0
    for index in range(start, len(words)):
        word = words[index].text
        if level == 0 and word in (",", ";", "]"):
            return index
        level += (word in ("{", "[")) - (word in ("}", "]"))
    return len(words) - 1
