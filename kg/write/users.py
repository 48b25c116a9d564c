"""Keeps to one user for each email address, and joins a placeholder to the user who has it."""

from collections.abc import Iterable, Iterator

from kg.errors import RefusedError
from kg.findings import Finding
from kg.model import names
from kg.model.entities import Change, Entity
from kg.model.references import locate
from kg.model.statements import PLACEHOLDER
from kg.model.structure import Document
from kg.model.types import USER
from kg.write.draft import Cause, Draft
from kg.write.moves import EntityMover
from kg.write.schema import FaultError, Submission

LASTING = ("email", "displayName")
"""The fields of a placeholder that stay when its source names the user again without them."""
_GIVING_RIGHTS = ["domain", "glossary", "team"]


def has_record(user: Entity) -> bool:
    return bool(user.version) and PLACEHOLDER not in user.document


def meant_by(
    draft: Draft, name: str, found: Entity | None, known: Document
) -> tuple[Entity | None, str, Document]:
    """Resolves an owner who is given with a name and an email.

    `found` is the entity of that name, and `known` holds the email. Returns the user if there is
    one, and the name and the fields for a placeholder otherwise.
    """
    if not (given := names.addresses_among(known.get("email"))) or (
        found and found.type.name != USER
    ):
        return found, name, known
    own = draft.addresses(found) if found else names.addresses_among(names.split(name)[0])
    if given <= own and not (found and found.deleted):
        return found, name, known
    holders = draft.users_at(known["email"])
    if (
        found
        and not own
        and (has_record(found) or found.id in draft.described)
        and not any(map(has_record, holders))
    ):
        return found, name, known
    if not holders and (given <= own or not own):
        return found, name, known
    written = names.split(name)[0]
    shown = {} if names.is_address(written) else {"displayName": written}
    holder = max(holders, key=has_record, default=None)
    return holder, names.quote(known["email"]), known | shown


def rename_namesake(draft: Draft, submission: Submission) -> Iterator[Finding]:
    """Renames a placeholder that has a record's name, and is someone else.

    That is one with another address, or one whose address may approve if the record lacks it.
    """
    body = submission.record.body
    if submission.type.name != USER or body.get(PLACEHOLDER) or "id" in body:
        return
    other = locate(draft, submission.type, names.split(submission.name), exact=True)
    if not other or PLACEHOLDER not in other.document:
        return
    own, given = other.addresses, names.addresses_among(body.get("email"))
    if own in (given, set()) or names.is_address(other.document["name"]):
        return
    if given or draft.ledger.referring(other.id, _GIVING_RIGHTS, fields_only=False):
        name = names.quote(other.document["email"])
        if locate(draft, other.type, names.split(name), exact=True):
            name = names.quote(f"{other.document['name']} ({other.document['email']})")
        draft.rename(other, name, Cause(other.id, submission.record.source))
        message = f"a placeholder with another address had this name. It is now the user {name}."
        yield submission.finding("/email", message)


def duplicate_faults(
    draft: Draft, placed: dict[Submission, Entity]
) -> dict[Submission, FaultError]:
    """Notes the emails of a batch's records, and refuses those that another user has."""
    users = {each: user for each, user in placed.items() if user.type.name == USER}
    for submission, user in users.items():
        body = submission.record.body
        if "email" in body and not (body.get(PLACEHOLDER) and has_record(user)):
            draft.note_email(user, body["email"])
    faults = {}
    for submission, user in users.items():
        if submission.record.body.get(PLACEHOLDER):
            continue
        for address in sorted(draft.addresses(user) - live_addresses(draft.stored(user.id))):
            for other in draft.users_at(address):
                had_it = has_record(other) and address in live_addresses(draft.stored(other.id))
                if other.id != user.id and (had_it or other.id in draft.described):
                    faults[submission] = FaultError("/email", _taken(address, other))
        draft.described.add(user.id)
    return faults


def live_addresses(user: Entity | None) -> set[str]:
    return user.addresses if user and not user.deleted else set()


def _taken(address: str, other: Entity) -> str:
    return (
        f"{address} is the address of the {other}, and one address is one user. "
        "Use that user's name, merge the two, or give another address."
    )


def new_addresses(changes: Iterable[Change]) -> set[str]:
    """The addresses that users have now, and did not have before."""
    of_users = (c for c in changes if c.after.type.name == USER and not c.erased)
    return {each for c in of_users for each in live_addresses(c.after) - live_addresses(c.before)}


def refuse_duplicates(draft: Draft, new: Iterable[str]) -> None:
    """Raises if two users with records have one of these addresses. Call it after the append."""
    for address in sorted(new):
        described = [*filter(has_record, draft.users_at(address))]
        if len(described) > 1:
            other, *_, user = sorted(described, key=lambda each: each.updated_at)
            raise RefusedError([user.finding(_taken(address, other), "/email")])


def join(draft: Draft, among: Iterable[str], author: str) -> list[Finding]:
    """Joins users who share an address. Warns of each, and of those a person has to merge."""
    mover, warnings, gone = EntityMover(draft, author), [], set()
    for address in sorted(among):
        found = [each for each in draft.users_at(address) if each.id not in gone]
        if len(found) < 2:
            continue
        kept, *others = sorted(found, key=_precedence)
        is_clear = not has_record(others[0])
        for other in others:
            if is_clear and other.addresses <= kept.addresses:
                mover.join(other, kept)
                gone.add(other.id)
                message = f"it had the address of the {kept}, and is now part of that user."
            else:
                cure = f"catagraph merge {other.typed_name!r} {kept.typed_name!r}"
                message = f"the {kept} also has {address}. If they are one person, run: {cure}"
            warnings.append(other.finding(message, "/email"))
    mover.finish()
    return warnings


def _precedence(user: Entity) -> tuple[bool, bool, str]:
    return not has_record(user), names.is_address(user.document["name"]), user.id
