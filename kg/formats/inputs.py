"""Finds the files that the inputs stand for, and hands each file or object to its format."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

from pyoxigraph import Quad

from kg import entry_points
from kg.entry_points import Plugin, PluginError
from kg.errors import UsageError
from kg.findings import NOWHERE, Finding, Origin
from kg.formats import json_text
from kg.formats.base import Format, InputFile, OriginalInput, ReadContext, StatementDirectory
from kg.formats.file_system import DISK, FileLocation, ScriptLocation, printable
from kg.formats.json_text import Value
from kg.formats.messages import Message
from kg.formats.rdf.parsing import base_iri
from kg.formats.sheets import CSV_SUFFIXES, SHEET, WORKBOOK_STARTS, WORKBOOK_SUFFIXES
from kg.formats.sql import NEEDS_DIALECT, SqlFormat
from kg.formats.text import Text, unreadable
from kg.model import imports, names
from kg.model.limits import MEBIBYTE
from kg.model.records import Inputs, Reading, Record, Rejection, Snapshot

_YAML = (".yaml", ".yml")
_JSON_AND_YAML = (".json", ".jsonld", *json_text.LINE_SUFFIXES, *_YAML)
"""Files of objects. An object that no format claims is one of the catalog's own records."""
_UNUSED_SERVICE = "--service has no effect here: it names the service of another tool's tables."
_NO_FILE = InputFile(Text(io.BytesIO(), "<records>"), ".json")
"""Stands in for the file of objects that were given in memory."""

Given = Inputs | Iterable[FileLocation | Message]


class InstalledFormats:
    """The formats that can be loaded, and what each claims."""

    def __init__(self, plugins: Iterable[Plugin[Format]]) -> None:
        self.classes: dict[Plugin[Format], type[Format]] = {}
        self.errors: list[str] = []
        """The error of each format that cannot be loaded."""
        for plugin in plugins:
            try:
                self.classes[plugin] = plugin.load()
            except PluginError as error:
                self.errors.append(str(error))
        self._keys = {key for each in self.classes.values() for key in each.keys}

    def of_tool(self, name: str) -> Plugin[Format]:
        return next(each for each in self.classes if each.is_built_in and each.name == name)

    def of_suffix(self, suffix: str) -> Plugin[Format] | None:
        claimants = [plugin for plugin, each in self.classes.items() if suffix in each.suffixes]
        return entry_points.choose(claimants, f"{suffix} files") if claimants else None

    def of_object(self, data: object, origin: Origin) -> Plugin[Format] | None:
        if not isinstance(data, dict) or self._keys.isdisjoint(data):
            return None
        claimants = [
            plugin
            for plugin, each in self.classes.items()
            if not data.keys().isdisjoint(each.keys) and each.claims(data)
        ]
        claimed = f"the object at {origin}" if origin.file else "one of the records"
        return entry_points.choose(claimants, claimed) if claimants else None

    def known_suffix(self, path: Path) -> str | None:
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        if suffix in _JSON_AND_YAML or self.of_suffix(suffix):
            return suffix
        if suffix and self.errors:  # To pass over a broken format's file could retire its records.
            raise PluginError(f"{printable(path)}: no format reads this file. {self.errors[0]}")
        return None

    def implied_suffix(self, text: Text) -> str:
        """The suffix that the first line implies. Blank lines and comments do not count."""
        text.fill(MEBIBYTE)
        lines = (line.strip() for line in text.buffer[:MEBIBYTE].splitlines())
        first = next((line for line in lines if line and not line.startswith("#")), "")
        for each in self._by_precedence():
            for pattern, suffix in each.first_lines.items():
                if re.match(pattern, first):
                    return suffix
        return ".json" if first.startswith(("{", "[")) else ".yaml"

    def files_in(self, folder: Path) -> list[Path]:
        return next(filter(None, (each.files_in(folder) for each in self._by_precedence())), [])

    def files_beside(self, path: Path) -> list[Path]:
        with DISK.text(path) as text:
            text.fill(MEBIBYTE)
        return [p for each in self.classes.values() for p in each.files_beside(path, text.buffer)]

    def _by_precedence(self) -> list[type[Format]]:
        return [self.classes[p] for p in sorted(self.classes, key=lambda p: p.is_built_in)]


@cache
def installed_formats() -> InstalledFormats:
    return InstalledFormats(entry_points.installed("catagraph.formats", Format))


@dataclass
class Reader(ReadContext):
    """Reads the inputs of one ingestion."""

    _formats: dict[Plugin[Format], Format] = field(default_factory=dict, init=False)
    """The formats that have been given something to read."""

    def read(self, given: Given) -> Iterator[Reading]:
        note = self.pending_assets.note
        readings = self._inputs(given) if self.topic is None else self._schema(given, self.topic)
        yield from map(note, map(_as_own, readings) if self.sync else readings)
        for each in sorted(self._formats.values(), key=lambda each: each.finishes_last):
            yield from map(note, self._completed(each.finish()))
        if self.service and not (self._resolver and self._resolver.has_used_service):
            yield Finding(_UNUSED_SERVICE)
        if self.sync and self.source:
            yield Snapshot(self.source)

    def _inputs(self, given: Given) -> Iterator[Reading]:
        inputs = list(each_input(given, reads_sql=bool(self.dialect)))
        self.given_files = {each.key for each in inputs if isinstance(each, FileLocation)}
        if self.given_files:
            yield from map(Finding, installed_formats().errors)
        for each in inputs:
            if isinstance(each, Finding):
                yield each
            elif isinstance(each, FileLocation):
                with each.file_system.text(each.path) as text:
                    yield from self._file(text, each)
            elif hasattr(each, "read"):
                yield from self._file(Text(each, "<stdin>"), None)
            elif isinstance(each, Message):
                of_tool = self._format(installed_formats().of_tool(each.tool))
                yield from self._object(of_tool, Value(each.data, NOWHERE), _NO_FILE)
            else:
                yield from self._objects([Value(each, NOWHERE)], _NO_FILE)

    def _file(self, text: Text, location: FileLocation | None) -> Iterator[Reading]:
        file = InputFile(text, _suffix(text, location, self.dialect), location)
        if plugin := installed_formats().of_suffix(file.suffix):
            own = self._format(plugin)
            read = partial(own.read_file, file)
            original = OriginalInput(Origin(file.name), own.source_of_records())
            yield from self._completed(read() if own.is_rdf else self.checked(original, read))
            return
        values = _values(file)
        if first := next(values, None):
            yield from self._objects(chain([first], values), file)
        elif self.sync and not text.buffer.strip():
            message = "the file is empty. To retire everything, write [] in it."
            raise unreadable(text.origin, message)
        elif self.only_checks:
            yield from self.checked(OriginalInput(Origin(text.name), self.source_name()), tuple)
        else:
            yield Finding("the file holds no records.", file=text.name)

    def _objects(self, values: Iterable[Value], file: InputFile) -> Iterator[Reading]:
        installed, source = installed_formats(), self.source_name()
        used: dict[Plugin[Format], Format] = {}
        log: Format | None = None
        keys: list[str] = []
        faults, has_sql = 0, bool(self.dialect) and file.suffix in json_text.LINE_SUFFIXES
        for value in values:
            if log and not value.fault and type(value.data) is dict and [*value.data] == keys:
                yield from log.read_object(value.data, value.origin, file)
                continue
            plugin = installed.of_object(value.data, value.origin)
            if (log or has_sql) and not (plugin or value.fault or _is_record(value.data)):
                plugin = installed.of_tool("queries")  # Its refusals repeat no value.
            accepts_nan = plugin and installed.classes[plugin].accepts_nan
            if value.fault and not (accepts_nan and value.is_python_json):
                faults += 1
                yield Rejection(Finding(value.fault).at(value.origin), source)
            elif plugin:
                own = used[plugin] = self._format(plugin)
                yield from self._completed(self._object(own, value, file))
                if own.is_log and not self.check:
                    log, keys = own, [*value.data]
            elif self.check:
                record = Record(value.data, value.origin, source)
                yield from self.checked(
                    OriginalInput(value.origin, source, [value]), partial(iter, [record])
                )
            else:
                yield Record(value.data, value.origin, source)
        for own in used.values():
            self.broken_log_lines += faults * own.is_log
            yield from self._completed(own.finish_file(file))

    def _object(self, own: Format, value: Value, file: InputFile) -> Iterator[Reading]:
        original = OriginalInput(value.origin, own.source_of(value.data), [value])
        read = partial(own.read_object, value.data, value.origin, file)
        if self.is_strict:
            lacking = own.lacking(value.data)
            yield from (Rejection(f.at(value.origin), original.rejected_as) for f in lacking)
        yield from read() if own.is_rdf else self.checked(original, read)

    def _format(self, plugin: Plugin[Format]) -> Format:
        if plugin not in self._formats:
            self._formats[plugin] = installed_formats().classes[plugin](self)
            # Another version of the plugin's package may read the same bytes differently.
            self.has_other_inputs |= not plugin.is_built_in
        return self._formats[plugin]

    def _completed(self, readings: Iterable[Reading]) -> Iterator[Reading]:
        """Before each snapshot come the bindings and corrections that resolving its names made.

        Its spared names are compared as text, so they are respelt as the catalog quotes them.
        """
        for reading in readings:
            if isinstance(reading, Snapshot):
                yield from self._resolver.readings(reading.source) if self._resolver else ()
                spared = tuple(names.join(names.split(each)) for each in reading.spared)
                reading = replace(reading, spared=spared)
            yield reading

    def _schema(self, given: Given, topic: str) -> Iterator[Reading]:
        from kg.formats.topics import read_schema

        file, text = schema_file(given, "--topic")
        source, parsed = self.source_name(), json_text.parse(text)
        values = [] if parsed.fault else [Value(parsed.data, Origin(file))]
        read = partial(read_schema, file, text, topic, source, self.resolver.directory)
        return self.checked(OriginalInput(Origin(file), source, values), read)


def _suffix(text: Text, location: FileLocation | None, dialect: str | None) -> str:
    if text.name.lower().removesuffix(".gz").endswith((".avsc", ".proto")):
        message = "this is a message schema. Add --topic REF, or to check it, --subject NAME."
        raise unreadable(Origin(text.name), message)
    installed = installed_formats()
    if known := location and installed.known_suffix(location.path):
        return known
    if text.starts_with(WORKBOOK_STARTS):
        return SHEET
    implied = installed.implied_suffix(text)
    is_log = (plugin := installed.of_suffix(implied)) and installed.classes[plugin].is_log
    if not dialect and implied in (".json", ".yaml") and _is_sheet(text, implied):
        return SHEET
    if not dialect or is_log or implied == ".json":
        return implied
    if text.name.lower().removesuffix(".gz").endswith((".csv", ".tsv", ".log")):
        # As a script, it would have its literals stored.
        message = (
            "this does not start as a query log does. CSV needs a header with the columns sql and "
            "time, and PostgreSQL's log has to start with a whole message."
        )
        raise unreadable(Origin(text.name), message)
    return ".sql"


def _is_sheet(text: Text, implied: str) -> bool:
    """Whether a file that no format has claimed is a spreadsheet, by its suffix or its headings."""
    from kg.formats.sheets.grids import has_headings

    if text.name.lower().removesuffix(".gz").endswith(CSV_SUFFIXES):
        return implied != ".json" or has_headings(text.buffer)
    return implied != ".json" and has_headings(text.buffer)


def _is_record(data: object) -> bool:
    return not isinstance(data, dict) or "entityType" in data or "fullyQualifiedName" in data


def _values(file: InputFile) -> Iterator[Value]:
    if file.suffix not in _YAML:
        return json_text.values(file.text, by_line=file.suffix in json_text.LINE_SUFFIXES)
    from kg.formats import yaml_text  # PyYAML is slow to import.

    return yaml_text.values(file.text)


def _as_own(reading: Reading) -> Reading:
    """A synced file defines the entities that it lists. Other tools' formats decide themselves."""
    if isinstance(reading, Record) and not (reading.names or reading.partial):
        return replace(reading, defines=True)
    return reading


def each_input(given: Any, *, reads_sql: bool = False) -> Iterator[Any]:
    """Yields files as `FileLocation`, streams and records as they are, and warnings about the rest.

    Without `reads_sql`, the SQL files in folders are among the rest.
    """
    if isinstance(given, str | os.PathLike):
        yield from _located(Path(given), reads_sql)
    elif isinstance(given, io.TextIOBase):
        raise UsageError('This file is open as text. Open it with "rb", or give its path.')
    elif (
        isinstance(given, bytes | dict) or hasattr(given, "read") or not isinstance(given, Iterable)
    ):
        yield given
    else:
        for each in given:
            yield from each_input(each, reads_sql=reads_sql)


def _located(path: Path, reads_sql: bool) -> Iterator[FileLocation | Finding]:
    is_folder, skipped = os.path.isdir(path), 0  # noqa: PTH112
    for found in _files_in(path) if is_folder else [path]:
        if isinstance(found, Finding):
            yield found
        elif not _is_script(found):
            yield FileLocation(found)
        elif reads_sql or not is_folder:
            yield FileLocation(
                found, place=ScriptLocation.of(found, len(found.parts) - len(path.parts))
            )
        else:
            skipped += 1
    if skipped:
        message = f"its {names.counted(skipped, 'SQL file')} went unread. {NEEDS_DIALECT}"
        yield Finding(message, file=printable(path))


def _is_script(path: Path) -> bool:
    """Whether it is a file of SQL, and no plugin has taken those over."""
    if not path.name.lower().removesuffix(".gz").endswith(SqlFormat.suffixes):
        return False
    plugin = installed_formats().of_suffix(".sql")
    return bool(plugin and plugin.is_built_in)


def _files_in(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path | Finding]:
    """Skips hidden files. `above` holds the enclosing folders, so that a link cannot loop."""
    if folder.resolve() in above:
        return
    if claimed := installed_formats().files_in(folder):
        yield from claimed
        return
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    except OSError as error:
        raise unreadable(Origin(str(folder)), f"{error.strerror}.") from error
    if not entries and not above:
        yield Finding("the folder holds no files.", file=str(folder))
    for entry in entries:
        if entry.is_dir():
            yield from _files_in(entry, above | {folder.resolve()})
        elif installed_formats().known_suffix(entry):
            yield entry
        elif entry.suffix.lower() in (*CSV_SUFFIXES, *WORKBOOK_SUFFIXES):
            message = "not read. A spreadsheet or a query log is read only if it is given by name."
            yield Finding(message, file=printable(entry))
        else:
            message = "not read, because its suffix names no known format."
            yield Finding(message, file=printable(entry))


def schema_file(given: Given, option: str) -> tuple[str, str]:
    """The name and the text of a schema file."""
    match [*each_input(given)]:
        case [FileLocation() as place]:
            with place.file_system.text(place.path) as text:
                return text.name, text.whole()
        case [stream] if hasattr(stream, "read"):
            return "<stdin>", Text(stream, "<stdin>").whole()
    raise UsageError(f"{option} takes one schema file. Give each by itself.")


def shapes(given: Given, directory: StatementDirectory | None = None) -> list[Quad]:
    """The triples of the user's own SHACL files, which have to hold all that they import."""
    files: dict[str, tuple[str, list[Quad]]] = {}
    for each in each_input(given):
        if isinstance(each, Finding):
            continue
        triples: list[Quad] = []
        reader = Reader(directory=directory, check=partial(_collect, triples), only_checks=True)
        for rejection in (r for r in reader.read([each]) if isinstance(r, Rejection)):
            raise unreadable(rejection.finding.origin, rejection.finding.message)
        name = str(getattr(each, "path", None) or getattr(each, "name", "<shapes>"))
        iri = base_iri(each if isinstance(each, FileLocation) else None)
        files[name] = iri, [*files.get(name, (iri, []))[1], *triples]
    imported = imports.imported(files, "Give that file too, with another --shapes.")
    for name, (_, triples) in files.items():
        if not (name in imported or imports.has_shapes(triples) or imports.has_imports(triples)):
            raise unreadable(Origin(name), "no SHACL shape is here. Write them in Turtle.")
    return [quad for _, triples in files.values() for quad in triples]


def _collect(triples: list[Quad], original: OriginalInput) -> Iterable[Reading]:
    triples += original.triples() if original.triples else ()
    return ()
