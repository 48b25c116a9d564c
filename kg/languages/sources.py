"""The text of a schema, with the texts that it refers to."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from kg.languages.errors import InvalidSchemaError, OversizedSchemaError, in_reference
from kg.languages.limits import MAX_REFERENCES, MAX_SCHEMA_BYTES, MAX_TOTAL_BYTES
from kg.model.limits import MEBIBYTE

Language = Literal["AVRO", "JSON", "PROTOBUF"]
LANGUAGES: tuple[Language, ...] = get_args(Language)
TITLES: dict[Language, str] = {"AVRO": "Avro", "JSON": "JSON Schema", "PROTOBUF": "Protobuf"}


def digest(*parts: str | bytes) -> str:
    total = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else part.encode(errors="surrogatepass")
        total.update(len(data).to_bytes(8) + data)
    return total.hexdigest()


@dataclass(frozen=True)
class Source:
    """`imports` holds the direct references, by Avro full name, `$ref` or import path."""

    language: Language
    text: str = field(compare=False)
    imports: Mapping[str, "Source"] = field(default_factory=dict, compare=False, repr=False)
    # To compare the imports themselves would visit a shared one once for each path to it.
    fingerprint: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        imports = dict(sorted(self.imports.items()))
        named = [part for name, source in imports.items() for part in (name, source.fingerprint)]
        object.__setattr__(self, "imports", imports)
        object.__setattr__(self, "fingerprint", digest(self.language, self.text, *named))


Closure = list[tuple[str | None, Source]]
"""Each source once for each of its names, after its imports. The root is last, with no name."""


def closure(root: Source) -> Closure:
    """All that a schema is made of, checked against the limits."""
    ordered: Closure = []
    seen: set[tuple[str | None, Source]] = set()
    pending: list[tuple[str | None, Source, bool]] = [(None, root, False)]
    total = 0
    while pending:
        name, source, is_ready = pending.pop()
        if is_ready:
            ordered.append((name, source))
        elif (name, source) not in seen:
            seen.add((name, source))
            total += _checked_size(name, source, root.language)
            if total > MAX_TOTAL_BYTES or len(seen) > MAX_REFERENCES + 1:
                raise OversizedSchemaError(
                    f"references: a schema may have {MAX_REFERENCES} of them, direct or not, and "
                    f"{MAX_TOTAL_BYTES // MEBIBYTE} MiB in all. Refer to fewer schemas."
                )
            pending.append((name, source, True))
            pending += [(key, value, False) for key, value in source.imports.items()]
    return ordered


def _checked_size(name: str | None, source: Source, language: Language) -> int:
    if name is not None and not name.isprintable():
        raise InvalidSchemaError(
            f"reference {name[:120]!a}: the name has a character that cannot be printed. Remove it."
        )
    place = in_reference(name)
    if source.language != language:
        raise InvalidSchemaError(
            f"{place}whole schema: it is not {TITLES[language]}. "
            "Refer only to schemas of the same language."
        )
    try:
        size = len(source.text.encode())
    except UnicodeEncodeError as error:
        line = source.text.count("\n", 0, error.start) + 1
        raise InvalidSchemaError(
            f"{place}line {line}: a lone surrogate is not a character. Remove it.",
            None if place else line,
        ) from None
    if size > MAX_SCHEMA_BYTES:
        raise OversizedSchemaError(
            f"{place}whole schema: it is larger than {MAX_SCHEMA_BYTES // MEBIBYTE} MiB. "
            "Split it into schemas that refer to each other."
        )
    return size
