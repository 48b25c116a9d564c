"""The home page, search with its facets and suggestions, and browsing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, get_args

import msgspec
from starlette.responses import Response

from kg import SearchResult, UsageError
from kg.model.model import Model
from kg.model.names import words
from kg.model.search_syntax import filter_for
from kg.operations.entities import Search
from kg.operations.pages import ListRecentChanges

from ..http import responses
from ..http.calls import Call
from ..http.parameters import Whole
from . import links, rendering
from .links import Page

router = rendering.router()

Group = Literal["services", "domains", "glossaries", "tags", "teams"]
_GROUP_TYPES: dict[Group, str] = {
    "domains": "domain",
    "glossaries": "glossary",
    "tags": "classification",
    "teams": "team",
}
_GROUPS: tuple[Group, ...] = get_args(Group)
_HITS, _CARDS, _ON_A_CARD, _SUGGESTIONS, _RECENT = 20, 60, 8, 8, 8


def _types_in(model: Model, group: Group) -> list[str]:
    return [*model.services] if group == "services" else [_GROUP_TYPES[group]]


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


@dataclass(frozen=True, slots=True)
class Choice:
    value: str
    count: int
    is_chosen: bool
    address: str
    """The URL of the search with this choice toggled."""


def _choices(
    q: str, chosen: tuple[str, ...], facet: str, counts: dict[str, int]
) -> Iterator[Choice]:
    for value, count in counts.items():
        term = filter_for(facet, value)
        others = [each for each in chosen if each != term]
        address = links.to("/search", q=q, f=others if term in chosen else [*others, term])
        yield Choice(value, count, term in chosen, address)


@router.get("/search", role="reader", pool="projected")
def search(call: Call, q: str = "", f: tuple[str, ...] = (), offset: Whole = 0) -> Response:
    """`f` are the facets that have been chosen, each as a filter of the query language."""
    text = " ".join([*f, f"({q}"]) if f and q.strip() else " ".join([*f, q])
    try:
        found = call.session.run(Search(text, _HITS, offset))
    except UsageError as error:
        found = SearchResult(0, [], {}, [str(error)])
    return rendering.page(
        call,
        "search.html",
        q=q,
        chosen={each: links.to("/search", q=q, f=[o for o in f if o != each]) for each in f},
        hits=Page(found.hits, found.total, offset, _HITS, lambda n: _search_at(q, f, n)),
        facets={facet: [*_choices(q, f, facet, n)] for facet, n in found.facets.items() if n},
        warnings=found.warnings,
    )


def _search_at(q: str, chosen: tuple[str, ...], offset: int | None) -> str:
    return links.to("/search", q=q, f=chosen, offset=offset)


@router.get("/suggest", role="reader", pool="projected")
def suggest(
    call: Call, q: Annotated[str, msgspec.Meta(max_length=10_000)] = "", types: str = ""
) -> Response:
    """Suggestions for a field that is being typed in. `types` are separated by spaces."""
    with call.session.view() as view:
        wanted = view.model.expand_targets(tuple(types.split())) if types.strip() else ()
        among = f"type:({' OR '.join(sorted(wanted))}) " if wanted else ""
        try:
            hits = view.search(f"{among}({q}" if q.strip() else among, _SUGGESTIONS, 0).hits
        except UsageError:  # The search itself will say what is wrong.
            hits = []
    return responses.json(
        [
            {
                "name": hit.full_name,
                "kind": words(hit.type),
                "value": f"{hit.type}:{hit.full_name}" if len(wanted) > 1 else hit.full_name,
                "address": links.entity(hit.id),
            }
            for hit in hits
        ]
    )


@router.get("/browse/{group}", role="reader")
def browse(call: Call, group: Group, offset: Whole = 0) -> Response:
    with call.session.view() as view:
        total, found = view.roots(_types_in(view.model, group), offset, _CARDS)
        cards = [(e, *view.contents(e.id, view.model.types, 0, _ON_A_CARD)) for e in found]
    page = Page(cards, total, offset, _CARDS, lambda n: links.to(f"/browse/{group}", offset=n))
    tabs = [(each.title(), f"/browse/{each}") for each in _GROUPS]
    return rendering.page(call, "browse.html", group=group, cards=page, tabs=tabs)
