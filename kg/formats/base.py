"""What a format is, and what it is given to read with."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Protocol

from pyoxigraph import Quad

from kg.errors import UsageError
from kg.findings import Finding, Origin
from kg.formats.file_system import FileLocation
from kg.formats.json_text import Value
from kg.formats.text import Text
from kg.model import names
from kg.model.contexts import own_context
from kg.model.foreign.resolver import Resolver
from kg.model.records import DEFAULT_SOURCE, Reading, Record, Rejection
from kg.model.references import Directory
from kg.model.statements import Statement, check_source
from kg.model.structure import Document
from kg.progress import Progress, silent

_HOLDERS = {"table": "databaseSchema", "topic": "service"}


@dataclass(frozen=True, slots=True)
class InputFile:
    text: Text
    suffix: str
    """In lower case and without `.gz`. For a file without one, what its first line implies."""
    location: FileLocation | None = None
    """`None` for standard input."""

    @property
    def name(self) -> str:
        return self.text.name

    def lines(self) -> Iterator[str]:
        """The decoded lines, with their line ends. The file is not held in memory."""
        return self.text.lines()


@dataclass(frozen=True, slots=True)
class OriginalInput:
    """A part of the input as it came, which a standard accepts or refuses as a whole."""

    origin: Origin
    source: str | None
    """`None` if only reading it tells."""
    values: Sequence[Value] = ()
    """Its JSON or YAML, if it has any."""
    triples: Callable[[], list[Quad]] | None = None
    """Parses it, if it is RDF."""

    @property
    def rejected_as(self) -> str:
        return self.source or DEFAULT_SOURCE


class Format:
    """Says which files are its own, and yields their records.

    It claims whole files by their `suffixes`, or objects in JSON and YAML files by their `keys`.
    One instance reads all such inputs of one ingestion.
    """

    suffixes: ClassVar[tuple[str, ...]] = ()
    """The suffixes of the files that `read_file` takes, in lower case and with the dot."""
    first_lines: ClassVar[Mapping[str, str]] = {}
    """For files without a known suffix: a pattern of the first line, and the suffix it implies."""
    keys: ClassVar[tuple[str, ...]] = ()
    """An object that has one of these at its top level is offered to `claims`."""
    accepts_nan: ClassVar[bool] = False
    """Whether its objects may hold `NaN` and `Infinity`, which it then gets as text."""
    finishes_last: ClassVar[bool] = False
    """Whether its `finish` needs the records of all other formats."""

    is_log: ClassVar[bool] = False
    """Whether it reads query logs. Those are no scripts, and their like lines need no claiming."""
    is_rdf: ClassVar[bool] = False
    """Whether it hands its triples to `ReadContext.checked` itself."""

    def __init__(self, context: "ReadContext") -> None:
        self.context = context

    def source_of_records(self) -> str | None:
        """The source of its records, or `None` if that depends on what it reads."""
        return self.context.source_name()

    def source_of(self, data: Document) -> str | None:
        """The source of the records that one object gives."""
        return self.source_of_records()

    @classmethod
    def lacking(cls, data: Document) -> Iterable[Finding]:
        """What its specification requires of an object, and reading can do without."""
        return ()

    @classmethod
    def claims(cls, data: Document) -> bool:
        """Whether an object that has one of its `keys` is its own."""
        return True

    @classmethod
    def files_in(cls, folder: Path) -> list[Path]:
        """If the folder as a whole is its own, the files to read in its place."""
        return []

    @classmethod
    def files_beside(cls, path: Path, start: str) -> Iterable[Path]:
        """The other files that a server needs to read this one, whose text begins with `start`."""
        return ()

    def read_file(self, file: InputFile) -> Iterable[Reading]:
        raise NotImplementedError(f"{type(self).__name__} has suffixes, but no read_file")

    def read_object(self, data: Document, origin: Origin, file: InputFile) -> Iterable[Reading]:
        raise NotImplementedError(f"{type(self).__name__} has keys, but no read_object")

    def finish_file(self, file: InputFile) -> Iterable[Reading]:
        """Called after the last object of a file, if any of them was its own."""
        return ()

    def finish(self) -> Iterable[Reading]:
        """Called after the last input."""
        return ()


class SourceIndex(Protocol):
    """Lists the id and part of each statement of a source."""

    def stated_by(self, source: str) -> Iterator[tuple[str, str]]: ...


class ContextStore(Protocol):
    """Gives the text of the JSON-LD context that is stored for a URL."""

    def context(self, url: str) -> str | None: ...


class StatementDirectory(Directory, Protocol):
    """A directory that also tells which source said what."""

    def statements(self, entity_id: str) -> list[Statement]: ...
    @property
    def sources(self) -> SourceIndex: ...
    @property
    def standards(self) -> ContextStore: ...


@dataclass(frozen=True, slots=True)
class ReaderCache:
    """What formats have worked out in earlier ingestions, by name. Any of it may be missing."""

    get: Callable[[str], bytes | None] = lambda _: None
    changed: dict[str, bytes] = field(default_factory=dict)
    """What to keep for the next ingestion, if this one is stored."""


class PendingAssets:
    """The names of the tables and topics that this write brings, and that are not stored yet.

    Note them all before asking for any.
    """

    def __init__(self) -> None:
        self._written: list[tuple[str, object, object, object]] = []

    def note(self, reading: Reading) -> Reading:
        if isinstance(reading, Record) and isinstance(body := reading.body, dict):
            kind = str(body.get("entityType")).lower()
            if kind in _HOLDERS and not body.get("placeholder"):
                own = (body.get("fullyQualifiedName"), body.get(_HOLDERS[kind]), body.get("name"))
                self._written.append((kind, *own))
        return reading

    def ending_like(self, name: str) -> set[tuple[str, str]]:
        """The type and full name of each pending asset whose name ends in this one's last word."""
        return self._by_last_word.get(names.last_word(name), set())

    def of_type(self, type_name: str) -> set[str]:
        found = (each for alike in self._by_last_word.values() for each in alike)
        return {full_name for kind, full_name in found if kind == type_name}

    @cached_property
    def _by_last_word(self) -> dict[str, set[tuple[str, str]]]:
        found = defaultdict(set)
        for kind, full_name, holder, name in self._written:
            above = holder.get("fullyQualifiedName") if isinstance(holder, dict) else holder
            is_placed = isinstance(above, str) and isinstance(name, str)
            whole = full_name or (is_placed and f"{above}.{names.quote(str(name))}")
            if isinstance(whole, str):
                found[names.last_word(whole)].add((kind, whole))
        return found


@dataclass
class ReadContext:
    """The options of one ingestion, and what its formats share."""

    source: str | None = None
    """Overrides the source that a format would give its records."""
    service: str | None = None
    """The service of another tool's tables."""
    sync: bool = False
    """Whether the inputs are all that the source has."""
    directory: StatementDirectory | None = None
    """The catalog that is written to. Some formats look up its model and its names."""
    fallback: str = DEFAULT_SOURCE
    """The source of records whose format gives them none."""
    topic: str | None = None
    """If it is set, the input is the message schema of this topic."""
    is_for_check: bool = False
    """If true, dbt manifests and SQL files are passed on unread."""
    moved: bool = False
    """Whether a dbt project that builds its tables elsewhere has really moved."""
    dialect: str | None = None
    """The dialect of any SQL among the inputs."""
    database: str | None = None
    schema: str | None = None
    """Where the tables are that SQL names without a database, or without a schema."""
    check: Callable[[OriginalInput], Iterable[Reading]] | None = None
    """Yields the rejections and the warnings of the standards that the input has to meet."""
    only_checks: bool = False
    """Whether to make no records."""
    is_strict: bool = False
    """Whether what a format finds `lacking` is refused."""
    has_other_inputs: bool = field(default=False, init=False)
    """Whether what was read can depend on more than the bytes of the given files."""
    has_literals: bool = field(default=False, init=False)
    """Whether an input holds values of data that are never to be stored, even in a proposal."""
    broken_log_lines: int = field(default=0, init=False)
    """How many lines of query logs are no JSON."""
    progress: Progress = field(default=silent, kw_only=True)
    """For a format that reads long before it yields."""
    cache: ReaderCache = field(default_factory=ReaderCache, kw_only=True)
    given_files: Set[Path] = field(default=frozenset(), init=False)
    pending_assets: PendingAssets = field(default_factory=PendingAssets, init=False)
    _resolver: Resolver | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if self.sync and not self.source:
            raise UsageError(
                "--sync retires what its source no longer lists, so it needs --source."
            )
        if self.source is not None:
            check_source(self.source)
        if self.service is not None and not (self.service and self.service.isprintable()):
            raise UsageError("The service needs a name of printable characters.")

    def source_name(self, default: str = DEFAULT_SOURCE) -> str:
        """The source to give records: `--source`, or the token's own, or else `default`."""
        return self.source or (default if self.fallback == DEFAULT_SOURCE else self.fallback)

    def checked(
        self, original: OriginalInput, read: Callable[[], Iterable[Reading]]
    ) -> Iterator[Reading]:
        """The verdict on a part of the input, and then its readings unless it is refused."""
        verdict = [*self.check(original)] if self.check else []
        yield from verdict
        if not (self.only_checks or any(isinstance(each, Rejection) for each in verdict)):
            yield from read()

    def stored_context(self, url: str) -> str | None:
        """The text of a standard's JSON-LD context, or of one of the catalog's own."""
        return self.directory.standards.context(url) if self.directory else own_context(url)

    @property
    def resolver(self) -> Resolver:
        """Turns other tools' names into the catalog's."""
        if self.directory is None:
            raise UsageError("Another tool's files are read into a catalog, and are not shapes.")
        if self._resolver is None:
            self._resolver, self.has_other_inputs = Resolver(self.directory, self.service), True
        return self._resolver
