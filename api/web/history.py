"""An entity's history: its versions and edges over time, and what each source states about it."""

from dataclasses import dataclass
from functools import cache, partial

from starlette.responses import Response

from kg import Version
from kg.model import samples
from kg.model.entities import Entity
from kg.model.history import CHECKSUM
from kg.model.statements import PEOPLE, SYSTEM, WEB
from kg.operations.history import GetProvenance, GetTimeline, GetTimelineStep, GetValueDates

from ..http.calls import Call
from ..http.parameters import Whole
from . import diffs, fields, links, rendering
from .diffs import FieldDiff
from .entities import EntityHeader, columns_of
from .fields import FieldLabel
from .links import Page
from .values import reference_name

router = rendering.router()

_STEPS, _CHANGES_OF_STEP, _EDGES_OF_STEP = 20, 30, 6
_EDGES, _VALUES = 100, 200
_OWN_SOURCES = {PEOPLE: "People's edits", SYSTEM: "The catalog", WEB: "Created here"}


@dataclass(frozen=True, slots=True)
class _ShownVersion:
    changes: list[FieldDiff]
    more: int
    """How many changes are left out."""


def _shown_version(version: Version, most: int | None) -> _ShownVersion:
    """Other tools' own records are only said to have changed."""
    every = version.changes
    own = [c for c in every if c.route[0] != samples.TOOL_DATA and c.route != CHECKSUM]
    changes = diffs.readable(own[:most], version["entityType"])
    if not own and every:
        changes = [FieldDiff(FieldLabel("The source's own records"), note="They changed.")]
    return _ShownVersion(changes, len(own) - len(own[:most]))


@router.get("/entity/{ref}/history", role="reader")
def history(
    call: Call, ref: str, before: Whole | None = None, at: Whole | None = None, offset: Whole = 0
) -> Response:
    """With `at`, it shows one step with every change, and `offset` pages through its edges."""
    with call.session.view() as view:
        entity = view.find_entity(ref, deleted=True)
        here, timeline, edges = partial(links.entity, entity.id, "history"), None, None
        if at is None:
            timeline = GetTimeline(entity, _STEPS, _EDGES_OF_STEP, before).run(view)
            steps = timeline.steps
        else:
            [step] = steps = [GetTimelineStep(entity, at, offset, _EDGES).run(view)]
            total = step.edge_counts.total()
            edges = Page(step.edges, total, offset, _EDGES, lambda n: here(at=at, offset=n))
        header = EntityHeader.of(view, entity)
    most = _CHANGES_OF_STEP if timeline else None
    return rendering.page(
        call,
        "entity/history.html",
        header=header,
        tab="History",
        here=here,
        timeline=timeline,
        steps=steps,
        edges=edges,
        most=most,
        task_names=_task_names(entity),
        shown_version=partial(_shown_version, most=most),
        readable=diffs.readable,
        own_sources=_OWN_SOURCES,
    )


@router.get("/entity/{ref}/sources", role="reader")
def sources(call: Call, ref: str, source: str = "", offset: Whole = 0) -> Response:
    with call.session.view() as view:
        entity = view.find_entity(ref, deleted=True)
        here = partial(links.entity, entity.id, "sources")
        provenance = GetProvenance(entity, source).run(view)
        page = Page.of(provenance.values, offset, _VALUES, lambda n: here(source=source, offset=n))
        value_dates = GetValueDates(entity, [*page.items]).run(view)
        name_of = partial(reference_name, lookup=cache(view.entity), within=entity.id)
        values = (
            fields.shown(each.route, each.value, entity.type.name, name_of=name_of)
            for each in page.items
        )
        labels = (fields.label(each.route) for each in page.items)
        rows = [*zip(page.items, labels, values, value_dates, strict=True)]
        header = EntityHeader.of(view, entity)
    return rendering.page(
        call,
        "entity/sources.html",
        header=header,
        tab="Sources",
        here=here,
        sources=provenance.sources,
        chosen=source,
        page=page,
        rows=rows,
        task_names=_task_names(entity),
        short_names=_short_names([each.source for each in provenance.sources]),
        own_sources=_OWN_SOURCES,
    )


def _short_names(sources: list[str]) -> dict[str, str]:
    """`dbt:shop:postgres` is `dbt`, unless another source starts so too."""
    tools = [each.partition(":")[0] for each in sources]
    return {
        source: _OWN_SOURCES.get(source) or (tool if tool and tools.count(tool) == 1 else source)
        for source, tool in zip(sources, tools, strict=True)
    }


def _task_names(entity: Entity) -> dict[str, str]:
    """People know a pipeline's tasks by their display names."""
    tasks = columns_of(entity) if entity.type.name == "pipeline" else ()
    return {each.name: each.label for each in tasks}
