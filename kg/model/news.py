"""What people are told of, and which changes of an entity are news."""

from collections.abc import Iterator, Sequence
from typing import Literal, get_args

from msgspec import field

from kg.model import identity, names, renames, samples
from kg.model.documents import Path
from kg.model.entities import Entity, Lookup
from kg.model.proposals import Proposal
from kg.model.renames import ColumnRename
from kg.model.structure import Document
from kg.results import JsonStruct

Topic = Literal["schema", "deprecation", "health", "personal-data"]
TOPICS: tuple[Topic, ...] = get_args(Topic)
OUTCOME, REQUEST = "outcome", "request"
"""The topics of a proposal's news: for its author, and for those who decide on it."""

PERSON = "name:"
"""Starts the key of a recipient who is known by the name that they act under."""

_MOST_COLUMNS = 5
_LONGEST_NOTE = 300


def person_key(name: str) -> str:
    """In an email, letter case does not count."""
    return PERSON + (names.fold_address(name) if names.is_address(name) else name)


def can_be_followed(entity: Entity) -> bool:
    is_asset = not {"cg:Asset", "cg:Service"}.isdisjoint(entity.type.classes)
    return is_asset or entity.type.name in ("domain", "glossary", "glossaryTerm")


class News(JsonStruct, frozen=True):
    number: int
    time: int
    topic: str
    """One of the topics that can be followed, or `outcome` for a proposal of one's own."""
    subject: str
    """The entity's type and its present name, or the proposal."""
    text: str
    author: str | None
    entity_id: str | None = field(name="id")
    proposal: int | None
    upstream_of: str | None
    """The full name of the followed or owned asset, if the news is of something upstream."""
    unread: bool

    @property
    def sentence(self) -> str:
        place = f", upstream of {self.upstream_of}" if self.upstream_of else ""
        author = f" (by {self.author})" if self.author else ""
        return names.printable(f"{self.subject}{place}: {self.text}{author}")

    @property
    def page(self) -> str:
        """The path of the web page that shows its subject."""
        return f"/proposals/{self.proposal}" if self.proposal else f"/entity/{self.entity_id}"


class Inbox(JsonStruct, frozen=True):
    to_decide: list[Proposal]
    proposed: list[Proposal]
    """The caller's own latest proposals, in any state."""
    news: list[News]
    """Newest first."""
    cursor: int | None
    """The `before` value that fetches older news, if there is any."""


class Following(JsonStruct, frozen=True):
    entity_id: str = field(name="id")
    type: str
    full_name: str = field(name="fullyQualifiedName")
    upstream: bool
    topics: tuple[str, ...]
    """Empty for an asset that one owns or whose container one follows, and has unfollowed."""


class Channel(JsonStruct, frozen=True):
    """Where a recipient's news is sent. Its URL is a secret, and no result has it."""

    name: str
    recipient: str
    service: str
    allow: tuple[str, ...]
    failures: int
    """The number of consecutive failures."""
    last_error: str | None


def news_of(
    before: Entity, after: Entity, renamed: Sequence[ColumnRename]
) -> Iterator[tuple[Topic, str]]:
    """The schema changes and the deprecation in the step from one version to the next."""
    if before.deleted != after.deleted:
        if "cg:Asset" in after.type.classes:
            yield "schema", "It was deleted." if after.deleted else "It was restored."
        return
    old, new = before.document, after.document
    if after.deleted or old.get("placeholder"):
        return
    if new.get("deprecated") and not old.get("deprecated"):
        note = " ".join(new.get("deprecationNote", "").split())[:_LONGEST_NOTE]
        yield "deprecation", f"It was deprecated. {note}".strip()
    had, has = _matched_columns(before, after, renamed)
    if _is_first_sight(had, has):
        has = {key: column for key, column in has.items() if key in had}
    changes = [*_column_changes(had, has)]
    if "cg:Asset" in after.type.classes and old["name"] != new["name"]:
        changes.insert(0, f"It was renamed from {old['name']}.")
    if changes:
        yield "schema", " ".join(changes)


def new_personal_data(
    before: Entity | None, after: Entity, renamed: Sequence[ColumnRename], lookup: Lookup
) -> str | None:
    """The text of the news, if a version has personal data that an earlier one lacked."""
    if after.deleted:
        return None
    had, has = _matched_columns(before, after, renamed) if before else ({}, _columns(after))
    personal = [
        names.join(path)
        for key, (path, column) in has.items()
        if _is_personal(column, lookup) and not (key in had and _is_personal(had[key][1], lookup))
    ]
    if personal:
        return _listed("New personal data" if before else "It is new, with personal data", personal)
    if _is_personal(after.document, lookup):
        if not before:
            return "It is new, and tagged as personal data."
        if not _is_personal(before.document, lookup):
            return "It was tagged as personal data."
    return None


def is_first_load(before: Entity | None, after: Entity) -> bool:
    """Whether an entity, or the full list of its columns, has only just come into the catalog."""
    if before is None or before.document.get("placeholder"):
        return True
    has = _columns(after)
    return bool(has) and _is_first_sight(_columns(before), has)


_Columns = dict[Path, tuple[Path, Document]]
"""Each column's path and fields, by its path without letter case."""


def _folded(path: Path) -> Path:
    return tuple(map(names.fold, path))


def _columns(entity: Entity) -> _Columns:
    found = samples.fields_in(entity.type.structure, entity.document)
    return {_folded(path): (path, column) for path, column in found}


def _matched_columns(
    before: Entity, after: Entity, renamed: Sequence[ColumnRename]
) -> tuple[_Columns, _Columns]:
    """The columns of two versions. A renamed column has the same key in both."""
    has = _columns(after)
    had = {
        key if key in has else _folded(renames.todays_path(key, renamed)): column
        for key, column in _columns(before).items()
    }
    return had, has


def _has_type(column: Document) -> bool:
    return column.get("dataType") not in (None, "UNKNOWN")


def _is_first_sight(had: _Columns, has: _Columns) -> bool:
    """Whether a source lists the columns in full for the first time, as a crawl after dbt does."""
    was_typed, is_typed = (any(_has_type(c) for _, c in each.values()) for each in (had, has))
    return not had or (is_typed and not was_typed)


def _column_changes(had: _Columns, has: _Columns) -> Iterator[str]:
    def only_in(one: _Columns, other: _Columns) -> list[str]:
        alone = one.keys() - other.keys()
        return [names.join(one[key][0]) for key in one if key in alone and key[:-1] not in alone]

    renamed, retyped = [], []
    for (old_path, old), (path, new) in ((had[key], has[key]) for key in has if key in had):
        if _folded(old_path[-1:]) != _folded(path[-1:]):
            renamed.append(f"{names.join(old_path)} to {path[-1]}")
        key = "dataTypeDisplay" if old.get("dataType") == new.get("dataType") else "dataType"
        was, now = (str(each.get(key, "")).lower() for each in (old, new))
        if _has_type(old) and _has_type(new) and was and now and was != now:
            retyped.append(f"{names.join(path)} from {was} to {now}")
    for label, found in (
        ("Columns removed", only_in(had, has)),
        ("Columns renamed", renamed),
        ("Types changed", retyped),
        ("Columns added", only_in(has, had)),
    ):
        if found:
            yield _listed(label, found)


def _listed(label: str, columns: list[str]) -> str:
    return f"{label}: {names.first_few(columns, _MOST_COLUMNS)}."


def _is_personal(holder: Document, lookup: Lookup) -> bool:
    tags = (identity.id_of(label["tagFQN"]) for label in holder.get("tags") or ())
    return any(samples.is_personal(tag, lookup) for tag in tags)
