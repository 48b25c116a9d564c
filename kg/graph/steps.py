"""Steps: the triples to add and remove to bring the graph to a later sequence."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from pyoxigraph import DefaultGraph, Literal, NamedNode, Quad, RdfFormat, Store, parse

from kg.ledger.ledger import Ledger
from kg.ledger.log import Log
from kg.model import identity, kept, terms
from kg.model.entities import ChangeKind, Entity
from kg.model.labels import labelled
from kg.model.terms import DERIVED_FROM, term

_MOST_ROWS = 2000
_MOST_BYTES = 300_000
"""The most bytes of documents in one step. Their triples can take forty times as much."""
_DERIVED_FROM = NamedNode(DERIVED_FROM)
_KEPT_LINE = NamedNode(kept.LINE[1:-1])
_DERIVATIONS = [
    (NamedNode(term(made)), NamedNode(term(source)))
    for made, source in (("cg:downstream", "cg:upstream"), ("om:toColumn", "om:fromColumn"))
]


@dataclass(frozen=True, slots=True)
class Step:
    """A change to the graph, as N-Triples. It commits together with the graph's new mark."""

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
        removed = self.removed + found
        update = f"DELETE DATA {{{removed}}}; INSERT DATA {{{self.added}}}"
        # A shared triple stays for as long as any entity keeps it.
        lost = (line for line in removed.split("\n") if kept.LINE in line)
        return update + "".join(
            f"; INSERT {{{line}}} WHERE {{FILTER EXISTS {{?any {kept.LINE} {terms.text(line)}}}}}"
            for line in _shared(store, parse("\n".join(lost), RdfFormat.N_TRIPLES))
        )


def _shared(store: Store, quads: Iterable[Quad]) -> dict[str, Quad]:
    """The triples about outside things that these triples list as kept, by their lines."""
    texts = (q.object for q in quads if q.predicate == _KEPT_LINE)
    lines = {t.value for t in texts if isinstance(t, Literal) and not t.value.startswith(kept.SELF)}
    parsed = {line: next(parse(line, RdfFormat.N_TRIPLES)) for line in lines}
    return {line: quad for line, quad in parsed.items() if quad in store}


def lines(entity: Entity | None) -> list[str]:
    return terms.lines(labelled(entity)) if entity and not entity.deleted else []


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


def restating(ledger: Ledger, ids: list[str]) -> Step:
    """Replaces whatever triples these entities have in the graph by those that they have now."""
    added = "".join(line for each in ids for line in lines(ledger.entity(each)))
    return Step(ledger.head, added, erased=ids)


def has_kept_triples(store: Store) -> bool:
    return any(True for _ in store.quads_for_pattern(None, _KEPT_LINE, None, DefaultGraph()))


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


def owned_triples(store: Store, entity_id: str) -> set[Quad]:
    """The triples in the graph that belong to one record.

    They are those of its node and the nodes under it. `prov:wasDerivedFrom` is the exception:
    it is about an edge's ends, and belongs to the edge. The triples that it keeps about
    outside things may belong to other records too.
    """
    root = identity.iri(entity_id)
    owned: set[Quad] = set()
    waiting, seen = [NamedNode(root)], {root}
    while waiting:
        quads = [
            quad
            for quad in store.quads_for_pattern(waiting.pop(), None, None, DefaultGraph())
            if quad.predicate != _DERIVED_FROM
        ]
        owned.update(quads)
        owned.update(quad for quad in _derivations(quads) if quad in store)
        for quad in quads:
            node = quad.object
            if (
                isinstance(node, NamedNode)
                and node.value.startswith(root)
                and node.value not in seen
            ):
                seen.add(node.value)
                waiting.append(node)
    return owned | set(_shared(store, owned).values())


def _derivations(quads: list[Quad]) -> Iterator[Quad]:
    for made, source in _DERIVATIONS:
        for end in (quad.object for quad in quads if quad.predicate == made):
            for start in (quad.object for quad in quads if quad.predicate == source):
                assert isinstance(end, NamedNode)
                yield Quad(end, _DERIVED_FROM, start)
