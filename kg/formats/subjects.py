"""The subjects of another registry: their topics' fields, and their versions for `check`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Protocol

import msgspec

from kg.findings import Finding, Origin
from kg.formats import topics
from kg.languages import InvalidSchemaError, Language, Level, Schema, SchemaSource, parse
from kg.model.foreign.names import REGISTRY, Location
from kg.model.foreign.resolver import Resolver
from kg.model.records import Reading, Record, Rejection, SourceState
from kg.model.references import known_to_tools
from kg.model.subjects import LATEST, STATE_PREFIX, SubjectReference, topic_named_by

_MOST_STEPS = 100
"""The longest allowed chain of references."""


class RegisteredSchema(msgspec.Struct, frozen=True):
    version: int
    language: Language
    text: str
    references: Sequence[SubjectReference] = ()


class RegisteredSubject(msgspec.Struct, omit_defaults=True):
    name: str
    level: Level
    versions: list[RegisteredSchema]
    """The versions that are not deleted."""
    topic: str | None = None
    """Its topic, if the subject is not named `<topic>-value`."""
    error: str | None = None
    hidden: list[RegisteredSchema] = msgspec.field(default_factory=list)
    """Soft-deleted versions that others refer to."""
    checkpoint: int | None = None
    """Glue compares a new version with this one, and with none before it."""
    is_closed: bool = False
    """Whether the registry refuses new versions of this subject."""

    @property
    def topic_name(self) -> str | None:
        return self.topic or topic_named_by(self.name)

    def version(self, number: int) -> RegisteredSchema | None:
        if number == LATEST:
            return max(self.versions or self.hidden, key=lambda v: v.version, default=None)
        return next((v for v in (*self.versions, *self.hidden) if v.version == number), None)


class _SchemaVersion(Protocol):
    @property
    def language(self) -> Language: ...
    @property
    def text(self) -> str: ...
    @property
    def references(self) -> Sequence[SubjectReference]: ...


class Sources:
    """Joins schemas with those that they refer to. If `lenient`, it skips missing references."""

    def __init__(self, find: Callable[[str, int], _SchemaVersion | None], *, lenient: bool) -> None:
        self._find = find
        self._lenient = lenient
        self._made: dict[tuple[str, int], SchemaSource | None] = {}

    @classmethod
    def among(cls, subjects: Iterable[RegisteredSubject]) -> "Sources":
        """Looks for references in these subjects, and skips those that are missing."""
        by_name = {each.name: each for each in subjects}
        return cls(
            lambda name, number: by_name[name].version(number) if name in by_name else None,
            lenient=True,
        )

    def of(self, schema: _SchemaVersion, steps: int = 0) -> SchemaSource:
        if steps > _MOST_STEPS:
            raise InvalidSchemaError(
                f"references: they go more than {_MOST_STEPS} deep. Shorten the chain."
            )
        found = ((each.name, self._referred(each, steps)) for each in schema.references)
        return SchemaSource(schema.language, schema.text, {name: s for name, s in found if s})

    def _referred(self, reference: SubjectReference, steps: int) -> SchemaSource | None:
        key = (reference.subject, reference.version)
        if key not in self._made:
            schema = self._find(*key)
            if schema is None and not self._lenient:
                raise InvalidSchemaError(
                    f'reference "{reference.name}": the subject "{reference.subject}" has no '
                    f"version {reference.version}. Register that first."
                )
            self._made[key] = None if schema is None else self.of(schema, steps + 1)
        return self._made[key]


def located(text: str, label: str, platform: str = "kafka") -> Location:
    """A registry is a tool of its own, so that it may share a service with its brokers."""
    return Location(REGISTRY, platform, text, label)


def readings(
    subjects: Iterable[RegisteredSubject],
    location: Location,
    source: str,
    resolver: Resolver,
    origin: Origin,
) -> Iterator[Reading]:
    """Sets `error` on each subject that cannot be parsed. A snapshot with `spared` must follow."""
    by_name = {each.name: each for each in subjects}
    sources = Sources.among(by_name.values())
    for subject in by_name.values():
        key, place = (
            STATE_PREFIX + subject.name,
            (subject.name, "subject", origin.file, origin.line),
        )
        if subject.error:
            earlier = resolver.directory.identities.source_states(key).get(source)
            yield SourceState(source, key, earlier)
            yield Rejection(Finding(subject.error, "", *place), source, is_spared=True)
            continue
        kept = {"location": location.text, "subject": msgspec.to_builtins(subject)}
        yield SourceState(source, key, kept)
        if not (subject.topic_name and subject.versions):
            continue
        naming = topics.bind(resolver, location, subject.name, subject.topic_name)
        try:
            schema = _latest(subject, sources)
        except InvalidSchemaError as error:
            yield Rejection(Finding(str(error), "", *place), source, is_spared=True)
            subject.error = str(error)
            if not known_to_tools(resolver.directory, naming.text):
                body = {"entityType": "topic", "fullyQualifiedName": naming.full_name}
                yield Record(body, origin, source, subject.name, names=(naming,))
        else:
            yield from (Finding(warning, "", *place) for warning in schema.warnings)
            yield topics.record(resolver.directory, naming, schema, origin, (source, subject.name))


def _latest(subject: RegisteredSubject, sources: Sources) -> Schema:
    """The latest schema. In Protobuf, the topic's message stays that of the first version."""
    first, *later = sorted(subject.versions, key=lambda each: each.version)
    schema = parse(sources.of([first, *later][-1]), lenient=True)
    if later and schema.language == "PROTOBUF":
        with suppress(InvalidSchemaError):
            return schema.about(parse(sources.of(first), lenient=True).name)
    return schema


def spared(
    subjects: Iterable[RegisteredSubject], location: Location, resolver: Resolver
) -> tuple[str, ...]:
    """The topics of the subjects that could not be read or parsed. They keep their fields."""
    unread = (topics.reference_to(location, each.name) for each in subjects if each.error)
    return tuple(t.full_name for text in unread for t in known_to_tools(resolver.directory, text))
