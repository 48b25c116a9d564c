"""References in the past: by the names of the time, or else by today's."""

from collections.abc import Collection
from contextlib import suppress

from kg.errors import NotFoundError
from kg.ledger.past import PastLedger
from kg.model.finder import Ref, Subject, find
from kg.model.times import iso


def find_then(
    past: PastLedger, ref: Ref, types: Collection[str] | None = None, *, deleted: bool = False
) -> Subject:
    """The one thing that a reference means, as it was."""
    when = f"as of {iso(past.time)}"
    with suppress(NotFoundError):
        return find(past, ref, types, deleted=deleted)
    try:
        found = find(past, ref, types, deleted=True)
    except NotFoundError as error:
        try:
            today = find(past.present, ref, types, deleted=True)
        except NotFoundError:
            raise NotFoundError(f"As of {iso(past.time)}: {error}") from None
        try:
            found = find(past, today.iri, deleted=True)
        except NotFoundError:
            raise _missing(today, f"did not exist {when}") from None
    if found.entity.deleted and not deleted:
        raise _missing(found, f"was deleted {when}")
    return found


def _missing(subject: Subject, cause: str) -> NotFoundError:
    name = subject.full_name if subject.path else f"The {subject.entity}"
    cure = f"For its times, run: history {subject.entity.typed_name}"
    return NotFoundError(f"{name} {cause}. {cure}")
