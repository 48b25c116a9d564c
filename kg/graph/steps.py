"""What the graph has to do to get from one place in the log to a later one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from pyoxigraph import Store

from kg.graph.triples import owned_triples
from kg.ledger.log import Log
from kg.model import terms
from kg.model.entities import ChangeKind, Entity
from kg.model.expansion import describe

_MOST_ROWS = 2000
_MOST_BYTES = 300_000
"""Of documents. Their triples can take forty times as much."""


@dataclass(frozen=True, slots=True)
class Step:
    """Triples are N-Triples. A step is taken in one transaction, together with its mark."""

    through: int
    added: str
    removed: str = ""
    erased: list[str] = field(default_factory=list)
    """The ids whose triples have to be looked up, because the ledger no longer has them."""

    @property
    def only_adds(self) -> bool:
        return not (self.removed or self.erased)

    def as_update(self, store: Store) -> str:
        found = "".join(
            f"{quad} .\n" for each in self.erased for quad in owned_triples(store, each)
        )
        return f"DELETE DATA {{{self.removed}{found}}}; INSERT DATA {{{self.added}}}"


def lines(entity: Entity | None) -> list[str]:
    return terms.lines(describe(entity)) if entity and not entity.deleted else []


def read(log: Log, after: int, limit: int) -> Step:
    """The next step, from the versions on either side of it. Call it within a snapshot."""
    log.require_kept(after)
    redacted = log.redacted_after(after)
    rows = log.rows(after, log.end_of(after, min(limit, after + _MOST_ROWS), _MOST_BYTES))
    creations = list(takewhile(lambda row: row.kind is ChangeKind.CREATED, rows))
    rows = creations if len(creations) > _MOST_ROWS // 10 else rows
    through, added, removed, erased = rows[-1].sequence, list[str](), list[str](), []
    for entity_id, first in {row.id: row for row in reversed(rows)}.items():
        is_known = first.kind is not ChangeKind.CREATED and entity_id not in redacted
        before = log.version_at(entity_id, after) if is_known else None
        if before is None and first.kind is not ChangeKind.CREATED:
            erased.append(entity_id)
        old, new = lines(before), lines(log.version_at(entity_id, through))
        removed += set(old).difference(new)
        added += set(new).difference(old) if old else new
    return Step(through, "".join(added), "".join(removed), erased)


def pieces(entities: Iterable[Entity], size: int) -> Iterator[str]:
    """The entities' N-Triples, in pieces of about this many characters."""
    held: list[str] = []
    length = 0
    for entity in entities:
        held.append("".join(lines(entity)))
        length += len(held[-1])
        if length >= size:
            yield "".join(held)
            held, length = [], 0
    yield "".join(held)
