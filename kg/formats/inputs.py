"""Tells the inputs' formats apart, and hands each to its reader."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pyoxigraph import Quad

from kg.errors import UsageError
from kg.findings import NOWHERE, Finding, Origin
from kg.formats import json_text, messages, odcs, rdf, rdf_text
from kg.formats.dbt import manifest
from kg.formats.dbt.artifacts import Artifact, Projects
from kg.formats.dbt.stored import Stored
from kg.formats.file_system import Located
from kg.formats.folders import JSON_LINES, YAML, known_suffix, spread
from kg.formats.json_text import Value
from kg.formats.messages import Message, MessageReader
from kg.formats.odcs.assets import PendingAssets
from kg.formats.source_state import SourceStates
from kg.formats.text import Text, unreadable
from kg.model.foreign.resolver import Resolver
from kg.model.limits import MEBIBYTE
from kg.model.records import (
    DEFAULT_SOURCE,
    Inputs,
    RawGraph,
    Reading,
    Record,
    Rejection,
    Snapshot,
)
from kg.model.statements import check_source
from kg.model.vocabulary import PREFIXES

_JSON_LD_KEYS = {"@context", "@graph", "@id", "@type"}
_CRAWL = "catagraphCrawl"
_STREAMS = "catagraphStreams"
_MARKS = {_CRAWL, _STREAMS, *_JSON_LD_KEYS, *messages.MARKS, *odcs.MARKS}
"""The keys that tell another format from a record."""
_OPENINGS = (
    (r"[{\[]", ".json"),
    (r"<\?xml|<rdf:RDF", ".rdf"),
    (r"(?i:@?prefix\s+\S*:|@?base\s+<)|<|_:", ".ttl"),
)

_NO_PROJECT = "--service has no effect here: it names the service of another tool's tables."

Given = Inputs | Iterable[Located | Message]


@dataclass(frozen=True, slots=True)
class _File:
    text: Text
    place: Located | None


@dataclass
class Reader:
    source: str | None = None
    """Overrides the source that a format would give its records."""
    service: str | None = None
    """The service of another tool's tables."""
    sync: bool = False
    """Whether the inputs are all that the source has."""
    directory: Stored | None = None
    """The catalog that is written to, whose model and names some formats are read by."""
    fallback: str = DEFAULT_SOURCE
    """The source of records whose format gives them none."""
    take_write_lock: Callable[[], object] = lambda: None
    """Keeps others from writing, for a format that builds on what the catalog holds."""
    topic: str | None = None
    """Makes the input a message schema, and names whose it is."""
    reads_dbt: bool = True
    """Otherwise a manifest is handed on as it is."""
    moved: bool = False
    """Whether a dbt project that builds its tables elsewhere has really moved."""
    _tools: dict[str, MessageReader] = field(default_factory=dict, init=False)
    _contracts: list[Value] = field(default_factory=list, init=False)
    """They are read last, because they may be about what the other inputs bring."""
    looked_beside: bool = field(default=False, init=False)
    """Whether what it has read can depend on more than the files that it was given."""

    def __post_init__(self) -> None:
        if self.sync and not self.source:
            raise UsageError(
                "--sync retires what its source no longer lists, so it needs --source."
            )
        if self.source is not None:
            check_source(self.source)
        if self.service is not None and not (self.service and self.service.isprintable()):
            raise UsageError("The service needs a name of printable characters.")

    @cached_property
    def _resolver(self) -> Resolver:
        if self.directory is None:
            raise UsageError("Another tool's files are read into a catalog, and are not shapes.")
        self.looked_beside = True
        return Resolver(self.directory, self.service)

    def _resolved(self, readings: Iterable[Reading]) -> Iterator[Reading]:
        """A reader's snapshot comes last, when every name has been resolved."""
        for reading in readings:
            if isinstance(reading, Snapshot):
                yield from self._resolver.readings(reading.source)
            yield reading

    def read(self, given: Given) -> Iterator[Reading]:
        companions = PendingAssets()
        own = self._readings(given) if self.topic is None else self._schema(given, self.topic)
        yield from map(companions.note, map(_as_own, own) if self.sync else own)
        for reader in self._tools.values():
            yield from map(companions.note, self._resolved(reader.readings()))
        for contract in self._contracts:
            yield from self._contract(contract, companions)
        if self.service and not (self.directory and self._resolver.has_used_service):
            yield Finding(_NO_PROJECT)
        if self.sync and self.source:
            yield Snapshot(self.source)

    def _readings(self, given: Given) -> Iterator[Reading]:
        inputs = list(spread(given))
        named = {each.key for each in inputs if isinstance(each, Located)}
        for each in inputs:
            if isinstance(each, Finding):
                yield each
            elif isinstance(each, Located):
                with each.file_system.text(each.path) as text:
                    yield from self._file(_File(text, each), named)
            elif hasattr(each, "read"):
                yield from self._file(_File(Text(each, "<stdin>"), None), named)
            elif isinstance(each, Message):
                yield from self._message(each.tool, each.data, NOWHERE)
            else:
                yield from self._object(each, NOWHERE)

    def _object(self, data: Any, origin: Origin) -> Iterator[Reading]:
        if odcs.is_contract(data):
            self._contracts.append(Value(data, origin))
        elif tool := messages.tool_of(data):
            yield from self._message(tool, data, origin)
        else:
            yield Record(data, origin, self.source or self.fallback)

    def _schema(self, given: Given, topic: str) -> Iterator[Reading]:
        from kg.formats import topics

        file, whole = one_text(given, "--topic")
        source = self.source or self.fallback
        return topics.read_schema(file, whole, topic, source, self._resolver.directory)

    def _message(self, tool: str, data: object, origin: Origin) -> Iterator[Reading]:
        if tool not in self._tools:
            self.take_write_lock()
            source = self.source or (tool if self.fallback == DEFAULT_SOURCE else self.fallback)
            states = SourceStates(self._resolver.directory.identities, source, afresh=self.sync)
            self._tools[tool] = messages.reader_for(tool, states, self._resolver)
        return self._tools[tool].take(data, origin)

    def _file(self, file: _File, named: set[Path]) -> Iterator[Reading]:
        text, source = file.text, self.source or self.fallback
        suffix = _suffix(file)
        if syntax := rdf_text.SYNTAXES.get(suffix):
            yield from rdf.read(
                rdf_text.from_text(text, syntax, file.place), text.name, source, self.directory
            )
            return
        linked: list[Any] = []
        is_empty = True
        for value in _values(text, suffix):
            is_empty = False
            if (kind := manifest.artifact_kind(value.data)) and value.is_python_json:
                yield from self._dbt(Artifact(kind, value.data, text.name, file.place), named)
            elif value.fault:
                yield Rejection(Finding(value.fault).at(value.origin), source)
            elif not isinstance(value.data, dict) or _MARKS.isdisjoint(value.data):
                yield Record(value.data, value.origin, source)
            elif _CRAWL in value.data or _STREAMS in value.data:
                yield from self._crawl(value)
            elif _JSON_LD_KEYS.isdisjoint(value.data) or messages.tool_of(value.data):
                yield from self._object(value.data, value.origin)
            else:
                linked.append(value.data)
        if linked:
            self.looked_beside = True
            yield from rdf.read(
                rdf_text.from_json_ld(linked, text.name, file.place),
                text.name,
                source,
                self.directory,
            )
        if is_empty and self.sync and not text.buffer.strip():
            raise unreadable(
                text.origin, "the file is empty. To retire everything, write [] in it."
            )
        if is_empty:
            yield Finding("the file holds no records.", file=text.name)

    def _crawl(self, value: Value) -> Iterator[Reading]:
        if _STREAMS in value.data:
            from kg.formats.streams import read
        else:
            from kg.formats.crawl import read

        given = (value.origin, self.source, self.service, self._resolver)
        return self._resolved(read(value.data, *given))

    def _contract(self, value: Value, companions: PendingAssets) -> Iterator[Reading]:
        from kg.formats.odcs.assets import Assets
        from kg.formats.odcs.reader import read

        assets = Assets(self._resolver, companions, self.service)
        return self._resolved(read(value.data, value.origin, self.source or self.fallback, assets))

    def _dbt(self, artifact: Artifact, named: set[Path]) -> Iterator[Reading]:
        self.looked_beside = True
        return self._resolved(artifact.readings(named, self._projects))

    @cached_property
    def _projects(self) -> Projects | None:
        if not self.reads_dbt:
            return None
        self.take_write_lock()
        resolver = self._resolver
        assert self.directory is not None
        return Projects(self.directory, resolver, self.source, self.service, has_moved=self.moved)


def one_text(given: Given, option: str) -> tuple[str, str]:
    """The name and the text of a schema file."""
    match [*spread(given)]:
        case [Located() as place]:
            with place.file_system.text(place.path) as text:
                return text.name, text.whole()
        case [stream] if hasattr(stream, "read"):
            return "<stdin>", Text(stream, "<stdin>").whole()
    raise UsageError(f"{option} takes one schema file. Give each by itself.")


def shapes(given: Given) -> list[Quad]:
    """The triples of the user's own SHACL files."""
    found: list[Quad] = []
    for each in spread(given):
        if isinstance(each, Finding):
            continue
        graphs = (r for r in Reader().read([each]) if isinstance(r, RawGraph))
        triples = [quad for graph in graphs for quad in graph.triples]
        if not any(quad.predicate.value.startswith(PREFIXES["sh"]) for quad in triples):
            raise unreadable(
                Origin(str(getattr(each, "path", each))),
                "no SHACL shape is here. Write them in Turtle.",
            )
        found += triples
    return found


def _suffix(file: _File) -> str:
    """The file's own suffix, or the one that its first line calls for."""
    if file.place and (suffix := known_suffix(file.place.path)):
        return suffix
    if file.text.name.lower().removesuffix(".gz").endswith((".avsc", ".proto")):
        raise unreadable(
            Origin(file.text.name),
            "this is a message schema. Add --topic REF, or to check it, --subject NAME.",
        )
    file.text.fill(MEBIBYTE)
    lines = (line.strip() for line in file.text.buffer[:MEBIBYTE].splitlines())
    first = next((line for line in lines if line and not line.startswith("#")), "")
    return next((suffix for opening, suffix in _OPENINGS if re.match(opening, first)), ".yaml")


def _values(text: Text, suffix: str) -> Iterator[Value]:
    if suffix not in YAML:
        return json_text.values(text, by_line=suffix in JSON_LINES)
    from kg.formats import yaml_text  # PyYAML is slow to import.

    return yaml_text.values(text)


def _as_own(reading: Reading) -> Reading:
    """What a synced file lists is its own. Another tool's reader says so for itself."""
    if isinstance(reading, Record) and not (reading.names or reading.partial):
        return replace(reading, defines=True)
    return reading
