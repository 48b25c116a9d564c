"""An entity's own page."""

import hashlib
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from operator import itemgetter

import msgspec
from markupsafe import Markup
from starlette.responses import Response

from api.http import linked_data
from api.http.calls import Call
from api.http.routing import Lane, Whole
from api.web import entities, links, rendering
from api.web.entities import ColumnRow, EntityHeader
from api.web.links import Page
from kg import NotFoundError
from kg.findings import Finding
from kg.formats.openlineage import status
from kg.governance import policies, report
from kg.ledger.schemas import SubjectVersion
from kg.model import identity, inheritance, labels, names, quality
from kg.model.contracts import CONTRACT
from kg.model.entities import Entity
from kg.model.finder import find, find_entity
from kg.model.foreign.names import REGISTRY
from kg.model.presentation import MISSING_EDITS, present_missing_edits
from kg.model.structure import Document
from kg.model.subjects import KEY, VALUE
from kg.operations.quality import QualityReport
from kg.registry.dependants import topic_of
from kg.search.answers import SearchResult
from kg.search.syntax import filter_for

routes = rendering.routes()

_COLUMNS, _CONTENTS, _TESTS, _USES, _NEIGHBOURS = 200, 100, 50, 10, 8
_SHOWN_APART = (
    *("name", "displayName", "description", "owners", "tags", "domains", "placeholder"),
    *("deprecated", "deprecationNote", "replacedBy", "parent"),
)
_USED_AS = dict.fromkeys(("tag", "glossaryTerm", "classification", "glossary"), "tag") | {
    "team": "owner",
    "user": "owner",
    "domain": "domain",
}

Few = tuple[int, Sequence[tuple[str, str, str]]]
"""How many there are, and the id, type and name of the first few."""


class View(msgspec.Struct, frozen=True, kw_only=True):
    """What of the page is shown. Each form sends it back, so that the page stays as it was."""

    column: str = ""
    find: str = ""
    offset: Whole = 0

    def address(self, entity: Entity, **more: object) -> str:
        kept = {"column": self.column, "find": self.find, "offset": self.offset or None}
        return links.entity(entity.id, **kept | more)  # type: ignore[arg-type]


@dataclass(frozen=True, slots=True)
class Editing:
    """The one field that has its form open. A column's is that of the view's column."""

    field: str = ""
    typed: str | None = None
    refusal: str = ""


@dataclass(frozen=True, slots=True)
class Label:
    entity: Entity
    origin: str = ""
    """Why it is there, if no one put it there."""


def fingerprint(text: str | None) -> str:
    """By which a form tells that a description has changed under it."""
    return hashlib.sha256((text or "").encode()).hexdigest()[:16]


class Overview:
    """Each part is read when the template asks for it."""

    def __init__(self, call: Call, entity: Entity, view: View) -> None:
        self.entity, self.view, self._call, self._ledger = entity, view, call, call.ledger
        self._lookup = lru_cache(None)(call.ledger.entity)
        self.may_edit = call.caller.may("editor") and not entity.deleted

    def link(self, iri: str) -> Markup:
        return entities.link(iri, self._lookup, within=self.entity.id)

    def labels(self, holder: Document, type_name: str | None = None) -> list[Label]:
        found = ((self._lookup(identity.id_of(e["tagFQN"])), e) for e in holder.get("tags", ()))
        return [
            Label(tag, "It comes by lineage." if labels.ORIGINS in label else "")
            for tag, label in found
            if tag and type_name in (None, tag.type.name)
        ]

    def nearest(self, field: str) -> list[Label]:
        return [
            Label(found, "" if holder is self.entity else f"From {holder.full_name}")
            for found, holder in inheritance.nearest(self.entity, field, self._lookup)
        ]

    @cached_property
    def facts(self) -> list[tuple[str, Markup]]:
        entity = self.entity
        but = (*_SHOWN_APART, *entity.type.parent_fields)
        found = [
            *entities.facts(entity.type.structure, entity.document, self._lookup, entity.id, but)
        ]
        runs = status.of_pipeline(self._ledger, entity) if entity.type.name == "pipeline" else {}
        if latest := runs.get("pipelineStatus"):
            when = rendering.moment(latest["timestamp"])
            found.append(("Last run", Markup("{}, {}").format(latest["executionStatus"], when)))
        return found

    @cached_property
    def edits_of_missing_columns(self) -> list[Document]:
        statements = {each.key: each for each in self._ledger.statements(self.entity.id)}
        return [
            *present_missing_edits(self.entity, statements, self._lookup).get(MISSING_EDITS, ())
        ]

    def notes_on(self, column: ColumnRow) -> list[tuple[str, Markup]]:
        but: tuple[str, ...] = (*entities.IN_OWN_CELLS, *entities.IN_THE_TYPE)
        but += ("logicalType",) * (column.type == column.document.get("logicalType"))
        if not column.document.keys() - {*but, "children"}:
            return []
        return [
            *entities.facts(column.structure, column.document, self._lookup, self.entity.id, but)
        ]

    @cached_property
    def all_columns(self) -> list[ColumnRow]:
        return entities.columns_of(self.entity)

    @cached_property
    def columns(self) -> Page[ColumnRow]:
        """The page that has the view's column."""
        view, sought, offset = self.view, self.view.find.strip().casefold(), self.view.offset
        found = [each for each in self.all_columns if not sought or each.matches(sought)]
        path = tuple(names.split(view.column)) if view.column else None
        if (at := next((n for n, c in enumerate(found) if c.path == path), None)) is not None:
            offset = at // _COLUMNS * _COLUMNS
        return Page.of(found, offset, _COLUMNS, lambda n: self._address(n, "columns"))

    def _address(self, offset: int | None, anchor: str) -> str:
        return f"{self.view.address(self.entity, column=None, offset=offset)}#{anchor}"

    @cached_property
    def contents(self) -> Page[Entity]:
        types = [name for name, each in self._ledger.model.types.items() if not each.is_attached]
        offset = 0 if self.all_columns else self.view.offset
        size = sys.maxsize if self.all_columns else _CONTENTS
        total, found = self._ledger.listing.inside(self.entity.id, types, offset, size)
        return Page(found, total, offset, size, lambda n: self._address(n, "contents"))

    @cached_property
    def uses(self) -> tuple[str, SearchResult] | None:
        """The filter that finds what has this tag, term, owner or domain, and its first hits."""
        if self.entity.deleted or not (facet := _USED_AS.get(self.entity.type.name)):
            return None
        hits = self._call.catalog.search(filter_for(facet, self.entity.id), _USES, 0)
        return filter_for(facet, self.entity.full_name), hits

    @cached_property
    def members(self) -> list[Entity]:
        """The users who name a team. Those that it names itself are among its facts."""
        is_team = self.entity.type.name == "team"
        found = self._ledger.referring(self.entity.id, ["user"] * is_team, fields_only=False)
        return sorted(found, key=lambda each: each.full_name)

    @cached_property
    def _edges(self) -> list[tuple[str, str]]:
        return self._ledger.edges_at(self.entity.id)

    def _few(self, ids: Iterable[str]) -> Few:
        found = self._ledger.labels([*set(ids)])
        return len(found), sorted(found, key=itemgetter(2))[:_NEIGHBOURS]

    @cached_property
    def neighbours(self) -> dict[str, Few]:
        own = self.entity.id
        return {
            "upstream": self._few(start for start, end in self._edges if end == own),
            "downstream": self._few(end for start, end in self._edges if start == own),
        }

    @cached_property
    def work(self) -> dict[str, Few]:
        """A pipeline's, through the edges that it makes."""
        made = [ends for ends in self._edges if self.entity.id not in ends]
        reads, writes = (start for start, _ in made), (end for _, end in made)
        return {"Reads": self._few(reads), "Writes": self._few(writes)} if made else {}

    @cached_property
    def tests(self) -> QualityReport | None:
        entity = self.entity
        if entity.deleted or not (
            entity.type.name in quality.TYPES or self._ledger.attached(entity.id)
        ):
            return None
        return self._call.catalog.tests(entity.id, failing=False, results=None, limit=_TESTS)

    @cached_property
    def contracts(self) -> list[Entity]:
        """Those that an owner or a tag has are among its uses."""
        if self.uses or not self._ledger.listing.has_any(CONTRACT):
            return []
        return self._ledger.referring(self.entity.id, [CONTRACT], fields_only=False)

    @cached_property
    def subjects(self) -> dict[str, list[SubjectVersion]]:
        """Of the catalog's own registry, newest version first."""
        entity, ledger = self.entity, self._ledger
        if entity.type.name != "topic":
            return {}
        stated = [each.part for each in ledger.statements(entity.id) if each.source == REGISTRY]
        found = {}
        for name in dict.fromkeys([*stated, *(entity.document["name"] + e for e in (VALUE, KEY))]):
            live = [each for each in ledger.schemas.versions(name) if not each.deleted]
            if live and (topic := topic_of(ledger, name)) and topic.id == entity.id:
                found[name] = live[::-1]
        return found

    @cached_property
    def policies(self) -> list[policies.Policy]:
        every = () if self.entity.deleted else policies.in_force(self._ledger)
        return [each for each in every if each.is_about(self.entity.type.name)]

    def findings(self, *, with_queries: bool = False) -> list[tuple[str, Finding]]:
        """Each with its tone."""
        if not self.policies:
            return []
        found = report.on_entity(self._call.state.store, self.entity, with_queries=with_queries)
        return [*(("bad", f) for f in found.violations), *(("warn", f) for f in found.warnings)]


def shown(call: Call, entity: Entity, view: View, editing: Editing, **notices: object) -> Response:
    overview = Overview(call, entity, view)
    return rendering.page(
        call,
        "entity/overview.html",
        header=EntityHeader.of(call.ledger, entity),
        tab="Overview",
        it=overview,
        editing=editing if overview.may_edit or editing.refusal else Editing(),
        address=partial(view.address, entity),
        fingerprint=fingerprint,
        filter_for=filter_for,
        **{"proposed": None, "warnings": []} | notices,
    )


@routes("GET /entity/{ref}", "reader", Lane.PROJECTED)
def overview(
    call: Call,
    ref: str,
    column: str = "",
    find_: str = "",
    offset: Whole = 0,
    edit: str = "",
    proposed: Whole | None = None,
) -> Response:
    subject = find(call.ledger, ref, deleted=True)
    if subject.entity.is_edge:
        raise NotFoundError("That is an edge, which has no page. Open one of its ends.")
    if subject.path:
        return rendering.see_other(links.entity(subject.iri.removeprefix(identity.SCHEME)))
    view = View(column=column, find=find_, offset=offset)
    return shown(call, subject.entity, view, Editing(edit), proposed=proposed)


@routes("GET /entity/{ref}/policies", "reader", Lane.QUERY)
def all_policies(call: Call, ref: str) -> Response:
    """With those that are queries, which would hold the entity's own page up."""
    entity = find_entity(call.ledger, ref)
    found = Overview(call, entity, View()).findings(with_queries=True)
    header = EntityHeader.of(call.ledger, entity)
    return rendering.page(
        call, "entity/policies.html", header=header, tab="Policies", findings=found
    )


@routes("GET /entity/{ref}/jsonld", "reader", Lane.READ)
def as_linked_data(call: Call, ref: str) -> Response:
    with call.ledger.snapshot():
        entity = find_entity(call.ledger, ref)
        return linked_data.response(call.ledger, entity, "application/ld+json")
