"""Search, with its facets and suggestions."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

import msgspec
from starlette.responses import Response

from kg import SearchResult, UsageError
from kg.model.forms import CREATED
from kg.model.names import loosen, words
from kg.model.search_syntax import filter_for
from kg.model.types import USER
from kg.operations.entities import Search
from kg.operations.pages import ListNewcomers

from ..http import responses
from ..http.calls import Call
from ..http.parameters import Whole
from . import links, rendering
from .links import Page
from .selection import MOST_SELECTED

router = rendering.router()

_HITS, _SUGGESTIONS, _BROWSED = 20, 8, 200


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
