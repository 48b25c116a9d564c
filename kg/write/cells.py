"""What a row of a sheet changes: its cells' values, held against the catalog and the export."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import orjson

from kg.errors import NotFoundError, UsageError
from kg.model import names, sheets, times
from kg.model.documents import Place
from kg.model.entities import expiry_of
from kg.model.finder import find_entity
from kg.model.records import SheetCell, SheetRow
from kg.model.sheets import CLEAR, EXPORTED, LABELS, PROPERTY, TAGS, TERMS, TIER
from kg.model.structure import Document, Field, Kind
from kg.write import class_terms, curation
from kg.write.draft import Draft

_TRUTH = dict.fromkeys(("true", "yes", "y", "1", "x"), True)
_TRUTH |= dict.fromkeys(("false", "no", "n", "0"), False)
_GROUPING = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3})")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_KINDS = {bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


@dataclass(slots=True)
class RowChange:
    """The fields that a row changes, as they are and as they are to be."""

    before: Document = field(default_factory=dict)
    after: Document = field(default_factory=dict)
    cells: list[SheetCell] = field(default_factory=list)
    """The cells that change something."""
    outdated: list[SheetCell] = field(default_factory=list)
    """The cells that are as they were exported, while the catalog has changed."""
    faults: list[str] = field(default_factory=list)


def is_edited(row: SheetRow, cell: SheetCell) -> bool:
    """A sheet may have been saved in the other format, with or without the export's apostrophes."""
    texts = {cell.text, sheets.unescaped(cell.text)}
    return not (row.exported and any(sheets.was_exported(t, cell.key, row.exported) for t in texts))


class CellReader:
    """Reads cells against one draft."""

    def __init__(self, draft: Draft, author: str) -> None:
        self._draft, self._author, self._values = draft, author, sheets.CellValues(draft)
        self.has_made_users = False
        """Whether a cell named someone who had signed in, and had no user yet."""
        self._found: dict[tuple[str, tuple[str, ...]], str | UsageError] = {}

    def change(self, row: SheetRow, place: Place) -> RowChange:
        change = RowChange()
        labels: list[str] = []
        for cell in row.cells:
            try:
                key = _key_in(place, cell)
                held = self._values.held(place, key)
                value = self._new_value(row, cell._replace(key=key), place, held, change)
            except (ValueError, UsageError) as error:
                change.faults.append(f"{cell.label}: {error}")
                continue
            if value is held:
                continue
            change.cells.append(cell)
            if key in LABELS:
                change.before.setdefault(TAGS, []).extend(held)
                labels += value or ()
            elif key.startswith(PROPERTY):
                for side, each in ((change.before, held), (change.after, value)):
                    own = {} if each is None else {key.removeprefix(PROPERTY): each}
                    side.setdefault("extension", {}).update(own)
            else:
                change.before[key], change.after[key] = held, value
        if labels:
            change.after[TAGS] = labels
        return change

    def _new_value(
        self, row: SheetRow, cell: SheetCell, place: Place, held: Any, change: RowChange
    ) -> Any:
        """Returns `held` itself if the cell changes nothing."""
        key, known = cell.key, sheets.field_of(place.structure, cell.key)
        now = sheets.plain(self._values.text(known, held))
        text = sheets.plain(sheets.unescaped(cell.text) if row.is_csv else cell.text)
        # Saving as Windows-1252 puts a question mark for each character that it lacks.
        spellings = (now, now.encode("cp1252", "replace").decode("cp1252") if row.is_csv else now)
        if text in spellings or sheets.plain(cell.text) in spellings:
            return held
        has_moved = bool(row.exported) and not sheets.was_exported(now, key, row.exported)
        if not is_edited(row, cell):
            change.outdated += [cell] * has_moved
            return held
        is_cleared = cell.text.lower() == CLEAR
        if not (is_cleared and not now):
            _require_settable(place, cell, known)
        value = None if is_cleared else self._parsed(row, cell._replace(text=text), known, held)
        if key in LABELS and value:  # A tag that lineage brings here stays a derived one.
            derived = self._values.labels(place, derived=True)
            value = [iri for iri in value if iri not in derived]
        new = sheets.plain(self._values.text(known, value))
        if new == now or (has_moved and new and sheets.was_exported(new, key, row.exported)):
            return held
        if has_moved:
            shown = f'"{now[:200]}"' if now else "empty"
            raise ValueError(
                f"conflict: this was changed in the catalog after the export, and is now {shown}. "
                f'Export again, or empty the row\'s cell under "{EXPORTED}" to overwrite it.'
            )
        return value

    def _parsed(self, row: SheetRow, cell: SheetCell, known: Field | None, held: Any) -> Any:
        key, text = cell.key, cell.text
        if known is None:  # A property that no model declares keeps its kind, if the text allows.
            with suppress(ValueError):
                return _plain_value(row, text, _KINDS.get(type(held), "string"))
            return text
        if key == "references":
            return _links(text)
        if known.is_nested or (known.many and not sheets.is_list(known)):
            return _plain_value(row, text, "array" if known.many else "object")
        items = sheets.items_in(text) if known.many else [text]
        if known.kind is Kind.REFERENCE:
            targets = {TERMS: ("glossaryTerm",), TIER: ("tag",)}.get(key, known.targets)
            values = [*dict.fromkeys(i for e in items for i in self._iris(e, known, targets))]
        else:
            values = [_field_value(row, cell._replace(text=each), known) for each in items]
        if not values:
            raise ValueError(f"it lists nothing. To remove all, write {CLEAR}.")
        if key == "expiresAt" and (expiry_of({key: values[0]}) or 0) <= times.now():
            raise ValueError("this time has passed, and a sheet deletes nothing. Give a later one.")
        return values if known.many else values[0]

    def _iris(self, name: str, known: Field, targets: tuple[str, ...]) -> list[str]:
        """A comma or a bar separates names too, unless it is part of one."""
        if (name, targets) not in self._found:
            try:
                types = self._draft.model.expand_targets(targets)
                user = curation.newcomer(self._draft, name, types, self._author)
                self.has_made_users |= user is not None
                self._found[name, targets] = (user or find_entity(self._draft, name, types)).iri
            except UsageError as error:
                self._found[name, targets] = error
        if isinstance(found := self._found[name, targets], str):
            return [found]
        if known.many and len(parts := re.split("[,|]", name)) > 1:
            listed = filter(None, map(str.strip, parts))
            return [iri for each in listed for iri in self._iris(each, known, targets)]
        is_class = known.label and class_terms.class_named(self._draft, name)
        if isinstance(found, NotFoundError) and (known.creates or is_class):
            return [name]  # Linking makes it.
        raise ValueError(str(found))


def _key_in(place: Place, cell: SheetCell) -> str:
    """The cell's key, with a property's name as the entity or its model spells it."""
    if not cell.key.startswith(PROPERTY):
        return cell.key
    is_of_owners = cell.meant in sheets.OF_OWNERS
    if is_of_owners and cell.meant in place.structure.fields:
        return cell.meant
    own = sheets.properties_of(place)
    alike = [each for each in own if sheets.loose(each) == sheets.loose(cell.key)]
    if cell.meant and not (alike or is_of_owners):
        raise ValueError(
            f'unknown heading. Did you mean "{cell.meant}"? For a new property, write "{cell.key}".'
        )
    return cell.key if cell.key in own or not alike else alike[0]


def _require_settable(place: Place, cell: SheetCell, known: Field | None) -> None:
    if sheets.ERRORS.fullmatch(cell.text):
        raise ValueError(
            f"{cell.text} is a spreadsheet's error. Write the value, or leave it empty."
        )
    if cell.key == "extension":
        raise ValueError("write properties as name:value;name:value, or give each its own column.")
    if known and known.secret:
        raise ValueError("this is a secret, which a sheet does not set. Empty the cell.")
    if not (known or (cell.key.startswith(PROPERTY) and "extension" in place.structure.fields)):
        what = "a column" if place.pointer else "this type"
        name = names.words(cell.key.removeprefix(PROPERTY))
        raise ValueError(f"{what} has no {name}. Empty the cell.")


def _field_value(row: SheetRow, cell: SheetCell, known: Field) -> Any:
    if known.is_time:
        spelt = times.as_iso(cell.text, is_day_first=cell.is_day_first)
        return times.as_written_in_records(spelt, known.form["format"], is_utc=True)
    kind = known.form.get("type")
    return _plain_value(row, cell.text, kind if isinstance(kind, str) else "string")


def _plain_value(row: SheetRow, text: str, kind: str) -> Any:
    """`kind` is a type of JSON Schema."""
    if kind == "boolean":
        if text.lower() not in _TRUTH:
            raise ValueError(f'"{text}" is neither true nor false. Write one of those.')
        return _TRUTH[text.lower()]
    if kind in ("integer", "number"):
        return _number(row, text, is_whole=kind == "integer")
    if kind in ("array", "object"):
        with suppress(orjson.JSONDecodeError):
            if _KINDS.get(type(value := orjson.loads(text))) == kind:
                return value
        raise ValueError(f"this is not a JSON {kind}. Write it as an export does.")
    return text


def _number(row: SheetRow, text: str, *, is_whole: bool) -> int | float:
    digits = _GROUPING.sub("", text).replace("\u2212", "-")
    either = _EITHER_WAY.fullmatch(digits)
    if either and not is_whole and (either[1] == "," or row.has_decimal_commas):
        raise ValueError(
            f'"{text}" is ambiguous: the mark may separate thousands or decimals. Write '
            f"{digits.replace(either[1], '')} or {digits.replace(',', '.')}0."
        )
    is_fraction = either and either[1] == "." and not row.has_decimal_commas
    if (grouped := _GROUPED.fullmatch(digits)) and not is_fraction:
        digits = digits.replace(grouped[1], "")
    with suppress(ValueError):
        if math.isfinite(number := float(digits.replace(",", "."))):
            is_exact = digits.lstrip("+-").isdigit()
            return int(digits) if is_exact else int(number) if number.is_integer() else number
    raise ValueError(f'"{text}" is not a number. Write only its digits.')


def _links(text: str) -> list[Document]:
    """A term's references, as OpenMetadata writes them."""
    items = [each.strip() for each in text.strip(";").split(";")]
    if len(items) % 2:
        raise ValueError("write a name and an address for each, as in wiki;https://wiki.example/a.")
    return [{"name": n, "endpoint": url} for n, url in zip(items[::2], items[1::2], strict=True)]
