"""The page that gives many search results or columns the same tags, terms, owners or domain."""

from functools import lru_cache

import msgspec
from starlette.responses import Response

from kg import ProposedError, RefusedError, UsageError
from kg.model import identity, names
from kg.model.finder import Subject
from kg.operations.editing import Edit
from kg.operations.view import View

from ..http.bodies import Body
from ..http.calls import Call
from ..http.page_requests import local
from ..http.parameters import convert
from . import refusals, rendering
from .editing import note_denial

router = rendering.router()

MOST_SELECTED = 1000


class _Selection(msgspec.Struct, frozen=True):
    """Each field of the form may be repeated, or left out."""

    ref: tuple[str, ...] = ()
    """The id of an entity, or the IRI of a column."""
    search: tuple[str, ...] = ()
    """A search whose results are all selected."""
    filter: tuple[str, ...] = ()
    """The facets that are chosen in that search."""
    back: tuple[str, ...] = ("/",)
    verb: tuple[str, ...] = ()
    """`apply` or `remove`. Without it, the form is only shown."""
    tags: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()

    def names(self, field: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, map(str.strip, getattr(self, field)))))

    def operation(self) -> Edit:
        tags, terms, owners, domains = map(self.names, ("tags", "terms", "owners", "domains"))
        if not self.ref:
            raise UsageError("Nothing is selected. Go back, and tick what you want to change.")
        if not (tags or terms or owners or domains):
            raise UsageError("Choose a tag, a term, an owner or a domain first.")
        first, others = self.ref[0], self.ref[1:]
        if self.verb == ("remove",):
            return Edit(
                first,
                others=others,
                remove_tags=tags,
                remove_terms=terms,
                remove_owners=owners,
                remove_domains=domains,
            )
        return Edit(
            first,
            others=others,
            tags=tags,
            terms=terms,
            owners=owners,
            domains=domains,
            replace=True,
        )

    def fits(self, subject: Subject) -> bool:
        """Whether it has every field that is to be changed. A column has only tags and terms."""
        wanted = {name for name in ("owners", "domains") if self.names(name)}
        wanted |= {"tags"} if self.names("tags") or self.names("terms") else set()
        fields = {"tags"} if subject.path else subject.entity.type.structure.fields.keys()
        return wanted <= fields and not subject.entity.deleted

    def way_back(self, outcome: str = "") -> str:
        address = local(self.back[0])
        return f"{address}{'&' if '?' in address else '?'}{outcome}" if outcome else address


def _subjects(view: View, selection: _Selection) -> list[Subject]:
    """What has been erased since it was selected is left out."""
    refs, total = selection.ref, len(selection.ref)
    if selection.search:
        found = view.search(selection.search[0], MOST_SELECTED, 0, selection.filter)
        refs, total = tuple(hit.id for hit in found.hits), found.total
    if total > MOST_SELECTED:
        raise UsageError(f"At most {MOST_SELECTED:,} can be changed at once. Narrow the search.")
    lookup = lru_cache(None)(view.entity)
    held = ((lookup(identity.parse_id(ref.partition("#")[0]) or ""), ref) for ref in refs)
    return [Subject(entity, tuple(identity.path_of(ref))) for entity, ref in held if entity]


@router.post("/selection", role="editor", pool="bulk")
def change_selected(call: Call, body: Body) -> Response:
    selection = convert(rendering.read_lists(body), _Selection)
    with call.session.view() as view:
        subjects = _subjects(view, selection)
    cause, unfit = "", [each for each in subjects if not selection.fits(each)]
    try:
        if selection.verb and unfit:
            named = names.first_few([each.full_name for each in unfit], 10)
            raise UsageError(
                f"This change does not apply to {named}.\n"
                f"{'They are' if unfit[1:] else 'It is'} unticked now. Try again for the others."
            )
        if selection.verb:
            call.session.run(selection.operation())
            if not call.warnings:
                return rendering.see_other(selection.way_back(f"changed={len(selection.ref)}"))
    except ProposedError as held:
        return rendering.see_other(selection.way_back(f"proposed={held.number}"))
    except (RefusedError, UsageError) as error:
        note_denial(call, error)
        cause = refusals.cause(error)
    return rendering.page(
        call,
        "forms/selection.html",
        selection=selection,
        subjects=subjects,
        unfit={each.iri for each in unfit},
        cause=cause,
        warnings=call.warnings,
    )
