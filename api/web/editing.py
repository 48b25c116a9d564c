"""What an editor changes on an entity's page. A refusal goes back to its field."""

from collections.abc import Callable
from typing import Literal

from starlette.responses import Response

from api.http.bodies import Body
from api.http.calls import Call
from api.web import overview, rendering
from api.web.overview import Editing, PageState
from kg import DeniedError, NotFoundError, ProposedError, RefusedError, UsageError
from kg.model import identity, names
from kg.model.documents import named_parts
from kg.model.finder import Subject, find, find_entity
from kg.model.presentation import present, reference
from kg.model.records import Record
from kg.model.statements import EDITS, PEOPLE
from kg.model.types import LINEAGE
from kg.writing.piecemeal import Piecemeal
from kg.writing.requests import Edit

router = rendering.router()


class _Form(PageState, frozen=True, kw_only=True):
    field: Literal["description", "tags", "terms", "owners", "upstream", "downstream"]
    value: str = ""
    """What was typed."""
    remove: str | None = None
    """The id of a member to take away. If it is empty, what was typed is."""
    was: str = ""
    """The fingerprint of the description that the form was opened on."""


@router.post("/entity/{ref}", role="editor", pool="write")
def edit(call: Call, body: Body, ref: str) -> Response:
    form, entity = rendering.read_form(body, _Form), find_entity(call.ledger, ref, deleted=True)
    write = _WRITES.get(form.field, _change_members)
    stays_open = None if form.field == "description" else form.field
    anchor = "#column" * bool(form.column)
    try:
        with call.ledger.write_lock:
            path = names.split(form.column) if form.column else []
            write(call, find(call.ledger, identity.iri(entity.id, path)), form)
    except ProposedError as proposed:
        return rendering.see_other(form.address(entity, proposed=proposed.number))
    except (RefusedError, UsageError) as error:
        if isinstance(error, DeniedError):
            call.note_denial(error, "POST /entity/{ref}")
        refused = Editing(form.field, form.value, _cause(error))
        return overview.render(call, entity.id, form, refused)
    if call.warnings:
        editing = Editing(stays_open or "")
        return overview.render(call, entity.id, form, editing, warnings=call.warnings)
    return rendering.see_other(form.address(entity, edit=stays_open) + anchor)


def _cause(error: RefusedError | UsageError) -> str:
    """The field is at hand, so its path is left out."""
    told = [each.message for each in error.findings] if isinstance(error, RefusedError) else []
    return "\n".join(text[:1].upper() + text[1:] for text in told or [str(error)])


def _describe(call: Call, subject: Subject, form: _Form) -> None:
    entity = subject.entity
    parts = named_parts(entity.type.structure, entity.document, entity.iri) if subject.path else {}
    today = (parts[subject.iri].value if subject.path else entity.document).get("description", "")
    if form.value.strip() == today.strip():
        return
    if overview.fingerprint(today) != form.was:
        raise UsageError(
            f"Someone has changed it meanwhile, to:\n{today or '(nothing)'}\n"
            "Save again to put yours in its place."
        )
    call.catalog.edit(subject.iri, Edit(description=form.value.strip()))


def _named(form: _Form) -> str:
    if not (name := form.remove or form.value.strip()):
        raise UsageError("Type a name first.")
    return name


def _change_members(call: Call, subject: Subject, form: _Form) -> None:
    added, removed = ([_named(form)], []) if form.remove is None else ([], [_named(form)])
    change = (
        Edit(owners=added, remove_owners=removed)
        if form.field == "owners"
        else Edit(tags=added, remove_tags=removed)
    )
    call.catalog.edit(subject.iri, change)


def _change_edge(call: Call, subject: Subject, form: _Form) -> None:
    ledger, writer = call.ledger, Piecemeal(call.writer)
    other = find_entity(ledger, _named(form), ledger.model.expand_targets(("asset",)))
    start, end = (other, subject.entity) if form.field == "upstream" else (subject.entity, other)
    edge = ledger.entity(identity.edge_id(start.id, end.id))
    if form.remove is not None:
        if edge is None or edge.deleted:
            raise NotFoundError(f"The {other} is not directly {form.field} of this.")
        writer.unlink(edge)
        return
    edited = edge and writer.as_stated(edge, (PEOPLE, EDITS))
    details = present(edited, ledger.entity).get("lineageDetails", {}) if edited else {}
    ends = {"fromEntity": reference(start), "toEntity": reference(end)}
    body = {"entityType": LINEAGE, **ends, "lineageDetails": details | {"source": "Manual"}}
    [outcome] = writer.put([Record(body, source=PEOPLE, part=EDITS, partial=True)])
    if outcome.refused:
        raise RefusedError(outcome.refused)


_WRITES: dict[str, Callable[[Call, Subject, _Form], None]] = {
    "description": _describe,
    "upstream": _change_edge,
    "downstream": _change_edge,
}
