"""Stops a write that would delete so much that it is more likely a mistake than news."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from kg.errors import RefusedError
from kg.findings import Finding
from kg.ledger.ledger import Ledger
from kg.model import names
from kg.model.entities import EXPIRES_AT, expiry_of
from kg.model.records import Snapshot
from kg.model.references import locate
from kg.model.statements import IMPLIED, NOTES, PLACEHOLDER, SYSTEM
from kg.write.draft import Draft
from kg.write.submissions import Submission
from kg.writing import lifecycle

ALWAYS_ALLOWED = 10


class GuardError(RefusedError):
    """`command` is what accepts the write of that source."""

    def __init__(self, source: str, loss: str, command: str | None) -> None:
        cure = f"accept it with: {command}" if command else "use --force."
        super().__init__([Finding(f"{loss}, so nothing was stored. If that is right, {cure}")])
        self.source = source
        self.command = command or "the same command, and --force"


@dataclass(frozen=True, slots=True)
class Size:
    assets: int
    edges: int

    @classmethod
    def of(cls, ledger: Ledger, source: str) -> "Size":
        """What the source stands by."""
        return cls(*ledger.count_stated(source, without_parts=(IMPLIED, PLACEHOLDER, *NOTES)))


def _is_too_many(lost: int, had: int) -> bool:
    return lost > max(ALWAYS_ALLOWED, had / 5)


def check_retirement(
    snapshot: Snapshot, before: Size, now: Size, going: Size, edges_between_staying: int
) -> None:
    """`now` is the size with the snapshot's additions, which make up for what is `going`."""
    source, had_edges = snapshot.source, before.edges - going.edges + edges_between_staying
    if going.assets > max(ALWAYS_ALLOWED, before.assets / 2) or _is_too_many(
        going.assets - (now.assets - before.assets), before.assets
    ):
        lost = f"{going.assets:,} of the {before.assets:,} assets"
    elif _is_too_many(edges_between_staying - (now.edges - before.edges), had_edges):
        lost = f"{edges_between_staying:,} of the {had_edges:,} edges"
    else:
        return
    raise GuardError(source, f'This would retire {lost} of the source "{source}"', snapshot.command)


def check_expiries(ledger: Ledger, expired: Iterable[Submission]) -> None:
    """For records whose `expiresAt` has passed, and which so delete what they are about."""
    draft, lost, seen = Draft(ledger), Counter[str](), set()
    for submission in expired:
        record = submission.record
        entity = locate(draft, submission.type, names.split(submission.name))
        if entity is None or entity.deleted:
            continue
        earlier = draft.statements(entity.id).get((record.source, record.part))
        if earlier and expiry_of(earlier.body) == expiry_of(record.body):
            continue  # It was overruled.
        for each in (entity, *lifecycle.contents(draft, entity, hard=False, recursive=True)):
            if each.id not in seen:
                seen.add(each.id)
                said = draft.statements(each.id).values()
                lost.update({s.source for s in said if s.keeps_alive and not s.is_stand_in})
    for source, count in lost.most_common():
        if source != SYSTEM and _is_too_many(count, had := Size.of(ledger, source).assets):
            loss = (
                f"An {EXPIRES_AT} that is already past would delete {count:,} of the {had:,} "
                f'assets of the source "{source}"'
            )
            raise GuardError(record.source, loss, None)
