"""An entity's own page."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from operator import itemgetter

import msgspec
from markupsafe import Markup
from starlette.responses import Response

from kg import Asset, HealthReport, NotFoundError, Problem, QualityReport, Usage
from kg.model import identity, names
from kg.model.entities import ORIGINS, Entity, inherited, referenced
from kg.model.forms import CREATED
from kg.model.presentation import MISSING_EDITS, present_missing_edits
from kg.model.search_syntax import filter_for
from kg.model.structure import Document, Kind
from kg.model.types import MEMBERSHIPS
from kg.operations.health import health_of
from kg.operations.pages import GetPolicyFindings, GetRelated, fingerprint
from kg.operations.quality import ListTests
from kg.operations.usage import GetUsage
from kg.operations.view import View

from ..http import linked_data
from ..http.calls import Call
from ..http.parameters import Whole
from . import code, entities, links, rendering, values
from .contents import USED_AS, Contents, ListPlace
from .entities import ColumnRow, EntityHeader
from .links import Page
from .values import Fact, FactWriter

router = rendering.router()

_COLUMNS, _TESTS, _NEIGHBOURS = 200, 50, 8
_SHOWN_APART = (
    *("name", "displayName", "description", "owners", "tags", "domains", "placeholder"),
    *("deprecated", "deprecationNote", "replacedBy", "parent", "users", "contractBreaches"),
    *("serviceType", "extension.*", "dataModel.modelType", "dataModel.resourceType"),
    *("dataModel.dbtSourceProject", "dataModel.checksum", "dbtSourceOf"),
)
_LISTED = ("charts", "dashboards", "dataModels", "assets", "queryUsedIn", "producers", "consumers")
"""The fields whose references have a section of their own."""

Few = tuple[int, Sequence[tuple[str, str, str]]]
"""How many there are, and the id, type and name of the first few."""


class PageState(msgspec.Struct, frozen=True, kw_only=True):
    """The chosen column, filter and offset. Each form sends them back, so that they stay."""

    column: str = ""
    find: str = ""
    offset: Whole = 0

    def address(self, entity: Entity, **more: object) -> str:
        kept = {"column": self.column, "find": self.find, "offset": self.offset or None}
        return links.entity(entity.id, **kept | more)  # type: ignore[arg-type]


@dataclass(frozen=True, slots=True)
class Editing:
    """The one field whose form is open. It is a column's if `PageState` names a column."""

    field: str = ""
    typed: str | None = None
    refusal: str = ""


@dataclass(frozen=True, slots=True)
class Label:
    entity: Entity
    origin: str = ""
    """Where it comes from, if it is inherited or propagated."""


class Overview:
    """What the template shows of an entity. Most parts are read when it asks for them."""

    def __init__(
        self, view: View, entity: Entity, state: PageState, contents: Contents, *, is_editor: bool
    ) -> None:
        self.contents = contents
        self.entity, self.state, self._view = entity, state, view
        self._lookup = lru_cache(None)(view.entity)
        self._writer = FactWriter(entity, self._lookup)
        self.may_edit = is_editor and not entity.deleted
        # The contracts that name an owner, a tag or a domain are listed among its uses.
        with_contracts = entity.deleted or entity.type.name not in USED_AS
        self.related = GetRelated(entity, with_contracts).run(view)

    @property
    def member_type(self) -> str | None:
        """The type of its members, if it can have any."""
        membership = MEMBERSHIPS.get(self.entity.type.name)
        return membership[0] if membership else None

    @property
    def members(self) -> list[Label]:
        return [*map(Label, self.related.members)]

    @property
    def child_type(self) -> str | None:
        """The type of what a person can create inside it."""
        own, types = self.entity.type, self._view.model.types
        return next(
            (n for n in CREATED if own in (types[n].container, types[n].nesting_type)), None
        )

    def link(self, iri: str) -> Markup:
        return self._writer.link(iri)

    def short_name(self, other: Entity) -> str:
        return values.short_name(other, self._lookup)

    def labels(self, holder: Document, type_name: str | None = None) -> list[Label]:
        found = ((self._lookup(identity.id_of(e["tagFQN"])), e) for e in holder.get("tags", ()))
        return [
            Label(tag, "It comes by lineage." if ORIGINS in label else "")
            for tag, label in found
            if tag and type_name in (None, tag.type.name)
        ]

    def nearest(self, field: str) -> list[Label]:
        return [
            Label(found, "" if holder is self.entity else f"From {holder.display_name}")
            for found, holder in inherited(self.entity, field, self._lookup)
        ]

    @cached_property
    def facts(self) -> list[Fact]:
        entity, document = self.entity, self.entity.document
        but = {*_SHOWN_APART, *entity.type.parent_fields, *code.fields_of(entity), *self.lists}
        if document.get("tableType") in ("Regular", "View", "MaterializedView"):
            but.add("tableType")  # The header says it.
        if entity.type.name not in ("team", "user"):
            but.discard("users")
        return [*self._writer.facts(entity.type.structure, document, but)]

    @property
    def properties(self) -> list[Fact]:
        return values.untyped_properties(self.entity.type.structure, self.entity.document)

    @cached_property
    def lists(self) -> dict[str, list[Entity]]:
        """The entities that each of its `_LISTED` fields names."""
        fields, document = self.entity.type.structure.fields, self.entity.document
        held = (fields[name] for name in _LISTED if name in document and name in fields)
        return {
            field.name: referenced(self.entity, field.name, self._lookup)
            for field in held
            if field.kind is Kind.REFERENCE and field.many
        }

    @property
    def is_asset(self) -> bool:
        """Whether it is a live asset that holds no others, and so has health and usage to show."""
        entity = self.entity
        is_container = entity.type.name in ("database", "databaseSchema") or self.contents.total
        return "cg:Asset" in entity.type.classes and not (entity.deleted or is_container)

    @cached_property
    def health(self) -> HealthReport | None:
        return health_of(self._view, self.entity, for_page=True)

    def link_to(self, asset: Asset) -> Markup:
        return self.link(identity.SCHEME + asset.id)

    def sentence(self, problem: Problem) -> str:
        """What is wrong, with the display name of the asset that caused it."""
        cause = problem.caused_by
        if cause and cause != problem.asset and (found := self._lookup(cause.id)):
            problem = problem.replace(caused_by=cause.replace(full_name=found.display_name))
        return problem.sentence

    @property
    def is_late(self) -> bool:
        """Whether this contract, or one of this asset's, is broken by late data."""
        if not (health := self.health):
            return False
        late = (p for p in health.problems if p.kind == "lateData" and p.asset == health.asset)
        return any(
            health.asset.id == self.entity.id or p.contract == self.entity.full_name for p in late
        )

    @cached_property
    def edits_of_missing_columns(self) -> list[Document]:
        statements = {each.key: each for each in self._view.statements(self.entity.id)}
        return [
            *present_missing_edits(self.entity, statements, self._lookup).get(MISSING_EDITS, ())
        ]

    def notes_on(self, column: ColumnRow) -> list[Fact]:
        but: tuple[str, ...] = (*entities.IN_OWN_CELLS, *entities.IN_THE_TYPE, "taskSQL")
        but += ("logicalType",) * (column.type == column.document.get("logicalType"))
        but += ("displayName",) * (column.label == column.document.get("displayName"))
        if not column.document.keys() - {*but, "children"}:
            return []
        return [*self._writer.facts(column.structure, column.document, but)]

    @cached_property
    def all_columns(self) -> list[ColumnRow]:
        return entities.columns_of(self.entity)

    @cached_property
    def columns(self) -> Page[ColumnRow]:
        """The page of columns that holds the chosen one."""
        state, sought, offset = self.state, self.state.find.strip().casefold(), self.state.offset
        found = [each for each in self.all_columns if not sought or each.matches(sought)]
        path = tuple(names.split(state.column)) if state.column else None
        if (at := next((n for n, c in enumerate(found) if c.path == path), None)) is not None:
            offset = at // _COLUMNS * _COLUMNS
        return Page.of(found, offset, _COLUMNS, lambda n: self._address(n, "columns"))

    def _address(self, offset: int | None, anchor: str) -> str:
        return f"{self.state.address(self.entity, column=None, offset=offset)}#{anchor}"

    def _few(self, ids: Iterable[str]) -> Few:
        found = self._view.labels([*set(ids)])
        return len(found), sorted(found, key=itemgetter(2))[:_NEIGHBOURS]

    @cached_property
    def neighbours(self) -> dict[str, Few]:
        own = self.entity.id
        return {
            "upstream": self._few(start for start, end in self.related.edges if end == own),
            "downstream": self._few(end for start, end in self.related.edges if start == own),
        }

    @cached_property
    def work(self) -> dict[str, Few]:
        """What a pipeline reads and writes, by the edges that it makes."""
        made = [ends for ends in self.related.edges if self.entity.id not in ends]
        reads, writes = (start for start, _ in made), (end for _, end in made)
        return {"Reads": self._few(reads), "Writes": self._few(writes)} if made else {}

    @cached_property
    def usage(self) -> Usage | None:
        """A container's usage takes long to add up, so only its tab has that."""
        return GetUsage(self.entity.iri).run(self._view) if self.is_asset else None

    @cached_property
    def tests(self) -> QualityReport | None:
        if self.entity.deleted or not self.related.has_tests:
            return None
        return ListTests(self.entity.id, limit=_TESTS).run(self._view)


def render(
    call: Call,
    ref: str,
    state: PageState,
    editing: Editing,
    proposed: int | None = None,
    changed: int | None = None,
) -> Response:
    with call.session.view() as view:
        subject = view.find(ref, deleted=True)
        if (entity := subject.entity).is_edge:
            raise NotFoundError("That is an edge, which has no page. Open one of its ends.")
        if subject.path:
            return rendering.see_other(links.entity(subject.iri.removeprefix(identity.SCHEME)))
        contents = Contents(view, entity, ListPlace.of(call, links.entity(entity.id)))
        page = Overview(view, entity, state, contents, is_editor=call.caller.may("editor"))
        return rendering.page(
            call,
            "entity/overview.html",
            header=EntityHeader.of(view, entity),
            tab="Overview",
            it=page,
            findings=GetPolicyFindings(entity).run(view),
            editing=editing if page.may_edit or editing.refusal else Editing(),
            address=partial(state.address, entity),
            fingerprint=fingerprint,
            filter_for=filter_for,
            proposed=proposed,
            changed=changed,
            warnings=call.warnings,
        )


@router.get("/entity/{ref}", role="reader", pool="projected")
def overview(
    call: Call,
    ref: str,
    column: str = "",
    find_: str = "",
    offset: Whole = 0,
    edit: str = "",
    proposed: Whole | None = None,
    changed: Whole | None = None,
) -> Response:
    state = PageState(column=column, find=find_, offset=offset)
    return render(call, ref, state, Editing(edit), proposed, changed)


@router.get("/entity/{ref}/sql", role="reader")
def sql(call: Call, ref: str, part: Whole = 0) -> Response:
    with call.session.view() as view:
        header = EntityHeader.of(view, view.find_entity(ref, deleted=True))
    found = code.listings(header.entity)
    return rendering.page(
        call,
        "entity/sql.html",
        header=header,
        tab=code.tab_name(found) if found else "SQL",
        listings=found,
        chosen=part if part < len(found) else 0,
    )


@router.get("/entity/{ref}/policies", role="reader", pool="query")
def all_policies(call: Call, ref: str) -> Response:
    """Includes the SPARQL policies, which are too slow for the entity's own page."""
    with call.session.view() as view:
        entity = view.find_entity(ref)
        header = EntityHeader.of(view, entity)
        found = GetPolicyFindings(entity, with_queries=True).run(view)
    return rendering.page(
        call, "entity/policies.html", header=header, tab="Policies", findings=found
    )


@router.get("/entity/{ref}/tests", role="reader", pool="projected")
def more_tests(call: Call, ref: str, rows: Whole = _TESTS) -> Response:
    with call.session.view() as view:
        entity = view.find_entity(ref)
        header = EntityHeader.of(view, entity)
        found = {"tests": ListTests(entity.id, limit=rows).run(view)}
    return rendering.page(
        call, "entity/more-tests.html", header=header, tab="Tests", entity=entity, it=found
    )


@router.get("/entity/{ref}/jsonld", role="reader")
def as_linked_data(call: Call, ref: str) -> Response:
    with call.session.view() as view:
        return linked_data.response(view, view.find_entity(ref), "application/ld+json")
