"""Saving what a person has typed into the form of an entity or a column."""

from collections.abc import Iterable

import msgspec

from kg.errors import RefusedError
from kg.findings import Finding
from kg.model import forms
from kg.model.forms import OWN, Input
from kg.operations.base import ReadModifyWrite, Session
from kg.operations.editing import Edit
from kg.operations.view import View


class Typed(msgspec.Struct, frozen=True):
    """A form as it was sent."""

    texts: dict[str, list[str]]
    was: dict[str, str]
    """The `fingerprint` of each input when the form was opened."""

    def changed(self, inputs: Iterable[Input]) -> list[tuple[Input, tuple[str, ...]]]:
        """The inputs that the person has changed or added, with their texts."""
        known = {each.key: each for each in inputs}
        added = {key: Input(key) for key in self.was if key.startswith(OWN) and key not in known}
        sent = (each for each in (known | added).values() if each.key in self.was)
        found = ((each, each.tidy(self.texts.get(each.key, ()))) for each in sent)
        return [(e, texts) for e, texts in found if forms.fingerprint(texts) != self.was[e.key]]


class SaveForm(ReadModifyWrite[None], frozen=True):
    """Stores the inputs that were changed, unless someone else has changed one meanwhile."""

    ref: str
    typed: Typed

    def run(self, view: View, session: Session) -> None:
        subject = view.find(self.ref)
        inputs = forms.inputs_of(subject, view.entity)
        changed = [
            (each, texts) for each, texts in self.typed.changed(inputs) if texts != each.texts
        ]
        stale = [e for e, _ in changed if forms.fingerprint(e.texts) != self.typed.was[e.key]]
        if stale:
            raise RefusedError([*map(_conflict, stale)])
        if changed:
            session.run(Edit(subject.iri, values=forms.as_record(changed)))


def _conflict(stale: Input) -> Finding:
    theirs = ", ".join(stale.texts) or "(nothing)"
    cure = "Save again to put yours in its place."
    return Finding(f"Someone has changed it meanwhile, to: {theirs}\n{cure}", f"/{stale.key}")
