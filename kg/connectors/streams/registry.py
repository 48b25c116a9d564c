"""The subjects of a Confluent-compatible registry, with their versions and levels."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import TypeVar
from urllib.parse import quote
from uuid import UUID

from msgspec import Struct

from kg.connectors.streams.endpoints import Endpoint
from kg.connectors.streams.registry_calls import BadAnswerError, Calls
from kg.formats.subjects import Reference, Sources, Subject, Version
from kg.languages import LANGUAGES, LEVELS, InvalidSchemaError, Level, SchemaSource
from kg.model.subjects import LATEST

_S = TypeVar("_S")
_T = TypeVar("_T", bound=Hashable)

PAGE = 1000
_USUAL_LEVEL: Level = "BACKWARD"
_NOT_FOUND = 404


class _Entry(Struct, frozen=True, rename="camel"):
    schema: str
    subject: str = ""
    version: int = 0
    schema_type: str | None = None
    references: tuple[Reference, ...] | None = None

    def as_version(self) -> Version:
        if (language := self.schema_type or "AVRO") not in LANGUAGES:
            raise InvalidSchemaError(
                f"Its schema type {language[:40]!a} is not known. Leave it out with --exclude."
            )
        return Version(self.version, language, self.schema, self.references or ())


class _Config(Struct, rename="camel"):
    compatibility_level: str | None = None
    compatibility: str | None = None


class Registry:
    def __init__(self, endpoint: Endpoint) -> None:
        self._calls = Calls(endpoint)
        self._entries: dict[tuple[str, int], _Entry | None] = {}

    def close(self) -> None:
        self._calls.close()

    @cached_property
    def names(self) -> set[str]:
        """Of the subjects that it lists to this user."""
        return set(self._pages("/subjects", list[str])[0])

    def may_have(self, subject: str) -> bool:
        """A list leaves out what the user may not read. Asked by name, a registry says which."""
        if subject in self.names:
            return True
        try:
            return bool(self._optional(f"/subjects/{_escaped(subject)}/versions", list[int]))
        except BadAnswerError:
            return True

    def subjects(self, is_wanted: Callable[[str], bool]) -> list[Subject]:
        """The other subjects that these refer to come with those versions alone, as hidden."""
        names = sorted(filter(is_wanted, self.names))
        usual, listed = self._level("/config", _USUAL_LEVEL), self._listed() if names else {}
        found: dict[str, Subject] = {}
        referred: dict[tuple[str, int], Version] = {}
        for name in names:
            try:
                entries = listed.get(name) or self._one_by_one(name)
                versions = [e.as_version() for e in sorted(entries, key=lambda e: e.version)]
                level = self._level(f"/config/{_escaped(name)}", usual)
                referred |= self._referred(versions)
                found[name] = Subject(name, level, versions)
            except (BadAnswerError, InvalidSchemaError) as error:
                found[name] = Subject(
                    name, usual, [], error=f"{error} The catalog keeps what it had."
                )
        for (name, number), version in sorted(referred.items()):
            subject = found.setdefault(name, Subject(name, usual, []))
            if subject.version(number) is None:
                subject.hidden.append(version)
        return [each for each in found.values() if each.versions or each.hidden or each.error]

    def source(self, schema_id: int | UUID) -> SchemaSource | None:
        """The schema that a message names, by its id or its guid."""
        route = "guids" if isinstance(schema_id, UUID) else "ids"
        entry = self._optional(f"/schemas/{route}/{schema_id}", _Entry)
        return Sources(self._version, lenient=True).of(entry.as_version()) if entry else None

    def _listed(self) -> dict[str, list[_Entry]]:
        """Every live version, in a few requests. Not each registry has this route, or allows it."""
        try:
            entries, is_whole = self._pages("/schemas", list[_Entry])
        except BadAnswerError:
            return {}
        by_subject = defaultdict(list)
        for entry in entries if is_whole else ():
            by_subject[entry.subject].append(entry)
            self._entries[entry.subject, entry.version] = entry
        return by_subject

    def _pages(self, path: str, form: type[list[_T]]) -> tuple[list[_T], bool]:
        """With whether that is surely all. A registry may give less than is asked, or not page."""
        found: dict[_T, None] = {}
        offset = 0
        while page := self._calls.get(path, form, offset=offset, limit=PAGE):
            if all(each in found for each in page):
                return [*found], len(page) != PAGE
            found |= dict.fromkeys(page)
            offset += len(page)
        return [*found], True

    def _one_by_one(self, name: str) -> list[_Entry]:
        """What is not found has been deleted since it was listed."""
        path = f"/subjects/{_escaped(name)}/versions"
        entries = []
        for number in self._calls.get(path, list[int]):
            if entry := self._optional(f"{path}/{number}", _Entry):
                entries.append(entry)
                self._entries[name, number] = entry
        return entries

    def _version(self, name: str, number: int) -> Version | None:
        if (name, number) not in self._entries:
            path = f"/subjects/{_escaped(name)}/versions/{number}"
            deleted = {} if number == LATEST else {"deleted": "true"}
            self._entries[name, number] = self._optional(path, _Entry, **deleted)
        entry = self._entries[name, number]
        return entry.as_version() if entry else None

    def _referred(self, versions: list[Version]) -> dict[tuple[str, int], Version]:
        found: dict[tuple[str, int], Version] = {}
        waiting = [reference for each in versions for reference in each.references]
        while waiting:
            reference = waiting.pop()
            key = (reference.subject, reference.version)
            if key not in found and (version := self._version(*key)):
                found[key] = version
                waiting += version.references
        return found

    def _level(self, path: str, otherwise: Level) -> Level:
        config = self._optional(path, _Config, defaultToGlobal="true") or _Config()
        level = (config.compatibility_level or config.compatibility or otherwise).upper()
        if level not in LEVELS:
            raise BadAnswerError(
                f"GET {path} answered the level {level[:40]!a}. Set one of {', '.join(LEVELS)}.",
                200,
            )
        return level

    def _optional(self, path: str, form: type[_S], **parameters: str) -> _S | None:
        try:
            return self._calls.get(path, form, **parameters)
        except BadAnswerError as error:
            if error.status != _NOT_FOUND:
                raise
            return None


def _escaped(subject: str) -> str:
    """A subject of dots alone would be taken for a step in the path."""
    return quote(subject, safe="") if subject.strip(".") else subject.replace(".", "%2E")
