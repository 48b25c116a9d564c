"""Tries a schema file against a subject, wherever that is registered. Nothing is stored."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from kg.formats import schema_files, subjects, topics
from kg.formats.subjects import Sources, Subject
from kg.graph.answers import Node
from kg.languages import Conflict, InvalidSchemaError, Level, Source, judge
from kg.ledger.ledger import Ledger
from kg.model.entities import Entity
from kg.model.structure import Document
from kg.model.subjects import KEY
from kg.registry.candidates import parsed
from kg.registry.dependants import carriers, dependants, topic_of
from kg.registry.settings import Settings
from kg.store import Store


@dataclass(frozen=True, slots=True)
class Trial:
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
    versions: list[tuple[str, Source]]
    """With their labels, oldest first."""
    doubts: list[str] = field(default_factory=list)


def try_schema(store: Store, subject: str, file_name: str, text: str) -> Trial:
    """The file may refer to whatever the subject's latest version does."""
    ledger = store.ledger
    with ledger.snapshot():
        history = _own(ledger, subject) or _crawled(ledger, subject) or _of_topic(ledger, subject)
    imports = {source.language: source.imports for _, source in history.versions[-1:]}
    new = schema_files.schema_in(file_name, text, imports)
    unchecked, earlier = [*history.doubts, *new.guesses], []
    counted = history.versions if history.level.endswith("TRANSITIVE") else history.versions[-1:]
    for label, source in counted:
        try:
            earlier.append((label, parsed(source, lenient=True)))
        except InvalidSchemaError as error:
            unchecked.append(f"{label} cannot be read: {error}")
    with suppress(InvalidSchemaError):
        new = new.about(
            parsed(history.versions[0][1], lenient=True).name if history.versions else None
        )
    topic = history.topic
    conflicts = judge(history.level, new, earlier)
    held = topic.document.get("messageSchema", {}) if topic and not subject.endswith(KEY) else {}
    dropped = [*_dropped(held.get("schemaFields", []), new.fields(), ())]
    warnings = [each for each in new.warnings if each not in new.guesses]
    hit = dependants(store, carriers(ledger, subject, topic), conflicts)
    revised = topics.body(topic.full_name, new) if topic and not subject.endswith(KEY) else None
    return Trial(topic, history.level, conflicts, dropped, hit, unchecked, warnings, revised)


def _own(ledger: Ledger, subject: str) -> _History | None:
    schemas = ledger.schemas
    sources = Sources(schemas.content, lenient=True)
    versions = [
        (f"version {each.version}", sources.of(content))
        for each in schemas.versions(subject)
        if not each.deleted and (content := schemas.content(subject, each.version))
    ]
    level = Settings(schemas).level(subject)
    return _History(topic_of(ledger, subject), level, versions) if versions else None


def _crawled(ledger: Ledger, name: str) -> _History | None:
    """Of several registries that have it, the one where it changed last."""
    every = ledger.identities.dossiers(subjects.DOSSIER + name)
    if not every:
        return None
    *others, source = every

    def find(other: str, number: int) -> subjects.Version | None:
        dossier = ledger.identities.dossiers(subjects.DOSSIER + other).get(source)
        return msgspec.convert(dossier["subject"], Subject).version(number) if dossier else None

    subject, sources = (
        msgspec.convert(every[source]["subject"], Subject),
        Sources(find, lenient=True),
    )
    doubts = [f"The subject is also in {each}. Only {source} was asked." for each in others]
    versions = []
    for each in sorted(subject.versions, key=lambda each: each.version):
        try:
            versions.append((f"version {each.version}", sources.of(each)))
        except InvalidSchemaError as error:
            doubts.append(f"version {each.version} cannot be read: {error}")
    topic = topic_of(ledger, name, subjects.located(every[source]["location"], ""))
    return _History(topic, subject.level, versions, doubts)


def _of_topic(ledger: Ledger, subject: str) -> _History:
    topic, level = topic_of(ledger, subject), Settings(ledger.schemas).level(subject)
    held = topic.document.get("messageSchema", {}) if topic and not subject.endswith(KEY) else {}
    for language, schema_type in topics.SCHEMA_TYPES.items():
        if held.get("schemaType") == schema_type and held.get("schemaText"):
            source = Source(language, held["schemaText"])
            return _History(topic, level, [("the topic's schema", source)])
    doubt = f'No registry has the subject "{subject}", so there is no version to compare with.'
    return _History(topic, level, [], [doubt])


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
