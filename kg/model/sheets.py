"""What exporting and reading a spreadsheet share: a field as a cell's text, and its fingerprint."""

import re
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from hashlib import blake2b
from typing import Any

import orjson

from kg.model import identity, names
from kg.model.documents import Place, target
from kg.model.entities import ORIGINS, Entity
from kg.model.references import Directory
from kg.model.structure import Field, Kind, Structure

CLEAR = "[clear]"
"""The cell that removes a value."""
COLUMN = "column"
"""The type of a row for a column, a field or a task."""
EXPORTED = "exported"
"""The heading of the fingerprints, which tell what each cell of the row held at the export."""
PROPERTY = "extension."
"""Starts the key of a cell that holds one of the users' own properties."""
TAGS, TERMS, TIER, OTHER_TAGS = LABELS = ("tags", "terms", "tier", "otherTags")
"""The keys of the cells that each hold a part of `tags`. The last is the tags beside a tier."""
GLOSSARY_TYPES = ("glossary", "glossaryTerm")
OWNER_TYPES = ("team", "user")
CREATED_TYPES = (*GLOSSARY_TYPES, *OWNER_TYPES)
"""The types of which a row may name a new entity."""
OF_ALL = ("displayName", "description", "owners", TAGS, TERMS, "domains")
OF_TERMS = ("synonyms", "relatedTerms", "reviewers")
"""The keys of the cells that an export writes, besides the users' own properties."""
OF_OWNERS = ("email", "contact", "timezone", "teams", "teamType", "parents")
"""Fields of teams and users. For any other type, these headings name properties."""
UNEXPORTED = (
    *(TIER, "dataProducts", "references", "deprecated", "deprecationNote"),
    *("retentionPeriod", "sourceUrl", "expiresAt", *OF_OWNERS),
)
"""The keys of which an export writes only the fingerprints, in case someone adds their columns."""

ERRORS = re.compile(r"#(N/A|NAME\?|REF!|VALUE!|DIV/0!|NUM!|NULL!|SPILL!)")
_STARTS_A_FORMULA = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_CONVERTED = re.compile(rf"(?=.*\d)(?:{_MONTH}|[ap]m|[\d\s.,:/%$€£()+etz-])+|true|false", re.I)
"""What a spreadsheet turns into a number, a date or a truth value."""
_LONGEST_CONVERTED = 40
_SEPARATOR = re.compile(r"(?<!\\);|\n")
_LINE_BREAK = re.compile(r"\r\n?|[\u2028\u2029]")
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f]")
_FINGERPRINTS = re.compile(r"r[0-9a-f]{12}(-[0-9a-f]{14})*")


def is_formula(text: str) -> bool:
    return text.lstrip().startswith(_STARTS_A_FORMULA)


def _needs_apostrophe(text: str) -> bool:
    if is_formula(text) or text.startswith("'") or text.lower() == CLEAR:
        return True
    is_short = len(text) <= _LONGEST_CONVERTED
    return is_short and bool(_CONVERTED.fullmatch(text) or ERRORS.fullmatch(text))


def escaped(text: str) -> str:
    """Text for a cell of CSV, which a spreadsheet neither runs nor converts."""
    return f"'{text}" if _needs_apostrophe(text) else text


def unescaped(text: str) -> str:
    """Undoes `escaped`. Any other apostrophe, as in `'tis`, is the user's."""
    return text[1:] if text.startswith("'") and _needs_apostrophe(text[1:]) else text


@lru_cache(4096)
def loose(heading: str) -> str:
    """A heading without its letter case, spaces and marks."""
    return re.sub(r"[\s_*:.-]", "", names.fold(heading))


def joined(items: Iterable[str]) -> str:
    return "; ".join(each.replace(";", r"\;") for each in items)


def items_in(text: str) -> list[str]:
    items = (each.strip().replace(r"\;", ";") for each in _SEPARATOR.split(text))
    return [*dict.fromkeys(filter(None, items))]


def plain(text: str) -> str:
    """Text without what a spreadsheet may drop or respell: outer space and control characters."""
    return _INVISIBLE.sub("", _LINE_BREAK.sub("\n", text)).strip()


def _digest(text: str, size: int) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=size).hexdigest()


@lru_cache(4096)
def _key_digest(key: str) -> str:
    return _digest(loose(key), 2)


def row_fingerprint(name: str) -> str:
    """It starts with a letter, so that no spreadsheet takes it for a number."""
    return f"r{_digest(plain(name), 6)}"


def fingerprints(name: str, cells: Mapping[str, str]) -> str:
    """The cell under `EXPORTED`. Each part names its heading, so no order or column matters."""
    held = {key: plain(text) for key, text in cells.items() if text}
    parts = (_key_digest(key) + _digest(text, 5) for key, text in held.items() if text)
    return "-".join([row_fingerprint(name), *parts])


def are_fingerprints(text: str) -> bool:
    return bool(_FINGERPRINTS.fullmatch(text))


def was_exported(text: str, key: str, exported: str) -> bool:
    """Whether a cell held this text at the export, by the row's `fingerprints`."""
    start, text = f"-{_key_digest(key)}", plain(text)
    return start + _digest(text, 5) in exported if text else start not in exported


def field_of(structure: Structure, key: str) -> Field | None:
    """The field that a cell holds. A property that no model declares has none."""
    if not key.startswith(PROPERTY):
        return structure.fields.get(TAGS if key in LABELS else key)
    extension = structure.fields.get("extension")
    return extension.inner.fields.get(key.removeprefix(PROPERTY)) if extension else None


def properties_of(place: Place) -> list[str]:
    """The keys of the properties that an entity or a column has, or that a model gives it."""
    extension = place.structure.fields.get("extension")
    declared = extension.inner.fields if extension else {}
    every = dict.fromkeys((*declared, *place.value.get("extension", ())))
    return [PROPERTY + name for name in every if not (name in declared and declared[name].secret)]


def is_list(field: Field | None) -> bool:
    """Whether a cell has the field's values with semicolons between them."""
    return bool(field and field.many and (field.is_reference or field.form.get("type") != "object"))


class CellValues:
    """Takes the values of cells from documents, and writes them as text."""

    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._entity = cache(directory.entity)
        self.name_of = cache(self._name_of)

    def held(self, place: Place, key: str) -> Any:
        """What an entity or a column has of its own. A reference is an IRI."""
        if key.startswith(PROPERTY):
            return place.value.get("extension", {}).get(key.removeprefix(PROPERTY))
        if key not in LABELS:
            return place.value.get(key)
        return [iri for iri in self.labels(place, derived=False) if key in self._keys_of(iri)]

    def labels(self, place: Place, *, derived: bool) -> list[str]:
        held = place.value.get(TAGS, ())
        field = place.structure.fields.get(TAGS)
        return [target(field, each) for each in held if field and (ORIGINS in each) == derived]

    def _keys_of(self, iri: str) -> tuple[str, ...]:
        label = self.entity(iri)
        if label is None or label.type.name != "tag":
            return (TERMS,)
        return TAGS, TIER if label.full_name.startswith("Tier.") else OTHER_TAGS

    def entity(self, iri: str) -> Entity | None:
        return self._entity(identity.id_of(iri))

    def text(self, field: Field | None, value: Any) -> str:
        if value is None:
            return ""
        if field and field.kind is Kind.REFERENCE:
            found = sorted(self.name_of(iri, field.targets) for iri in field.values(value))
            return joined(found) if field.many else found[0]
        if field and is_list(field) and not field.is_nested:
            return joined(self.text(None, each) for each in field.values(value))
        return value if isinstance(value, str) else orjson.dumps(value).decode()

    def _name_of(self, iri: str, targets: tuple[str, ...]) -> str:
        """A full name, with its type if it could otherwise mean another entity."""
        if (entity := self.entity(iri)) is None:
            return iri
        types = self._directory.model.expand_targets(targets)
        alike = [e for e in self._directory.named(entity.full_name) if e.type.name in types]
        return entity.typed_name if len(alike) > 1 else entity.full_name
