"""The home page, search with its facets and suggestions, and browsing."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Literal, get_args

import msgspec
from starlette.responses import Response

from kg import SearchResult, UsageError
from kg.model.forms import CREATED
from kg.model.model import Model
from kg.model.names import loosen, words
from kg.model.search_syntax import filter_for
from kg.model.types import USER
from kg.operations.entities import Search
from kg.operations.pages import ListNewcomers, ListRecentChanges

from ..http import responses
from ..http.calls import Call
from ..http.parameters import Whole
from . import links, rendering
from .links import Page
from .selection import MOST_SELECTED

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
_HITS, _CARDS, _ON_A_CARD, _SUGGESTIONS, _RECENT = 20, 60, 8, 8, 8
_BROWSED = 200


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
def search(
    call: Call,
    q: str = "",
    f: tuple[str, ...] = (),
    offset: Whole = 0,
    proposed: Whole | None = None,
    changed: Whole | None = None,
) -> Response:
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
        here=_search_at(q, f, offset or None),
        all_selected=text if len(found.hits) < found.total <= MOST_SELECTED else None,
        proposed=proposed,
        changed=changed,
    )


def _search_at(q: str, chosen: tuple[str, ...], offset: int | None) -> str:
    return links.to("/search", q=q, f=chosen, offset=offset)


@router.get("/suggest", role="reader", pool="projected")
def suggest(
    call: Call,
    q: Annotated[str, msgspec.Meta(max_length=10_000)] = "",
    types: str = "",
    creates: bool = False,
) -> Response:
    """Suggestions for a field, or without `q` a list to browse. `types` are separated by spaces.

    With `creates`, an editor also gets what the catalog lacks: those who have signed in and are no
    user yet, and the offer to create something of that name.
    """
    typed, creates = q.strip(), creates and call.caller.may("editor")
    with call.session.view() as view:
        wanted = view.model.expand_targets(tuple(types.split())) if types.strip() else frozenset()
        among = f"type:({' OR '.join(sorted(wanted))}) " if wanted else ""
        text, limit = (f"{among}({q}", _SUGGESTIONS) if typed else (among, _BROWSED)
        try:
            hits = view.search(text, limit, 0).hits
        except UsageError:  # The search itself will say what is wrong.
            hits = []
        newcomers = ListNewcomers().run(view) if creates and USER in wanted else []
        found = [(hit.type, hit.full_name, links.entity(hit.id)) for hit in hits]
        if "@" in typed and USER in wanted:
            with suppress(UsageError):  # An email address names its user, who needs no twin.
                user = view.find_entity(typed, [USER])
                found, creates = [(USER, user.full_name, links.entity(user.id))], False
    alike = [name for name in newcomers if typed.casefold() in name.casefold()]
    found += ((USER, name, "") for name in alike[:limit])
    if not typed:
        found.sort(key=lambda each: each[1].casefold())
    elif wanted:
        found.sort(key=lambda each: not _is_called(each[1], typed))
    suggestions = [
        {
            "name": name,
            "kind": words(kind),
            "value": f"{kind}:{name}" if len(wanted) > 1 else name,
            "address": address,
        }
        for kind, name, address in found
    ]
    is_taken = any(
        _is_called(each[key], typed) for each in suggestions for key in ("name", "value")
    )
    if creates and typed and not is_taken:
        suggestions += (_offer(kind, typed) for kind in CREATED if kind in wanted)
    return responses.json(suggestions)


def _is_called(full_name: str, typed: str) -> bool:
    """Whether that is its name, with or without those of its containers."""
    return f".{loosen(full_name)}".endswith(f".{loosen(typed)}")


def _offer(kind: str, name: str) -> dict[str, str]:
    address = links.to(f"/new/{kind}", name=name)
    return {"name": f"Create the {words(kind)} “{name}”…", "kind": "new", "creates": address}


@router.get("/browse/{group}", role="reader")
def browse(call: Call, group: Group, offset: Whole = 0) -> Response:
    with call.session.view() as view:
        total, found = view.roots(_types_in(view.model, group), offset, _CARDS)
        cards = [(e, *view.contents(e.id, view.model.types, 0, _ON_A_CARD)) for e in found]
    page = Page(cards, total, offset, _CARDS, lambda n: links.to(f"/browse/{group}", offset=n))
    tabs = [(each.title(), f"/browse/{each}") for each in _GROUPS]
    created = _GROUP_TYPES.get(group, ()) if call.caller.may("editor") else ()
    return rendering.page(call, "browse.html", group=group, cards=page, tabs=tabs, created=created)
