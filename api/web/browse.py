"""The home page, and browsing."""

from typing import Literal, get_args

from starlette.responses import Response

from kg.model.model import Model
from kg.operations.pages import ListRecentChanges

from ..http.calls import Call
from ..http.parameters import Whole
from . import links, rendering
from .links import Page

router = rendering.router()

Group = Literal["services", "domains", "products", "glossaries", "tags", "teams"]
_GROUP_TYPES: dict[Group, tuple[str, ...]] = {
    "domains": ("domain",),
    "products": ("dataProduct",),
    "glossaries": ("glossary", "glossaryTerm"),
    "tags": ("classification", "tag"),
    "teams": ("team", "user"),
}
"""The types that can be created in each group. It lists those of the first."""
_GROUPS: tuple[Group, ...] = get_args(Group)
_CARDS, _ON_A_CARD, _RECENT = 60, 8, 8


def _types_in(model: Model, group: Group) -> list[str]:
    return [*model.services] if group == "services" else [_GROUP_TYPES[group][0]]


def group_of(type_name: str) -> Group:
    """Where in Browse a type that people create belongs."""
    return next(group for group, types in _GROUP_TYPES.items() if type_name in types)


@router.get("/", role="reader", pool="projected")
def home(call: Call) -> Response:
    with call.session.view() as view:
        model, types = view.model, view.search("", 0, 0).facets["type"]
        groups = {group: view.roots(_types_in(model, group), 0, _ON_A_CARD) for group in _GROUPS}
        recent = ListRecentChanges(_RECENT).run(view)
    assets = model.expand_targets(("asset",))
    return rendering.page(
        call,
        "home.html",
        counts={name: count for name, count in types.items() if name in assets},
        groups=groups,
        recent=recent,
        is_empty=types.keys() <= {"classification", "tag"},
        origin=call.page_request.origin,
    )


@router.get("/browse/{group}", role="reader")
def browse(call: Call, group: Group, offset: Whole = 0) -> Response:
    with call.session.view() as view:
        total, found = view.roots(_types_in(view.model, group), offset, _CARDS)
        cards = [(e, *view.contents(e.id, view.model.types, 0, _ON_A_CARD)) for e in found]
    page = Page(cards, total, offset, _CARDS, lambda n: links.to(f"/browse/{group}", offset=n))
    tabs = [(each.title(), f"/browse/{each}") for each in _GROUPS]
    created = _GROUP_TYPES.get(group, ()) if call.caller.may("editor") else ()
    return rendering.page(call, "browse.html", group=group, cards=page, tabs=tabs, created=created)
