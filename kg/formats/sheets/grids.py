"""A CSV file or an Excel workbook as rows of text."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time
from itertools import islice
from typing import TYPE_CHECKING

from kg.findings import Origin
from kg.formats.sheets import WORKBOOK_STARTS, headings
from kg.formats.text import Text, unreadable
from kg.model.limits import MAX_DOCUMENT_BYTES, MEBIBYTE

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

_MOST_CELLS = 20_000_000
_MOST_UNPACKED = 512 * MEBIBYTE
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c [^>]*?\br=["']([A-Z]+)(\d+)["'][^>]*(?<!/)>""")
_NOT_A_WORKBOOK = "this cannot be read as a workbook. Save it as .xlsx or CSV, with no password."


@dataclass(frozen=True, slots=True)
class SheetGrid:
    name: str
    """The file's name, and then in brackets that of the worksheet."""
    rows: list[list[str]]
    delimiter: str | None = None
    """`None` for a worksheet."""


def read(text: Text) -> list[SheetGrid]:
    return _worksheets(text) if text.starts_with(WORKBOOK_STARTS) else [_of_csv(text)]


def has_headings(start: str) -> bool:
    """Whether text of an unknown kind begins as a sheet. YAML indents any text that it holds."""
    first = start.partition("\n")[0]
    if ":" not in first and _delimiter(first)[0]:  # Its other headings may all be properties.
        return True
    lines = islice(io.StringIO(start), headings.MOST_ABOVE)
    return _delimiter("".join(each for each in lines if not each.startswith(" ")))[0] > 1


def _delimiter(content: str) -> tuple[int, str]:
    """The delimiter that gives the most known headings, after their number."""

    def known(delimiter: str) -> int:
        with suppress(csv.Error):
            return (headings.find(_csv_rows(content, delimiter)) or (0, 0))[0]
        return 0

    return max(((known(each), each) for each in ",;\t|"), key=lambda each: each[0])


def _of_csv(text: Text) -> SheetGrid:
    content = text.whole()
    csv.field_size_limit(max(csv.field_size_limit(), MAX_DOCUMENT_BYTES))
    _, delimiter = _delimiter(content[:MEBIBYTE])
    # Space may follow a closing quote. Any other text there means that a quote was left open.
    unpadded, number = re.sub(rf'" +(?=[{delimiter}\n]|\Z)', '"', content), 1
    try:
        for _ in _csv_rows(unpadded, delimiter, strict=True):
            number += 1
    except csv.Error:
        message = (
            "a quotation mark in this row is not closed, or text follows it. Put the whole cell "
            'in quotation marks, and write "" for each one inside it.'
        )
        raise unreadable(Origin(text.name, number), message) from None
    return SheetGrid(text.name, [*_csv_rows(content, delimiter)], delimiter)


def _csv_rows(content: str, delimiter: str, *, strict: bool = False) -> Iterator[list[str]]:
    stream = io.StringIO(content)
    return csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _worksheets(text: Text) -> list[SheetGrid]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    content, grids = text.content(), []
    try:
        _check_size(content, Origin(text.name))
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for each in workbook.sheets_metadata:
            if each.typ == SheetTypeEnum.WorkSheet:
                sheet = workbook.get_sheet_by_name(each.name, load_merged_cells=True)
                grids.append(SheetGrid(f"{text.name}[{each.name}]", _rows_of(sheet)))
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise unreadable(Origin(text.name), _NOT_A_WORKBOOK) from error
    return grids


def _rows_of(sheet: "CalamineSheet") -> list[list[str]]:
    """A cell that is merged over several rows is repeated in each."""
    rows = [[*map(_text, row)] for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _check_size(content: bytes, origin: Origin) -> None:
    """calamine holds every cell up to the last one, so one stray cell could fill the memory."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise unreadable(origin, _NOT_A_WORKBOOK)
        if sum(each.file_size for each in archive.infolist()) > _MOST_UNPACKED:
            raise unreadable(
                origin, f"it unpacks to over {_MOST_UNPACKED // MEBIBYTE} MiB. Split it."
            )
        for name in archive.namelist():
            letters, last_row = set(), 0
            for cell in _FILLED_CELL.finditer(archive.read(name)):
                letters.add(cell[1])
                last_row = max(last_row, int(cell[2][:9]))
            last = max(letters, key=lambda each: (len(each), each), default=b"A")
            width = sum((code - 64) * 26**power for power, code in enumerate(last[:-5:-1]))
            if width * last_row > _MOST_CELLS:
                message = (
                    f"a worksheet reaches to {last[:4].decode()}{last_row}, which makes over "
                    f"{_MOST_CELLS:,} cells. Delete any stray cells, or split it."
                )
                raise unreadable(origin, message)


def _text(value: object) -> str:
    """A cell as it would be typed. A workbook has only fractions for numbers."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)
