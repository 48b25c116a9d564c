"""The pages that create an entity and change its fields. Their forms come from its JSON Schema."""

import re
import secrets
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec
from starlette.responses import Response

from kg import Finding, NotFoundError, ProposedError, RefusedError, UsageError
from kg.model import forms, identity, names
from kg.model.documents import places
from kg.model.entities import Entity
from kg.model.finder import Subject
from kg.model.forms import CREATED, OWN, Input
from kg.model.statements import EDITS, PEOPLE, SYSTEM, WEB
from kg.model.types import EntityType
from kg.operations.base import Operation
from kg.operations.editing import Create, Delete, Edit, Rename, Undelete
from kg.operations.forms import SaveForm, Typed
from kg.operations.view import View

from ..http.bodies import Body
from ..http.calls import Call
from ..http.parameters import Whole
from . import browse, links, overview, refusals, rendering
from .editing import note_denial
from .entities import EntityHeader
from .overview import Editing, PageState

router = rendering.router()

_WAS = "was:"
"""Starts the name of the hidden field that holds an input's fingerprint."""


@dataclass(frozen=True, slots=True)
class EntityForm:
    """What a template shows of a form: each input, with what was typed and why it was refused."""

    inputs: list[Input]
    typed: dict[str, tuple[str, ...]] = field(default_factory=dict)
    causes: list[tuple[str, str]] = field(default_factory=list)
    was: dict[str, str] = field(default_factory=dict)
    """The fingerprints that it was sent with."""
    id: str = field(default_factory=lambda: f"f{secrets.token_hex(3)}")
    """Keeps the ids of its elements apart from those of a form that it opens over."""

    @classmethod
    def refused(cls, inputs: list[Input], typed: Typed, why: list[tuple[str, str]]) -> "EntityForm":
        changed = typed.changed(inputs)
        added = [each for each, _ in changed if each not in inputs]
        return cls(inputs + added, {each.key: texts for each, texts in changed}, why, typed.was)

    def fingerprint(self, each: Input) -> str:
        """What someone else has changed under a typed text is a conflict until it was shown."""
        is_unseen = each.key in self.typed and not self.causes_at(each.key)
        return self.was[each.key] if is_unseen else forms.fingerprint(each.texts)

    def causes_at(self, key: str) -> list[str]:
        return [text for path, text in self.causes if f"{path}/".startswith(f"/{key}/")]

    def other_causes(self, *keys: str) -> str:
        """Those that belong to no input, nor to one of these keys."""
        placed = {t for key in (*keys, *(e.key for e in self.inputs)) for t in self.causes_at(key)}
        return "\n".join(text for _, text in self.causes if text not in placed)


def _causes(call: Call, error: RefusedError | UsageError, *about: str) -> list[tuple[str, str]]:
    """Why a form is shown again: for each path of a field, what is wrong there."""
    note_denial(call, error)
    if not isinstance(error, RefusedError):
        return [("", refusals.cause(error))]
    by_path: dict[str, list[Finding]] = {}
    for each in error.findings:
        by_path.setdefault(each.path, []).append(each)
    about = about or (error.findings[0].entity or "",)
    return [(path, refusals.cause(RefusedError(found), *about)) for path, found in by_path.items()]


def _typed(sent: dict[str, list[str]]) -> Typed:
    was = {key.removeprefix(_WAS): held[0] for key, held in sent.items() if key.startswith(_WAS)}
    name, value = (_one(sent, f"new:{each}") for each in ("name", "value"))
    if name and value:
        return Typed(sent | {OWN + name: [value]}, {OWN + name: forms.fingerprint(())} | was)
    return Typed(sent, was)


def _require_whole_property(sent: dict[str, list[str]]) -> None:
    if bool(_one(sent, "new:name")) != bool(_one(sent, "new:value")):
        raise UsageError("A new property needs both a name and a value.")


def _one(sent: dict[str, list[str]], name: str) -> str:
    return sent.get(name, [""])[0].strip()


def _stored(call: Call, entity_id: str, column: str = "") -> Response:
    if call.warnings:
        return overview.render(call, entity_id, PageState(column=column), Editing())
    return rendering.see_other(links.entity(entity_id, column=column) + "#column" * bool(column))


def _created_type(call: Call, name: str) -> EntityType:
    if name not in CREATED:
        raise NotFoundError(f'The pages create no "{name}". They create: {", ".join(CREATED)}.')
    with call.session.view() as view:
        return view.model.types[name]


def _new_page(call: Call, kind: EntityType, form: EntityForm, **shown: Any) -> Response:
    holders = [each.name for each in (kind.container, kind.nesting_type) if each]
    shown |= {"kind": kind, "holders": holders, "group": browse.group_of(kind.name)}
    return rendering.page(call, "forms/new.html", form=form, **shown)


@router.get("/new/{type}", role="editor")
def new(
    call: Call, type_: str, name: str = "", parent: str = "", proposed: Whole | None = None
) -> Response:
    """`name` may be a full name, as it was typed into a picker."""
    kind = _created_type(call, type_)
    if kind.nests and not parent and len(parts := names.split(name)) > 1:
        parent, name = names.join(parts[:-1]), parts[-1]
    form = EntityForm(forms.inputs_for_new(kind))
    return _new_page(call, kind, form, name=name, parent=parent, proposed=proposed, taken=None)


@router.post("/new/{type}", role="editor", pool="write")
def create(call: Call, body: Body, type_: str) -> Response:
    kind, sent = _created_type(call, type_), rendering.read_lists(body)
    name, parent, typed = _one(sent, "name"), _one(sent, "parent"), _typed(sent)
    inputs = forms.inputs_for_new(kind)
    try:
        values = forms.as_record(typed.changed(inputs))
        made = call.session.run(Create(kind.name, name, parent or None, values))
    except ProposedError as held:
        return rendering.see_other(links.to(f"/new/{kind.name}", proposed=held.number))
    except (RefusedError, UsageError) as error:
        form = EntityForm.refused(inputs, typed, _causes(call, error))
        found = error.findings if isinstance(error, RefusedError) else ()
        taken = next((each.entity for each in found if each.path == "/name"), None)
        return _new_page(call, kind, form, name=name, parent=parent, proposed=None, taken=taken)
    return _stored(call, made["id"])


def _subject(view: View, ref: str, column: str) -> Subject:
    entity = view.find_entity(ref)
    return view.find(identity.iri(entity.id, names.split(column))) if column else Subject(entity)


def _edit_page(
    call: Call, ref: str, column: str, sent: dict[str, list[str]], why: list[tuple[str, str]]
) -> Response:
    with call.session.view() as view:
        subject = _subject(view, ref, column)
        entity, place = subject.entity, subject.place
        inputs = forms.inputs_of(subject, view.entity)
        # A record of one column has it at position 0, and the stored entity at its own.
        in_column = re.compile("^" + re.sub(r"/\d+", r"/\\d+", place.pointer))
        why = [(in_column.sub("", path), text) for path, text in why]
        name, value = _one(sent, "new:name"), _one(sent, "new:value")
        return rendering.page(
            call,
            "forms/edit.html",
            header=EntityHeader.of(view, entity),
            tab="Edit",
            column=names.join(subject.path) if subject.path else "",
            name=place.value["name"],
            form=EntityForm.refused(inputs, _typed(sent), why),
            unfinished=("", "") if name and value else (name, value),
            takes_others=forms.takes_other_properties(place.structure),
            edited=_edited_fields(view, subject),
            is_created=entity.type.name in CREATED,
        )


def _edited_fields(view: View, subject: Subject) -> list[str]:
    """The fields in which people overrule the entity's sources, if it has any."""
    entity = subject.entity
    said = {each.key: each.body for each in view.statements(entity.id)}
    if {source for source, _ in said} <= {PEOPLE, SYSTEM, WEB}:
        return []
    edits = places(entity.type.structure, said.get((PEOPLE, EDITS), {}), entity.iri)
    keys = (key for each in edits if each.node == subject.iri for key in each.value)
    edited = {key.removeprefix("-") for key in keys} - {"name"}
    fields = subject.place.structure.fields.values()
    return [each.name for each in fields if each.name in edited and not each.is_nested]


@router.get("/entity/{ref}/edit", role="editor")
def edit(call: Call, ref: str, column: str = "") -> Response:
    return _edit_page(call, ref, column, {}, [])


@router.post("/entity/{ref}/edit", role="editor", pool="write")
def save(call: Call, body: Body, ref: str, column: str = "") -> Response:
    sent = rendering.read_lists(body)
    with call.session.view() as view:
        subject = _subject(view, ref, column)
    entity = subject.entity
    try:
        _require_whole_property(sent)
        call.session.run(SaveForm(subject.iri, _typed(sent)))
    except ProposedError as held:
        return rendering.see_other(links.entity(entity.id, proposed=held.number))
    except (RefusedError, UsageError) as error:
        why = _causes(call, error, entity.full_name, subject.full_name)
        return _edit_page(call, entity.id, column, sent, why)
    return _stored(call, entity.id, column)


class _Action(msgspec.Struct, frozen=True):
    verb: Literal["rename", "reset", "delete", "restore"]
    value: str = ""
    """The new name, or the field to reset."""
    column: str = ""
    """The column to rename or reset, which may have gone."""

    def operation(self, entity: Entity) -> Operation[Any]:
        ref = f"{entity.typed_name}.{self.column}" if self.column else entity.id
        match self.verb:
            case "rename":
                return Rename(ref, self.value.strip())
            case "reset":
                return Edit(ref, reset=(self.value,))
            case "delete":
                return Delete(entity.id, recursive=True)
            case "restore":
                return Undelete(entity.id)


@router.post("/entity/{ref}/actions", role="editor", pool="write")
def act(call: Call, body: Body, ref: str) -> Response:
    action = rendering.read_form(body, _Action)
    with call.session.view() as view:
        entity = view.find_entity(ref, deleted=True)
    try:
        call.session.run(action.operation(entity))
    except ProposedError as held:
        return rendering.see_other(links.entity(entity.id, proposed=held.number))
    except RefusedError as error:
        raise UsageError(refusals.cause(error, entity.full_name)) from error
    return _stored(call, entity.id)
