"""CSV whose cells stay text when a spreadsheet opens it."""

import csv
import io
from collections.abc import Iterable

MEDIA_TYPE = "text/csv; charset=utf-8"

_STARTS_A_FORMULA = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def line(cells: Iterable[object]) -> str:
    """One row, with its line end. `None` is an empty cell."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerow(map(_inert, cells))
    return text.getvalue()


def _inert(cell: object) -> object:
    is_live = isinstance(cell, str) and cell.lstrip().startswith(_STARTS_A_FORMULA)
    return f"'{cell}" if is_live else cell
