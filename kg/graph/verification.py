"""Compares the graph with the ledger, triple by triple."""

from pyoxigraph import DefaultGraph, Quad, Store

from kg.graph.results import Verification
from kg.graph.steps import owned_triples
from kg.ledger.ledger import Ledger
from kg.model.expansion import expand
from kg.progress import Progress, tracked


def verify(ledger: Ledger, store: Store, progress: Progress) -> Verification:
    problems = [f"ledger: {problem}" for problem in ledger.problems()]
    terms = set(ledger.model.ontology)
    accounted = sum(quad in store for quad in terms)
    if accounted < len(terms):
        problems.append(f"graph: {len(terms) - accounted} triples of the ontology are missing")
    total = ledger.count_live()
    for entity in tracked(ledger.live_entities(), progress, "Verifying", total):
        wanted, present = set(expand(entity)), owned_triples(store, entity.id)
        accounted += len(present)
        if wanted != present and (wanted := _as_stored(wanted)) != present:
            name = f"edge {entity.id}" if entity.is_edge else str(entity)
            missing, extra = len(wanted - present), len(present - wanted)
            problems.append(f"graph: {name} has {missing} triples missing and {extra} too many")
    triples = sum(1 for _ in store.quads_for_pattern(None, None, None, DefaultGraph()))
    if triples != accounted:
        problems.append(f"graph: {triples - accounted} triples belong to nothing in the ledger")
    return Verification(total, triples, problems)


def _as_stored(quads: set[Quad]) -> set[Quad]:
    """The quads as Oxigraph stores them: it normalizes numbers and times."""
    store = Store()
    store.extend(quads)
    return set(store)
