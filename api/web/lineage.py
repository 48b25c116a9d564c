"""The lineage picture's page. Its address holds all that the reader has opened."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from markupsafe import Markup
from starlette.responses import Response

from kg import UsageError
from kg.model import identity, names
from kg.model.captions import caption
from kg.model.entities import inherited
from kg.model.scenes import PageLinks, PictureOptions, label
from kg.model.times import iso, parse_time
from kg.operations.health import health_of
from kg.operations.pages import DrawLineage

from ..http import errors
from ..http.calls import Call
from ..http.parameters import AsOf, Whole
from . import links, rendering
from .entities import EntityHeader, columns_of

router = rendering.router()

_DEPTH = 2
_DEPTHS = (1, 2, 3, 4, 5)
_PANEL_COLUMNS = 200
_Keys = Annotated[str, msgspec.Meta(max_length=4000, description="As the picture's links give it.")]
_Words = Annotated[str, msgspec.Meta(max_length=200)]


@dataclass(frozen=True, slots=True)
class _PictureUrls:
    """Makes the URLs of the pictures of one asset at one time."""

    id: str
    as_of: str | None

    def parameters(self, options: PictureOptions) -> dict[str, object]:
        """The query parameters, without those that have their default."""
        column, depth = options.column, options.depth
        holder = column and identity.id_of(column)
        given = {
            "direction": options.direction != "both" and options.direction,
            "depth": not options.avoids_crowds and str(depth or 0),
            "asOf": self.as_of,
            "find": options.find,
            "column": column and label(column),
            "of": holder != self.id and holder,
            "joins": options.joins and "true",
            "only": options.only_path and "true",
            "keep": ".".join(options.kept),
            "open": ".".join(sorted(options.opened)),
            "shut": ".".join(sorted(options.closed)),
            "pages": ".".join(f"{name}-{page}" for name, page in sorted(options.pages.items())),
        }
        return {name: value for name, value in given.items() if value}

    def address(self, options: PictureOptions, **more: object) -> str:
        return links.entity(self.id, "lineage", **self.parameters(options), **more)


@router.get("/entity/{ref}/lineage", role="reader", pool="projected")
def lineage(
    call: Call,
    ref: str,
    direction: Literal["up", "down", "both"] = "both",
    depth: Whole | Literal["auto"] = "auto",
    as_of: AsOf | None = None,
    find: _Words = "",
    column: str = "",
    of: str = "",
    joins: bool = False,
    only: bool = False,
    keep: _Keys = "",
    open: _Keys = "",
    shut: _Keys = "",
    pages: _Keys = "",
    format: Literal["html", "svg"] = "html",
) -> Response:
    """A `depth` of 0 has no limit. `column` is traced, and is the asset's own unless `of` says."""
    with call.session.view() as view:
        subject = view.find(ref, deleted=True)
        header = EntityHeader.of(view, subject.entity)
        held, _ = view.contents(subject.entity.id, view.model.expand_targets(("asset",)), 0, 1)
    path, root = names.split(column) if column else subject.path, subject.entity.id
    options = PictureOptions(
        direction,
        _DEPTH if depth == "auto" else depth or None,
        identity.iri(identity.parse_id(of) or root, path) if path else None,
        joins,
        frozenset(_keys(open)),
        frozenset(_keys(shut)),
        {name: int(page) for name, page in re.findall(r"([cdu][0-9a-f]{8})-([0-9]{1,9})", pages)},
        _keys(keep),
        find.strip(),
        only_path=only and bool(path),
        avoids_crowds=depth == "auto",
    )
    urls = today = _PictureUrls(root, None)
    time, picture, refusal = None, None, None
    try:
        if as_of:
            time = parse_time(as_of)
            urls = _PictureUrls(root, iso(time))
        page_links = PageLinks(urls.address, links.entity) if format == "html" else None
        picture = call.session.run(DrawLineage(root, options, page_links, urls.as_of))
    except UsageError as error:
        refusal = error  # It is shown under the controls, with which another time can be chosen.
    if picture and format == "svg":
        name = f"{header.title}-lineage.svg"
        return Response(picture.svg, 200, rendering.download_headers(name, "image/svg+xml"))
    scene = picture.scene if picture else None
    return rendering.page(
        call,
        "entity/lineage.html",
        errors.status_of(refusal) if refusal else 200,
        header=header,
        tab="Lineage",
        options=options,
        urls=urls,
        today=today,
        depths=sorted({*_DEPTHS, options.depth or _DEPTH}),
        time=time,
        local_time="" if time is None else _local(time),
        scene=scene,
        refusal=refusal,
        impact=_impact_of(scene.options.column) if scene and time is None else None,
        is_container=bool(held),
        picture=picture and Markup(picture.svg),
    )


@router.get("/entity/{ref}/lineage/panel", role="reader", pool="projected")
def panel(call: Call, ref: str, as_of: AsOf | None = None) -> Response:
    """What the picture's side panel tells of an asset."""
    with call.session.view(as_of or None) as view:
        entity = view.find_entity(ref)
        owners = inherited(entity, "owners", view.entity)
        columns = columns_of(entity)
        shown: dict[str, Any] = {
            "it": caption(entity, view.entity),
            "document": entity.document,
            "owners": [(caption(each, view.entity), holder) for each, holder in owners],
            "health": health_of(view, entity),
            "columns": columns[:_PANEL_COLUMNS],
            "column_count": len(columns),
        }
    return rendering.page(call, "entity/lineage-panel.html", as_of=as_of, **shown)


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
