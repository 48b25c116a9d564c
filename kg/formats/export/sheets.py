"""A data dictionary or a glossary as a spreadsheet, which can be edited and ingested again."""

import csv
import io
import shutil
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain
from tempfile import TemporaryDirectory

from kg.errors import UsageError
from kg.formats.export.options import Job
from kg.formats.queries import fields_of
from kg.formats.sheets import headings
from kg.model import identity, sheets
from kg.model.documents import Place
from kg.model.entities import Entity, inherited
from kg.model.finder import Subject
from kg.model.sheets import COLUMN, EXPORTED, GLOSSARY_TYPES, OF_ALL, OF_TERMS, PROPERTY

_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 1_048_576, 16_384, 32_767
"""What a worksheet and one of its cells can hold."""
_SHOWN = ("data type", "derived tags", "inherited owners")
_HEADINGS = {"displayName": "display name", "domains": "domain", "relatedTerms": "related terms"}
_CREATED = datetime(2000, 1, 1, tzinfo=UTC)
"""A fixed time, so that two exports of the same content are the same file."""
_WIDTHS = {"name": 50, "description": 60}


class _Table:
    """The rows of the sheet. The entities are read twice, because all their keys come first."""

    def __init__(self, job: Job) -> None:
        self._job, self._values = job, sheets.CellValues(job.ledger)
        types = job.types or job.ledger.model.expand_targets(("asset",))
        self.is_glossary = set(types) <= set(GLOSSARY_TYPES)
        self._ids: list[str] = []
        properties: set[str] = set()
        for entity in job.entities:
            if entity.type.name in (GLOSSARY_TYPES if self.is_glossary else types):
                self._ids.append(entity.id)
                properties.update(*map(sheets.properties_of, _places(entity)))
            else:
                job.skip(entity.type.name)
        of_terms = () if set(types).isdisjoint(GLOSSARY_TYPES) else OF_TERMS
        self._keys = [*OF_ALL, *of_terms, *sorted(properties)]
        self._shown = () if self.is_glossary else _SHOWN
        self.headings = ["name", "type", *map(_heading, self._keys), *self._shown, EXPORTED]

    def rows(self) -> Iterator[list[str]]:
        # The job's own entities are cut to the filters, which makes some derived tags their own.
        for entity in filter(None, map(self._job.ledger.entity, self._ids)):
            for place in _places(entity):
                path = tuple(identity.path_of(place.node))
                name = Subject(entity, path).full_name
                cells = {key: self._text(place, key) for key in self._keys}
                shown = self._only_shown(entity, place) if self._shown else ()
                kind = COLUMN if path else entity.type.name
                others = {key: self._text(place, key) for key in sheets.UNEXPORTED}
                exported = sheets.fingerprints(name, cells | others)
                yield [name, kind, *cells.values(), *shown, exported]

    def _text(self, place: Place, key: str) -> str:
        held = self._values.held(place, key)
        if held is None:
            return ""
        field = sheets.field_of(place.structure, key)
        return "" if field and field.secret else self._values.text(field, held)

    def _only_shown(self, entity: Entity, place: Place) -> tuple[str, str, str]:
        own, tags = place.value, place.structure.fields.get(sheets.TAGS)
        inherits = not place.pointer and "owners" not in own
        owners = inherited(entity, "owners", self._job.lookup) if inherits else ()
        return (
            own.get("dataTypeDisplay") or own.get("dataType", ""),
            self._values.text(tags, self._values.labels(place, derived=True) or None),
            sheets.joined(sorted(owner.full_name for owner, _ in owners)),
        )


def _places(entity: Entity) -> list[Place]:
    return [Place(entity.type.structure, entity.document, entity.iri, ""), *entity.parts.values()]


def _heading(key: str) -> str:
    """A property keeps its prefix if its name alone would be read as something else."""
    name = key.removeprefix(PROPERTY)
    is_clear = headings.key_of(name) == key and not fields_of((name,))[0]
    return _HEADINGS.get(key) or (name if is_clear and not headings.field_meant(name) else key)


def write_csv(job: Job) -> None:
    """Excel takes CSV for UTF-8 only if it starts with a byte-order mark."""
    table = _Table(job)
    job.output.write("\ufeff".encode())
    for row in chain([table.headings], table.rows()):
        csv.writer(line := io.StringIO()).writerow(cell and sheets.escaped(cell) for cell in row)
        job.output.write(line.getvalue().encode())


def write_xlsx(job: Job) -> None:
    from xlsxwriter import Workbook

    table, content = _Table(job), io.BytesIO()
    with (
        TemporaryDirectory() as folder,
        Workbook(content, {"constant_memory": True, "tmpdir": folder}) as workbook,
    ):
        sheet = workbook.add_worksheet("Glossary" if table.is_glossary else "Dictionary")
        workbook.set_properties({"created": _CREATED})
        # In a column of text, what is typed later stays text too.
        text, bold = workbook.add_format({"num_format": "@"}), workbook.add_format({"bold": True})
        grey = workbook.add_format({"num_format": "@", "font_color": "#6b7280"})
        for column, heading in enumerate(table.headings):
            style = grey if heading in (*_SHOWN, EXPORTED) else text
            sheet.set_column(column, column, _WIDTHS.get(heading, 18), style)
        for number, row in enumerate(chain([table.headings], table.rows())):
            if number >= _MOST_ROWS or len(row) > _MOST_COLUMNS:
                raise UsageError("This is more than a worksheet holds. Export a part, or use CSV.")
            # A workbook holds control characters as escapes, which not every program undoes.
            for column, cell in enumerate(map(sheets.plain, row)):
                if len(cell) > _MOST_CHARACTERS:
                    job.left_out["texts too long for a cell"] += 1
                elif cell.startswith("<r>") and cell.endswith("</r>"):
                    # XlsxWriter would put such a string into the file as markup.
                    sheet.write_rich_string(number, column, cell[0], cell[1], cell[2:])
                elif cell:
                    sheet.write_string(number, column, cell, None if number else bold)
        sheet.freeze_panes(1, 1)
        sheet.autofilter(0, 0, number, len(table.headings) - 1)
    content.seek(0)
    shutil.copyfileobj(content, job.output, 1024)
