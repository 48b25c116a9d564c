"""Checks a schema file against a subject, wherever that is registered. Nothing is stored."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import msgspec

from kg.formats import subjects, topics
from kg.formats.subjects import RegisteredSubject, Sources
from kg.graph.results import Node
from kg.languages import Conflict, InvalidSchemaError, Level, SchemaSource, conflicts_at_level
from kg.ledger.ledger import Ledger
from kg.model.entities import Entity
from kg.model.structure import Document
from kg.model.subjects import KEY, STATE_PREFIX
from kg.registry.dependants import affected_topics, dependants, topic_of
from kg.registry.registration import parsed
from kg.registry.subjects import SubjectSettings
from kg.runtime.store import Store


@dataclass(frozen=True, slots=True)
class SchemaCheck:
    topic: Entity | None
    level: Level
    conflicts: list[Conflict]
    dropped: list[tuple[str, ...]]
    """The topic's fields that the file lacks, without their children. That may be compatible."""
    dependants: list[Node]
    """What the conflicts would hit."""
    unchecked: list[str]
    warnings: list[str]
    revised: Document | None
    """The topic's record with this schema, unless it is one of keys."""


@dataclass(frozen=True, slots=True)
class _History:
    topic: Entity | None
    level: Level
    versions: Sequence[tuple[str, SchemaSource | InvalidSchemaError]]
    """The versions with their labels, oldest first."""
    checkpoint: int | None = None
    """The index of the first version that counts."""
    is_closed: bool = False

    @property
    def counted(self) -> Sequence[tuple[str, SchemaSource | InvalidSchemaError]]:
        since = self.versions[self.checkpoint :]
        if self.level.endswith("TRANSITIVE"):
            return since
        return since[-1:] if self.checkpoint is None else [*since[:1], *since[1:][-1:]]


def check_schema(store: Store, subject: str, file_name: str, text: str) -> SchemaCheck:
    """Each registry that has the subject is asked, and the first that refuses it is reported."""
    ledger = store.ledger
    with ledger.snapshot():
        own = _own(ledger, subject)
        histories = [own] if own else [*_crawled(ledger, subject)] or [_of_topic(ledger, subject)]
    checks = [_check(store, subject, each, file_name, text) for each in histories]
    return max(checks, key=lambda t: (bool(t.conflicts), bool(t.unchecked), bool(t.dropped)))


def _check(store: Store, subject: str, history: _History, file_name: str, text: str) -> SchemaCheck:
    """The file may refer to whatever the subject's latest version does."""
    sources = [source for _, source in history.versions if isinstance(source, SchemaSource)]
    new = topics.schema_in(file_name, text, {s.language: s.imports for s in sources[-1:]})
    unchecked, earlier = [*new.guesses], []
    if not history.versions:
        unchecked.append(
            f'No registry has the subject "{subject}", so there is no version to compare with. '
            "Check its name, or accept a new subject with --waive."
        )
    counted = history.counted
    for label, source in counted:
        try:
            if isinstance(source, InvalidSchemaError):
                raise source
            earlier.append((label, parsed(source, lenient=True)))
        except InvalidSchemaError as error:
            unchecked.append(f"{label} cannot be read: {error}")
    with suppress(InvalidSchemaError):
        new = new.about(parsed(sources[0], lenient=True).name if sources else None)
    topic = history.topic
    if earlier and earlier[-1][0] == counted[-1][0] and earlier[-1][1].text == new.text:
        return SchemaCheck(topic, history.level, [], [], [], [], [], None)  # It has not changed.
    conflicts = conflicts_at_level(history.level, new, earlier)
    if history.checkpoint is not None:
        conflicts = [
            *dict.fromkeys(conflicts + conflicts_at_level(history.level, new, earlier[:1]))
        ]
    if history.is_closed and all(new.identity != old.identity for _, old in earlier):
        reason = "The registry allows this schema no new version. Change its mode from DISABLED."
        conflicts.insert(0, Conflict((), reason))
    held = topic.document.get("messageSchema", {}) if topic and not subject.endswith(KEY) else {}
    dropped = [*_dropped(held.get("schemaFields", []), new.fields(), ())]
    warnings = [each for each in new.warnings if each not in new.guesses]
    hit = dependants(store, affected_topics(store.ledger, subject, topic), conflicts)
    revised = topics.body(topic.full_name, new) if topic and not subject.endswith(KEY) else None
    return SchemaCheck(topic, history.level, conflicts, dropped, hit, unchecked, warnings, revised)


def _own(ledger: Ledger, subject: str) -> _History | None:
    schemas = ledger.schemas
    sources = Sources(schemas.content, lenient=True)
    versions = [
        (f"version {each.version}", sources.of(content))
        for each in schemas.versions(subject)
        if not each.deleted and (content := schemas.content(subject, each.version))
    ]
    level = SubjectSettings(schemas).level(subject)
    return _History(topic_of(ledger, subject), level, versions) if versions else None


def _crawled(ledger: Ledger, name: str) -> Iterator[_History]:
    """A subject's history in each crawled registry. The one that changed last comes first."""
    for source, state in reversed(ledger.identities.source_states(STATE_PREFIX + name).items()):
        subject = msgspec.convert(state["subject"], RegisteredSubject)
        sources = Sources(partial(_crawled_version, ledger, source), lenient=True)
        versions: list[tuple[str, SchemaSource | InvalidSchemaError]] = []
        for each in sorted(subject.versions, key=lambda each: each.version):
            try:
                versions.append((f"version {each.version}", sources.of(each)))
            except InvalidSchemaError as error:
                versions.append((f"version {each.version}", error))
        topic = topic_of(ledger, name, subjects.located(state["location"], ""))
        numbers = sorted(each.version for each in subject.versions)
        checkpoint = numbers.index(subject.checkpoint) if subject.checkpoint in numbers else None
        yield _History(topic, subject.level, versions, checkpoint, subject.is_closed)


def _crawled_version(
    ledger: Ledger, source: str, name: str, number: int
) -> subjects.RegisteredSchema | None:
    state = ledger.identities.source_states(STATE_PREFIX + name).get(source)
    return msgspec.convert(state["subject"], RegisteredSubject).version(number) if state else None


def _of_topic(ledger: Ledger, subject: str) -> _History:
    topic, level = topic_of(ledger, subject), SubjectSettings(ledger.schemas).level(subject)
    held = topic.document.get("messageSchema", {}) if topic and not subject.endswith(KEY) else {}
    for language, schema_type in topics.SCHEMA_TYPES.items():
        if held.get("schemaType") == schema_type and held.get("schemaText"):
            source = SchemaSource(language, held["schemaText"])
            return _History(topic, level, [("the topic's schema", source)])
    return _History(topic, level, [])


def _dropped(
    old: list[Document], new: list[Document], above: tuple[str, ...]
) -> Iterator[tuple[str, ...]]:
    kept = {each["name"]: each.get("children", []) for each in new}
    for each in old:
        path = (*above, each["name"])
        if each["name"] in kept:
            yield from _dropped(each.get("children", []), kept[each["name"]], path)
        else:
            yield path
