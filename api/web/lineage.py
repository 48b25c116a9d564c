"""The lineage picture's page. Its address holds all that the reader has opened."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

import msgspec
from markupsafe import Markup
from starlette.responses import Response

from api.http import errors
from api.http.calls import Call
from api.http.routing import AsOf, Lane, Whole
from api.web import links, rendering
from api.web.entities import EntityHeader
from kg import UsageError
from kg.graph.answers import Direction
from kg.model import identity, names
from kg.model.finder import find as find_subject
from kg.model.times import iso, parse_time
from kg.pictures import svg
from kg.pictures.boxes import label
from kg.pictures.elements import PageLinks
from kg.pictures.scene import PictureOptions

routes = rendering.routes()

_DEPTH = 2
_DEPTHS = (1, 2, 3, 4, 5)
_Keys = Annotated[str, msgspec.Meta(max_length=4000, description="As the picture's links give it.")]
_Words = Annotated[str, msgspec.Meta(max_length=200)]


@dataclass(frozen=True, slots=True)
class _Place:
    """An asset at a time."""

    id: str
    as_of: str | None

    def parameters(self, options: PictureOptions) -> dict[str, object]:
        """Without those that have their default."""
        column, depth = options.column, options.depth
        holder = column and identity.id_of(column)
        given = {
            "direction": options.direction != "both" and options.direction,
            "depth": depth != _DEPTH and str(depth or 0),
            "asOf": self.as_of,
            "find": options.find,
            "column": column and label(column),
            "of": holder != self.id and holder,
            "joins": options.joins and "true",
            "keep": ".".join(options.kept),
            "open": ".".join(sorted(options.opened)),
            "shut": ".".join(sorted(options.closed)),
            "pages": ".".join(f"{name}-{page}" for name, page in sorted(options.pages.items())),
        }
        return {name: value for name, value in given.items() if value}

    def address(self, options: PictureOptions, **more: object) -> str:
        return links.entity(self.id, "lineage", **self.parameters(options), **more)


@routes("GET /entity/{ref}/lineage", "reader", Lane.PROJECTED)
def lineage(
    call: Call,
    ref: str,
    direction: Direction = "both",
    depth: Whole = _DEPTH,
    as_of: AsOf | None = None,
    find: _Words = "",
    column: str = "",
    of: str = "",
    joins: bool = False,
    keep: _Keys = "",
    open: _Keys = "",
    shut: _Keys = "",
    pages: _Keys = "",
    format: Literal["html", "svg"] = "html",
) -> Response:
    """A `depth` of 0 has no limit. `column` is traced, and is the asset's own unless `of` says."""
    with call.ledger.snapshot():
        subject = find_subject(call.ledger, ref, deleted=True)
        header = EntityHeader.of(call.ledger, subject.entity)
        assets = call.ledger.model.expand_targets(("asset",))
        held, _ = call.ledger.listing.inside(subject.entity.id, assets, 0, 1)
    path, root = names.split(column) if column else subject.path, subject.entity.id
    options = PictureOptions(
        direction,
        depth or None,
        identity.iri(identity.parse_id(of) or root, path) if path else None,
        joins,
        frozenset(_keys(open)),
        frozenset(_keys(shut)),
        {name: int(page) for name, page in re.findall(r"([cdu][0-9a-f]{8})-([0-9]{1,9})", pages)},
        _keys(keep),
        find.strip(),
    )
    time, scene, refusal = None, None, None
    try:
        time = parse_time(as_of) if as_of else None
        scene = call.catalog.scene(root, options, None if time is None else iso(time))
    except UsageError as error:
        refusal = error  # It is shown under the controls, with which another time can be chosen.
    place = _Place(root, None if time is None else iso(time))
    if scene and format == "svg":
        saved = {"content-disposition": 'attachment; filename="lineage.svg"'}
        return Response(svg.as_file(scene, place.as_of), 200, saved, "image/svg+xml")
    return rendering.page(
        call,
        "entity/lineage.html",
        errors.status_of(refusal) if refusal else 200,
        header=header,
        tab="Lineage",
        options=options,
        place=place,
        today=_Place(root, None),
        depths=sorted({*_DEPTHS, depth or _DEPTH}),
        time=time,
        local_time="" if time is None else _local(time),
        scene=scene,
        refusal=refusal,
        impact=_impact_of(scene.options.column) if scene and time is None else None,
        is_container=bool(held),
        picture=scene and Markup(svg.in_page(scene, PageLinks(place.address, links.entity))),
    )


def _impact_of(column: str | None) -> str | None:
    return column and links.entity(identity.id_of(column), "impact", column=label(column))


def _keys(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[du]?[0-9a-f]{8}(?=\.|$)", text))


def _local(time: int) -> str:
    """A form sends a time with no zone, which is read in this machine's."""
    try:
        return datetime.fromtimestamp(time // 1000).isoformat()
    except (ValueError, OverflowError):
        return ""
