"""Makes a placeholder part of the user who has its email address."""

from collections.abc import Iterable

from kg.errors import RefusedError
from kg.findings import Finding
from kg.model import addresses
from kg.model.entities import Change, Entity
from kg.write import users
from kg.write.authorizer import WriteContext
from kg.write.draft import Draft
from kg.writing.moving import Mover


def gained(changes: Iterable[Change]) -> set[str]:
    """The addresses that users have now, and did not have before."""
    of_users = (c for c in changes if c.after.type.name == addresses.USER and not c.erased)
    return {each for c in of_users for each in users.held(c.after) - users.held(c.before)}


def named(oversight: WriteContext, draft: Draft, ids: Iterable[str]) -> set[str]:
    """Their addresses. Duplicates that are already stored are left to a writer who is free."""
    found = (draft[each] for each in ids) if not oversight.may_undo({addresses.USER}) else ()
    return {a for each in found if each.type.name == addresses.USER for a in users.held(each)}


def refuse(draft: Draft, new: Iterable[str]) -> None:
    """For a write that is no record, after the ledger has taken it."""
    for address in sorted(new):
        described = [*filter(users.has_record, draft.users_at(address))]
        if len(described) > 1:
            other, *_, user = sorted(described, key=lambda each: each.updated_at)
            raise RefusedError([_finding(user, users.taken(address, other))])


def join(draft: Draft, among: Iterable[str], author: str) -> list[Finding]:
    """Returns a warning for each that is joined, and for those that a person has to merge."""
    mover, warnings, gone = Mover(draft, author), [], set()
    for address in sorted(among):
        found = [each for each in draft.users_at(address) if each.id not in gone]
        if len(found) < 2:
            continue
        kept, *others = sorted(found, key=_precedence)
        is_clear = not users.has_record(others[0])
        for other in others:
            if is_clear and addresses.of(other) <= addresses.of(kept):
                mover.join(other, kept)
                gone.add(other.id)
                message = f"it had the address of the {kept}, and is now part of that user."
            else:
                cure = f"catagraph merge {other.typed_name!r} {kept.typed_name!r}"
                message = f"the {kept} also has {address}. If they are one person, run: {cure}"
            warnings.append(_finding(other, message))
    mover.finish()
    return warnings


def _precedence(user: Entity) -> tuple[bool, bool, str]:
    return not users.has_record(user), addresses.is_address(user.document["name"]), user.id


def _finding(user: Entity, message: str) -> Finding:
    return Finding(message, "/email", user.full_name, user.type.name)
