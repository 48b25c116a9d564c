"""Whether one schema can read another's data, and what each level demands."""

from collections.abc import Sequence
from typing import Literal, get_args

from kg.errors import UsageError
from kg.languages.schema import Conflict, Schema, Sides
from kg.languages.sources import TITLES

Level = Literal[
    "NONE",
    "BACKWARD",
    "BACKWARD_TRANSITIVE",
    "FORWARD",
    "FORWARD_TRANSITIVE",
    "FULL",
    "FULL_TRANSITIVE",
]
LEVELS: tuple[Level, ...] = get_args(Level)

_NEW = "the new schema"


def conflicts(
    reader: Schema,
    writer: Schema,
    *,
    reader_name: str = "the reader",
    writer_name: str = "the writer",
) -> list[Conflict]:
    """Every reason why `reader` cannot read data that was written with `writer`."""
    if reader.language != writer.language:
        reason = (
            f"The language is {TITLES[reader.language]} in {reader_name} but "
            f"{TITLES[writer.language]} in {writer_name}. Keep the language, or use a new subject."
        )
        return [Conflict((), reason)]
    if reader.identity == writer.identity:
        return []
    return reader.conflicts_with(writer, Sides(reader_name, writer_name))


def judge(level: Level, new: Schema, earlier: Sequence[tuple[str, Schema]]) -> list[Conflict]:
    """`earlier` holds labels and schemas, oldest first. The latest one's conflicts come first."""
    if level not in LEVELS:
        raise UsageError(f'"{level}" is no compatibility level. Use one of {", ".join(LEVELS)}.')
    direction, _, transitive = level.partition("_")
    found = []
    for label, old in reversed(earlier if transitive else earlier[-1:]):
        if direction in ("BACKWARD", "FULL"):
            found += conflicts(new, old, reader_name=_NEW, writer_name=label)
        if direction == "FORWARD" or (direction == "FULL" and old.language == new.language):
            found += conflicts(old, new, reader_name=label, writer_name=_NEW)
    for label, latest in earlier[-1:] if level != "NONE" else ():
        if latest.language == new.language:
            found += new.reuses(latest, label)
    return list(dict.fromkeys(found))
