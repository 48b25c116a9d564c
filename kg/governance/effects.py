"""What a write would do, in the form that its owners are shown."""

import re
from collections.abc import Sequence

from kg.model import identity, samples
from kg.model.contracts import FLAG
from kg.model.entities import Change, ChangeKind
from kg.model.history import differences
from kg.model.presentation import Lookup, full_names, present
from kg.model.proposals import Effect

_IN_ITS_HEADING = {"entityType", "id", "name", "fullyQualifiedName", "deleted"}
_HIDDEN = "(secret)"
_REFERENCE = re.compile(f"{identity.SCHEME}([0-9a-f-]{{36}})")


def effect_of(change: Change, lookup: Lookup) -> Effect:
    before, after = change.before, change.after
    name = " -> ".join(full_names(before or after, lookup))
    if change.kind in (ChangeKind.ERASED, ChangeKind.DELETED):
        return Effect(after.type.name, name, change.kind, [], after.id)
    structure = after.type.structure
    old, new = present(before, lookup) if before else {}, present(after, lookup)
    for secret in (each.name for each in structure.fields.values() if each.secret):
        if (before and before.document.get(secret)) != after.document.get(secret):
            new[secret] = _HIDDEN
    left_out = {"deleted", "name"} if before else _IN_ITS_HEADING
    changes = [each for each in differences(structure, old, new) if each.field not in left_out]
    return Effect(after.type.name, name, change.kind, changes, after.id, _mentions(change))


def _mentions(change: Change) -> tuple[str, ...]:
    """A tag and a column are shown by name alone, and a contract's flag describes its asset."""
    old, new = change.before.document if change.before else {}, change.after.document
    changed = differences(change.after.type.structure, old, new)
    told = [(each.old, each.new) for each in changed]
    if any(each.field == FLAG for each in changed):
        told.append((old.get("entity"), new.get("entity")))
    return tuple(sorted(set(_REFERENCE.findall(repr(told)))))


def gist(effects: list[Effect]) -> Sequence[object]:
    """Is the same for two tries of one write, unless the catalog has changed under it.

    What the write sets is left out, since each try gives new entities other ids. So is a
    sample, which any write masks if it was stored unmasked.
    """

    def changed(effect: Effect) -> list[tuple[str, str]]:
        return [(c.field, repr(c.old)) for c in effect.changes if c.route[0] != samples.FIELD]

    return sorted((each.type, each.name, each.kind, changed(each)) for each in effects)
