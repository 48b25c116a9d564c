"""Search, with its facets and suggestions."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

import msgspec
from starlette.responses import Response

from kg import Hit, SearchResult, UsageError
from kg.model.forms import CREATED
from kg.model.icons import icon
from kg.model.names import loosen, split, words
from kg.model.search_marks import pieces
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
from .wording import heading

router = rendering.router()

_HITS, _SUGGESTIONS, _BROWSED = 20, 8, 200
_TITLES = {"kind": "Kind of table", "project": "dbt project"}


@dataclass(frozen=True, slots=True)
class Choice:
    """A value of a facet, or another filter that the address has."""

    term: str
    label: str
    address: str
    """The URL of the search with this choice toggled."""
    count: int = 0
    is_chosen: bool = True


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
    f = tuple(dict.fromkeys(filter(None, f)))
    try:
        found = call.session.run(Search(q, _HITS, offset, f, health=True))
    except UsageError as error:
        found = SearchResult(0, [], {}, [str(error)])
    facets = {
        _TITLES.get(facet) or heading(facet): [*_choices(q, f, facet, found)]
        for facet, counts in found.facets.items()
        if counts
    }
    labels = {e.term: f"{title}: {e.label}" for title, some in facets.items() for e in some}
    return rendering.page(
        call,
        "search.html",
        q=q,
        chosen=[Choice(term, labels.get(term, term), _toggled(q, f, term)) for term in f],
        hits=Page(found.hits, found.total, offset, _HITS, lambda n: _search_at(q, f, n)),
        words=found.words,
        facets=facets,
        corrections=found.corrections,
        respelt=lambda typed, taken: _search_at(_respelt(q, typed, taken), f),
        warnings=[each for each in found.warnings if each not in map(str, found.corrections)],
        here=_search_at(q, f, offset or None),
        all_selected=(q or "*") if len(found.hits) < found.total <= MOST_SELECTED else None,
        proposed=proposed,
        changed=changed,
    )


def _choices(q: str, chosen: Sequence[str], facet: str, found: SearchResult) -> Iterator[Choice]:
    for value, count in found.facets[facet].items():
        term, label = filter_for(facet, value), found.labels.get(facet, {}).get(value, value)
        label = heading(label) if facet in ("type", "kind") else label
        yield Choice(term, label, _toggled(q, chosen, term), count, term in chosen)


def _toggled(q: str, chosen: Sequence[str], term: str) -> str:
    others = [each for each in chosen if each != term]
    return _search_at(q, others if term in chosen else [*others, term])


def _respelt(q: str, typed: str, taken: str) -> str:
    """`typed` has lost its letter case if it is only a part of a word."""
    return re.sub(re.escape(typed), lambda _: taken, q, count=1, flags=re.IGNORECASE)


def _search_at(q: str, chosen: Sequence[str], offset: int | None = None) -> str:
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
            result = view.search(text, limit, 0)
        except UsageError:  # The search itself will say what is wrong.
            result = SearchResult(0, [], {}, [])
        newcomers = ListNewcomers().run(view) if creates and USER in wanted else []
        found = [_Suggestion.of(hit) for hit in result.hits]
        if "@" in typed and USER in wanted:
            with suppress(UsageError):  # An email address names its user, who needs no twin.
                user = view.find_entity(typed, [USER])
                named = _Suggestion(USER, user.full_name, user.display_name, USER, user.id)
                found, creates = [named], False
    alike = [name for name in newcomers if typed.casefold() in name.casefold()]
    found += (_Suggestion(USER, name, name, USER) for name in alike[:limit])
    if not typed:
        found.sort(key=lambda each: (each.path.casefold(), each.name.casefold()))
    elif wanted:
        found.sort(key=lambda each: not each.is_called(typed))
    looks = Counter(each.look for each in found)
    suggestions: list[Mapping[str, object]] = [
        {
            "name": each.full_name,
            "value": f"{each.type}:{each.full_name}" if len(wanted) > 1 else each.full_name,
            "address": each.id and links.entity(each.id),
            "pieces": pieces(each.name, result.words),
            "path": each.full_name if looks[each.look] > 1 or each.hides(typed) else each.path,
            "kind": each.kind,
            "icon": icon(each.kind),
        }
        for each in found
    ]
    if creates and typed and not any(each.is_called(typed) for each in found):
        suggestions += (_offer(kind, typed) for kind in CREATED if kind in wanted)
    return responses.json(suggestions)


@dataclass(frozen=True, slots=True)
class _Suggestion:
    type: str
    full_name: str
    name: str
    kind: str
    id: str = ""
    """Empty for someone who has signed in and is no user yet."""
    path: str = ""

    @classmethod
    def of(cls, hit: Hit) -> "_Suggestion":
        name, path = hit.name, " / ".join(hit.path)
        if hit.type in ("tag", "glossaryTerm"):  # They say little without their containers.
            name, path = ".".join((*hit.path, name)), ""
        return cls(hit.type, hit.full_name, name, hit.kinds[0], hit.id, path)

    @property
    def look(self) -> tuple[str, str, str]:
        """Those that look alike are told apart by their full names."""
        return self.name, self.path, self.kind

    def hides(self, typed: str) -> bool:
        """Whether its own name was typed, and its display name is another."""
        return loosen(split(self.full_name)[-1]) == loosen(typed) and (
            loosen(typed) not in loosen(self.name)
        )

    def is_called(self, typed: str) -> bool:
        """By its display name, or by its name with or without its containers and type."""
        full_names = (self.full_name, f"{self.type}:{self.full_name}")
        return loosen(self.name) == loosen(typed) or any(
            f".{loosen(each)}".endswith(f".{loosen(typed)}") for each in full_names
        )


def _offer(kind: str, name: str) -> dict[str, str]:
    address = links.to(f"/new/{kind}", name=name)
    return {"name": f"Create the {words(kind)} “{name}”…", "kind": "new", "creates": address}
