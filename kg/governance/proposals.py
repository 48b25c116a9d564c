"""Proposals as their readers see them: who they wait for, and what depends on them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from kg.errors import NotFoundError, UsageError
from kg.governance.permissions import AccessRules
from kg.graph import lineage
from kg.graph.whole_query import Filters
from kg.ledger.approvals import StoredProposal
from kg.ledger.ledger import Ledger
from kg.model import identity, samples
from kg.model.entities import Entity
from kg.model.history import Difference
from kg.model.proposals import STATES, SUBJECT, Dependant, Effect, Proposal, State
from kg.registry.dependants import affected_topics, topic_of
from kg.runtime.store import Store


def numbered(ledger: Ledger, number: int) -> StoredProposal:
    if not (0 < number < 2**53 and (filed := ledger.proposals.numbered(number))):
        raise NotFoundError(f"There is no proposal {number}. See: catagraph proposal list")
    return filed


def awaited(filed: StoredProposal) -> list[str]:
    """The keys of the guards that no approval speaks for yet."""
    given = {key for decision in filed.decisions for key in decision.guards}
    return [key for key in filed.guards if key not in given]


def listed(ledger: Ledger, state: State | None) -> list[Proposal]:
    """Without the differences."""
    if state not in (None, *STATES):
        raise UsageError(f"Unknown state {state!r}. Use one of: {', '.join(STATES)}.")
    with ledger.snapshot():
        rules, found = AccessRules(ledger), ledger.proposals.all(state)
        brief = (replace(f, effects=[e.replace(changes=[]) for e in f.effects]) for f in found)
        return [_shown(rules, each) for each in brief]


def _shown(rules: AccessRules, filed: StoredProposal) -> Proposal:
    keys = awaited(filed) if filed.state == "open" else []
    awaits, author = [guard for guard in rules.guards if guard.key in keys], filed.actor
    known = (filed.number, filed.state, author.name, author.protocol, filed.time)
    effects = [e.replace(changes=[*map(_screened, e.changes)], mentions=()) for e in filed.effects]
    return Proposal(*known, awaits, effects, [d.replace(guards=()) for d in filed.decisions])


def _screened(change: Difference) -> Difference:
    """A proposal from format 1 holds the values of a profile."""
    if change.route[0] != samples.TOOL_DATA:
        return change
    old, new = (samples.mask_profile(change.route[-1], each) for each in (change.old, change.new))
    return change.replace(old=old, new=new)


def shown(store: Store, number: int) -> Proposal:
    with store.ledger.snapshot():
        proposal = _shown(AccessRules(store.ledger), numbered(store.ledger, number))
    effects = proposal.effects if proposal.state == "open" else []
    found = (each for effect in effects for each in _dependants(store, effect))
    return proposal.replace(impacted=[*dict.fromkeys(found)])


def _dependants(store: Store, effect: Effect) -> Iterator[Dependant]:
    """What is downstream of an asset, and what refers to any other thing, such as a term."""
    ledger = store.ledger
    if effect.type == SUBJECT:
        for topic in affected_topics(ledger, effect.name, topic_of(ledger, effect.name)):
            yield from _downstream(store, topic)
        return
    entity = ledger.entity(effect.id or "")
    if entity is None or entity.deleted:
        return
    if entity.is_edge:
        entity = ledger.entity(identity.id_of(entity.document["toEntity"])) or entity
    if {"cg:Asset", "cg:Service"}.intersection(entity.type.classes):
        yield from _downstream(store, entity)
        return
    users = ledger.referring(entity.id, ledger.model.types, fields_only=False)
    with store.graph.reading() as graph:
        for user in (each for each in users if not each.is_edge):
            owners = lineage.owners_of(graph, ledger, user.iri)
            yield Dependant(user.type.name, user.full_name, tuple(o.full_name for o in owners))


def _downstream(store: Store, entity: Entity) -> Iterator[Dependant]:
    impact = partial(lineage.impact, depth=None, filters=Filters(), with_edges=False)
    with suppress(NotFoundError):
        answer = store.walk(entity.id, lambda graph, root: impact(graph, store.ledger, root))
        for node in answer.nodes:
            yield Dependant(node.type, node.full_name, tuple(o.full_name for o in node.owners))
