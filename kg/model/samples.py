"""An asset's sample data and profiles, and the mask that hides personal values in them."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import msgspec

from kg.model import identity, names
from kg.model.documents import Path, places
from kg.model.entities import Entity, Lookup
from kg.model.statements import MASKED, Statement
from kg.model.structure import Document, Structure
from kg.model.subjects import OTHER_MESSAGE

TOOL_DATA = "toolData"
"""OpenMetadata's profiles are kept there, each under the names that lead to it."""

Hides = Callable[[Iterable[str]], bool]
"""Whether the values of the column at a path have to be hidden."""

_LABELS = ("name", "fieldPath", "timestamp")
_COUNTS = ("Count", "Proportion", "Percentage")


def hide_all(_: Iterable[str]) -> bool:
    return True


def profile_counts(profile: Any) -> Document:
    """Keeps the counts and labels of a profile, in either tool's names. The rest may be data.

    Anything else may be a data value. Fits DataHub's too.
    """
    return {
        key: held
        for key, held in (profile.items() if isinstance(profile, dict) else ())
        if key in _LABELS or (key.endswith(_COUNTS) and isinstance(held, int | float))
    }


def mask_tool_data(tool_data: Document, hides: Hides = hide_all) -> Document:
    return {key: mask_profile(key, held, hides) for key, held in tool_data.items()}


def mask_profile(key: str, held: Any, hides: Hides = hide_all) -> Any:
    """Masks one value of `toolData`. A key looks like `columns.address.children.city.profile`."""
    if key == "dataModel.columns":
        return _mask_column_profiles(held, (), hides)
    if held is None or not key.endswith(".profile"):
        return held
    path = names.split(key.removeprefix("dataModel."))[1::2]
    return profile_counts(held) if hides(path) else held


def _mask_column_profiles(columns: Any, above: tuple[str, ...], hides: Hides) -> Any:
    def one(column: Document) -> Document:
        path, shown = (*above, str(column.get("name"))), dict(column)
        if column.get("profile") and hides(path):
            shown["profile"] = profile_counts(column["profile"])
        if "children" in column:
            shown["children"] = _mask_column_profiles(column["children"], path, hides)
        return shown

    if not isinstance(columns, list):
        return columns
    return [one(each) if isinstance(each, dict) else each for each in columns]


FIELD = "sampleData"
UNTAGGED = "maskedUntilTagged"
MASK = "[masked]"
WITHHELD = "[withheld: it may hold personal data]"

_CLASSIFICATIONS = {identity.fixed_id("classification", name) for name in ("PII", "PersonalData")}
_NOT_PERSONAL = identity.fixed_id("tag", "PII.None")
_UNREADABLE = (ValueError, TypeError, RecursionError, MemoryError)


class Mask:
    """Hides the values that an asset's tags mark as personal.

    A message need not have the layout of the fields: a map's keys, a union's branches and the
    levels of a recursive type come between. So a key that is no field in its place is masked if any
    personal field has its name. If the message lacks a personal field, a key that names no field at
    all may be its new name, and is masked too.
    """

    def __init__(
        self, structure: Structure, asset: Document, said: Iterable[Statement], lookup: Lookup
    ) -> None:
        """`said` adds the fields that are masked without a tag, or that the asset has lost."""
        self._lookup = lookup
        self._hides_all = self._is_tagged(asset)
        fields = [(plain(path), field) for path, field in fields_in(structure, asset)]
        self._known = {path for path, _ in fields}
        self._tagged = {path for path, field in fields if self._is_tagged(field)}
        for statement in said:
            if statement.part == MASKED:
                self._tagged |= {plain(path) for path, _ in statement.note}
            told = fields_in(structure, statement.body)
            tagged = {plain(path) for path, field in told if self._is_tagged(field)}
            self._tagged |= tagged - self._known
        self._personal = self._tagged | {p for p in self._known if is_under(p, self._tagged)}
        # A sample of a Protobuf file's other message has that message's fields at its top.
        others = {
            p for p, f in fields if (f.get("dataTypeDisplay") or "").startswith(OTHER_MESSAGE)
        }
        self._personal |= {path[1:] for path in self._personal if path[:1] in others and path[1:]}
        self._holders = _holders(self._personal)
        self._leaves = self._known - _holders(self._known)
        self._names = {path[-1] for path in self._personal}
        self._known_names = {path[-1] for path in self._known}
        self._expected = {p[-1] for p in self._tagged if not is_under(p[:-1], self._tagged)}

    def covers(self, path: Path) -> bool:
        """Whether the field is masked, itself or as part of a field that holds it."""
        return is_under(plain(path), self._tagged)

    def hides(self, path: Iterable[str] = ()) -> bool:
        """Whether a value from this column, or with no path from any column, has to be hidden."""
        if (found := plain(path)) not in self._known:
            return self._hides_all or bool(self._personal)
        return self._hides_all or found in self._personal or found in self._holders

    def over(self, sample: Any) -> Any:
        """The masked sample. Masking it again changes nothing."""
        if not self.hides():
            return sample
        if not isinstance(sample, dict):
            return self._message(sample)
        columns, rows = sample.get("columns"), sample.get("rows")
        table = {}
        if isinstance(rows, list) and isinstance(columns, list) and {*map(type, columns)} <= {str}:
            table = {"columns": columns, "rows": [self._row(columns, each) for each in rows]}
        return {
            key: table[key]
            if key in table
            else [*map(self._message, held)]
            if isinstance(held, list)
            else self._message(held)
            for key, held in sample.items()
        }

    def _is_tagged(self, holder: Document) -> bool:
        tags = (identity.id_of(label["tagFQN"]) for label in holder.get("tags") or ())
        return any(is_personal(tag, self._lookup) for tag in tags)

    def _row(self, columns: list[str], row: Any) -> Any:
        if not isinstance(row, list):
            return self._message(row)
        if self._hides_all or len(row) != len(columns):
            return [MASK] * len(row)
        lacks = self._lacks(dict(zip(columns, row, strict=True)))
        return [self._member(key, held, (), lacks) for key, held in zip(columns, row, strict=True)]

    def _message(self, message: Any) -> Any:
        if self._hides_all:
            return WITHHELD
        try:
            value = _parsed(message) if isinstance(message, str) else message
            if not all(isinstance(v, dict) for v in (value if type(value) is list else [value])):
                return WITHHELD
            masked = self._value(value, (), self._lacks(value))
            return msgspec.json.encode(masked).decode() if isinstance(message, str) else masked
        except _UNREADABLE:
            return WITHHELD

    def _lacks(self, value: Any) -> bool:
        return not self._expected.issubset(_keys(value))

    def _value(self, value: Any, path: Path, lacks: bool) -> Any:
        if isinstance(value, list):
            return [self._value(each, path, lacks) for each in value]
        if isinstance(value, dict):
            if not path and self._is_another_record(value):
                path = ("?",)
            return {key: self._member(key, held, path, lacks) for key, held in value.items()}
        if isinstance(value, str) and value.startswith(("{", "[{")):
            return self._text(value, path)
        return MASK if path in self._holders and value is not None else value

    def _is_another_record(self, message: Document) -> bool:
        """Whether it is a Protobuf file's other message, which is a field but is sent alone."""
        keys = plain(message)
        records = (path for path in self._holders if len(path) == 1)
        return any(all((*record, key) in self._known for key in keys) for record in records)

    def _text(self, text: str, path: Path) -> str:
        """Masks an object that is held as text.

        If it is not JSON, look for personal fields' names.
        """
        try:
            if (value := _parsed(text)) is None:
                is_named = ":" in text and any(name in _plain(text) for name in self._names)
                return MASK if is_named or path in self._holders else text
            masked = self._value(value, path, lacks=False)
            return text if masked == value else msgspec.json.encode(masked).decode()
        except _UNREADABLE:
            return MASK

    def _member(self, key: str, held: Any, above: Path, lacks: bool) -> Any:
        if (path := (*above, _plain(key))) in self._known:
            if path in self._personal:
                return MASK
            return self._value(held, path, lacks and path not in self._leaves)
        is_new = lacks and path[-1] not in self._known_names and not _has_keys(held)
        if is_new or not self._names.isdisjoint(_spellings(key)):
            return MASK
        # Below an unknown key the path means nothing, so match by name alone.
        return self._value(held, (*above, "?"), lacks)


def mask_of(entity: Entity, said: Iterable[Statement], lookup: Lookup) -> Mask:
    return Mask(entity.type.structure, entity.document, said, lookup)


def untagged(entity: Entity, said: Iterable[Statement]) -> list[str]:
    """The fields that are masked because they may be a personal one under a new name."""
    noted = {plain(path) for each in said if each.part == MASKED for path, _ in each.note}
    fields = fields_in(entity.type.structure, entity.document) if noted else ()
    return [names.join(path) for path, _ in fields if plain(path) in noted]


def fields_in(structure: Structure, document: Document) -> Iterator[tuple[Path, Document]]:
    for place in places(structure, document, ""):
        if place.structure.is_field:
            yield tuple(identity.path_of(place.node)), place.value


def is_personal(tag_id: str, lookup: Lookup) -> bool:
    current: str | None = tag_id
    while current and current != _NOT_PERSONAL and current not in _CLASSIFICATIONS:
        current = tag.parent_id if (tag := lookup(current)) else None
    return current in _CLASSIFICATIONS


def is_about_privacy(tag_id: str, lookup: Lookup) -> bool:
    return tag_id == _NOT_PERSONAL or is_personal(tag_id, lookup)


def is_under(path: Path, paths: Collection[Path]) -> bool:
    """Whether `path` is one of `paths`, or inside one."""
    return any(path[:length] in paths for length in range(1, len(path) + 1))


def _holders(paths: Iterable[Path]) -> set[Path]:
    return {path[:length] for path in paths for length in range(1, len(path))}


def plain(path: Iterable[str]) -> Path:
    return tuple(map(_plain, path))


def _plain(name: str) -> str:
    """Drops case and separators, because serializers also write `first_name` as `firstName`."""
    return re.sub(r"[\W_]", "", name).casefold() or name


def _spellings(key: str) -> Path:
    return plain((key, *key.split(".")))


def _keys(value: Any) -> Iterator[str]:
    """Yields the keys at every depth."""
    if isinstance(value, dict):
        yield from (name for key in value for name in _spellings(key))
        value = [*value.values()]
    for each in value if isinstance(value, list) else ():
        yield from _keys(each)


def _has_keys(value: Any) -> bool:
    return next(_keys(value), None) is not None


def _parsed(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return None
