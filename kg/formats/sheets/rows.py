"""Finds what each row of a sheet is about, and which field each of its cells sets."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePath

from kg.findings import Finding, Origin
from kg.formats.sheets import headings
from kg.formats.sheets.grids import SheetGrid
from kg.formats.sheets.headings import NAMING, OF_COLUMN, PLACING, SHOWN, UNKEPT
from kg.formats.text import unreadable
from kg.model import names, sheets, times
from kg.model.records import Reading, SheetCell, SheetRow
from kg.model.sheets import COLUMN, EXPORTED, OTHER_TAGS, PROPERTY, TAGS, TIER

_LABELS = (TAGS, OTHER_TAGS, sheets.TERMS)
_NO_HEADINGS = (
    f'none of the first {headings.MOST_ABOVE} rows has headings. A spreadsheet needs "name", or '
    '"table" and "column", beside others such as "description". A query log needs "sql" and "time".'
)
_OF_GLOSSARIES = {"term", "glossary", "parent", "synonyms", "relatedTerms"}
_OPENMETADATA_ONLY = {
    *("certification", "status", "color", "iconurl"),
    *("isjoinable", "defaultroles", "policies", "isadmin", "roles"),
}
_OF_OTHER_ENTITIES = {"testdefinition", "fromfullyqualifiedname"}
"""Required headings of OpenMetadata's files of test cases and lineage."""
_ROOT_TEAM = "Organization"
"""OpenMetadata's files refer to this team, and have no row for it."""
_OWNER_PAIRS = re.compile(r"((user|team);[^;]+(;|$))+")
_FILE_ENDING = re.compile(r"([_ ]\d{4}-\d\d-\d\d[^.]*)?( ?\(\d+\))?\.\w+(\.gz)?$", re.I)


def read(grids: list[SheetGrid], file: str) -> Iterator[Reading]:
    """A workbook may have other worksheets too, such as notes."""
    found = [(grid, headings.find(grid.rows)) for grid in grids]
    if not any(place for _, place in found):
        raise unreadable(Origin(file), _NO_HEADINGS)
    for grid, place in found:
        if place:
            yield from _Sheet(grid, place[1], file).readings()
        elif any(map(any, grid.rows)):
            yield Finding(f"not read, because {_NO_HEADINGS}", file=grid.name)


def _letter(position: int) -> str:
    """A column's letter, as a spreadsheet shows it."""
    before, last = divmod(position, 26)
    return (_letter(before - 1) if before else "") + chr(ord("A") + last)


class _Sheet:
    def __init__(self, grid: SheetGrid, top: int, file: str) -> None:
        self._grid, self._origin = grid, Origin(grid.name, top + 1)
        self._headings = [each.strip() for each in grid.rows[top]]
        self._labels = [f'column {_letter(n)} "{each}"' for n, each in enumerate(self._headings)]
        self._required = {sheets.loose(each) for each in self._headings if each.endswith("*")}
        """OpenMetadata marks these headings with a star."""
        self._keys = self._keys_of_headings()
        naming = (n for n, key in enumerate(self._keys) if key in NAMING)
        self._naming_labels = ", ".join(self._labels[n] for n in naming)
        self._rows = [
            (number, cells)
            for number, row in enumerate(grid.rows[top + 1 :], top + 2)
            if any(cells := [each.strip() for each in row]) and cells != self._headings
        ]
        self._is_day_first = {
            label: times.is_day_first(self._filled(n)) for n, label in enumerate(self._labels)
        }
        self._is_glossary = not _OF_GLOSSARIES.isdisjoint(self._keys) and not (
            {"table", COLUMN} & {*self._keys}
        )
        self._type = self._type_of_rows()
        self._has_both = {"description", OF_COLUMN + "description"} <= {*self._keys} or (
            COLUMN in self._keys
            and sheets.loose("table description") in map(sheets.loose, self._headings)
        )
        """Whether a row describes both a table and one of its columns."""
        self._table = ""
        # OpenMetadata's files leave out the table or the glossary that they were exported from.
        is_theirs = bool(self._required)
        is_named = is_theirs and _FILE_ENDING.search(file) and not file.startswith("body.")
        self._file_subject = _FILE_ENDING.sub("", PurePath(file).name) if is_named else ""
        lists_children = {*self._keys} & (NAMING.keys() | {"schema", "database"}) == {"name"}
        self._within = self._file_subject if lists_children and "." in self._file_subject else ""
        glossaries = {parts[0] for parts in map(names.split, self._all("parent")) if parts[1:]}
        self._glossary = glossaries.pop() if len(glossaries) == 1 and is_theirs else ""
        self._terms = {*self._all("name"), *self._all("term")} if "type" not in self._keys else ()
        # Fingerprints go by the row's name, in case the rows were sorted without them.
        exported = filter(sheets.are_fingerprints, self._all(EXPORTED))
        self._exported: dict[str, str] = {}
        for each in exported:
            self._exported.setdefault(each.partition("-")[0], each)

    def _keys_of_headings(self) -> list[str]:
        keys = [*map(headings.key_of, self._headings)]
        spelt = [*map(sheets.loose, self._headings)]
        if self._required:
            if self._required & _OF_OTHER_ENTITIES:
                message = "OpenMetadata's CSV files of test cases and of lineage are not read."
                raise unreadable(self._origin, message)
            keys = [
                UNKEPT if s in _OPENMETADATA_ONLY else k for k, s in zip(keys, spelt, strict=True)
            ]
        if "term" in keys and not {"name", "table", COLUMN}.isdisjoint(keys):
            keys[keys.index("term")] = sheets.TERMS
        if TIER in keys and TAGS in keys and EXPORTED not in keys:
            keys[keys.index(TAGS)] = OTHER_TAGS
        for key, count in Counter(keys).items():
            if count > 1 and key not in ("", SHOWN, UNKEPT):
                both = " and ".join(self._labels[n] for n, k in enumerate(keys) if k == key)
                raise unreadable(self._origin, f"{both} mean the same. Remove or rename one.")
        return keys

    def _type_of_rows(self) -> str:
        """The type of the rows that give none, if the headings tell it."""
        if "teamtype" in self._required:
            return "team"
        if {"email", "teams"} <= self._required:
            return "user"
        return "glossaryTerm" if self._is_glossary else ""

    def _all(self, key: str) -> list[str]:
        position = self._keys.index(key) if key in self._keys else None
        return [] if position is None else self._filled(position)

    def _filled(self, position: int) -> list[str]:
        return [row[position] for _, row in self._rows if any(row[position : position + 1])]

    def readings(self) -> Iterator[Reading]:
        last = max(n for n, key in enumerate(self._keys) if key)
        for position, key in enumerate(self._keys[: last + 1]):
            if key in ("", UNKEPT) and self._filled(position):
                cause = "the catalog has no such field" if key else "it has no heading"
                yield Finding(f"{self._labels[position]} is not read: {cause}.").at(self._origin)
        if not self._rows:
            yield Finding("there is no row below the headings.").at(self._origin)
        if self._type in sheets.OWNER_TYPES:
            listed = (e for _, row in self._rows for cell in row for e in sheets.items_in(cell))
            if _ROOT_TEAM in listed and _ROOT_TEAM not in self._all("name"):
                yield SheetRow(self._origin, _ROOT_TEAM, type="team", label=self._naming_labels)
        for number, row in self._rows:
            origin = Origin(self._grid.name, number)
            if any(row[last + 1 :]):
                extra = _letter(next(n for n in range(last + 1, len(row)) if row[n]))
                cure = " Or put text that holds the delimiter in quotation marks."
                fault = f"column {extra} has no heading. Give it one, or empty the cell."
                yield SheetRow(origin, fault=fault + cure * bool(self._grid.delimiter))
            else:
                yield from self._of_row(origin, row)

    def _of_row(self, origin: Origin, row: list[str]) -> Iterator[SheetRow]:
        said: dict[str, str] = {}
        cells: list[SheetCell] = []
        of_column: list[SheetCell] = []
        for key, label, text in zip(self._keys, self._labels, row, strict=False):
            if not text or key in ("", SHOWN, UNKEPT):
                continue
            if key in NAMING or key in PLACING:
                said[key] = sheets.unescaped(text)
            elif key.startswith(OF_COLUMN):
                of_column.append(self._cell(key.removeprefix(OF_COLUMN), label, text))
            elif key == "extension":
                cells += self._properties(label, text)
            else:
                cells.append(self._cell(key, label, text))
        if self._has_both and "name" in self._keys:  # Only its first row may name the table.
            self._table = said.setdefault("name", self._table)
        about = self._about(origin, said)
        if not (about.column and self._has_both):
            yield about._replace(cells=[*cells, *of_column])
            return
        # Beside a column's name, tags and terms are its own, unless it has headings for those.
        if {OF_COLUMN + TAGS, OF_COLUMN + sheets.TERMS}.isdisjoint(self._keys):
            of_column += (each for each in cells if each.key in _LABELS)
            cells = [each for each in cells if each.key not in _LABELS]
        if cells:
            yield about._replace(column="", cells=cells)
        yield about._replace(cells=of_column)

    def _cell(self, key: str, label: str, text: str) -> SheetCell:
        if key in ("owners", "reviewers") and _OWNER_PAIRS.fullmatch(text):
            text = re.sub(r"(user|team);([^;]+)", r"\1:\2", text)
        is_guess = key.startswith(PROPERTY) and f'"{PROPERTY}' not in label.lower()
        meant = headings.field_meant(key.removeprefix(PROPERTY)) if is_guess else None
        return SheetCell(key, label, text, meant, self._is_day_first[label])

    def _properties(self, label: str, text: str) -> Iterator[SheetCell]:
        """OpenMetadata has all properties in one cell, as `name:value;name:value`."""
        for pair in next(csv.reader([text.replace("\n", "\0")], delimiter=";")):
            name, colon, value = pair.replace("\0", "\n").partition(":")
            if pair.strip() and not (colon and name.strip()):
                yield SheetCell("extension", label, text)
            elif value.strip():
                yield SheetCell(PROPERTY + name.strip(), label, value.strip())

    def _about(self, origin: Origin, said: dict[str, str]) -> SheetRow:
        kind, column = said.get("type", ""), said.get(COLUMN, "")
        name = said.get("name") or said.get("term", "")
        if "fullyQualifiedName" in said:
            name = said["fullyQualifiedName"]
        elif self._is_glossary and name:
            name = self._term(name, said)
        elif "table" in self._keys and (said.get("table") or not name):
            name, column = said.get("table", ""), column or ("" if COLUMN in self._keys else name)
        elif NAMING.keys() & {*self._keys} == {COLUMN}:
            name = self._file_subject
        if name and "fullyQualifiedName" not in said:
            for key in ("schema", "database", "service"):
                if key in said and f"{said[key]}." not in name:
                    name = f"{said[key]}.{name}"
        exported = said.get(EXPORTED, "")
        own = sheets.row_fingerprint(name)
        row = SheetRow(
            origin,
            name,
            column,
            kind or self._type,
            self._naming_labels,
            exported=exported if exported.startswith(own) else self._exported.get(own, ""),
            within=self._within,
            is_csv=bool(self._grid.delimiter),
            has_decimal_commas=self._grid.delimiter == ";",
        )
        if not name:
            position = next(
                (n for n, k in enumerate(self._keys) if k in NAMING and k != COLUMN), -1
            )
            where = self._labels[position] if position >= 0 else 'a column "table"'
            return row._replace(fault=f"the row does not say what it is about. Fill in {where}.")
        if exported and not sheets.are_fingerprints(exported):
            label = self._labels[self._keys.index(EXPORTED)]
            return row._replace(fault=f"{label} is damaged. Export again, or empty the cell.")
        return row

    def _term(self, name: str, said: dict[str, str]) -> str:
        """A term's full name. Beside a glossary or a parent, `name` is only its last part."""
        glossary, parent = names.quote(said.get("glossary", "")), said.get("parent", "")
        if parent and glossary and names.split(parent)[0] != said["glossary"]:
            parent = f"{glossary}.{parent}"
        if parent in self._terms and "." not in parent:
            return name  # Neither of the two names its glossary.
        above = parent or glossary
        if not above and "parent" in self._keys:
            above = names.quote(self._glossary or self._file_subject)
        return (
            f"{above}.{names.quote(name)}" if above and not name.startswith(f"{above}.") else name
        )
