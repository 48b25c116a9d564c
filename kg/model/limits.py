"""How large and how deep an input may be."""

MEBIBYTE = 1 << 20

MAX_NESTING = 128
"""Levels of objects and arrays. A level of nested columns takes two."""

MAX_NAME_PARTS = 64
"""Parts of the full name of something that nests, such as a glossary term."""

MAX_RECORD_BYTES = 32 * MEBIBYTE
"""One entity or edge, as JSON."""

MAX_DOCUMENT_BYTES = 512 * MEBIBYTE
"""A file that has to be read whole, after decompression."""

MAX_STANDARD_BYTES = 32 * MEBIBYTE
"""All the files of one standard."""

MAX_YAML_ALIAS_VALUES = 1_000_000
"""Values that aliases may add to one YAML file."""

TOO_DEEP = f"nested more than {MAX_NESTING} levels deep. Flatten it."
TOO_LARGE = f"one record is larger than {MAX_RECORD_BYTES // MEBIBYTE} MiB. Make it smaller."

FOLDER_POLL_SECONDS = 0.02
"""A process that waits for the data folder notices within this time that it is free."""


def may_be_too_deep(json_text: str | bytes) -> bool:
    """A quick test that saves most records the full walk of `is_too_deep`."""
    if isinstance(json_text, str):
        return json_text.count("{") + json_text.count("[") > MAX_NESTING
    return json_text.count(b"{") + json_text.count(b"[") > MAX_NESTING


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [item for item in level if isinstance(item, dict | list | tuple)]
        if not containers:
            return False
        # Look only once into a container that appears in many places.
        distinct = {id(item): item for item in containers}.values()
        level = [child for c in distinct for child in (c.values() if isinstance(c, dict) else c)]
    return True
