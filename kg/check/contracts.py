"""The promises of contracts that a change would break. What is broken already is not its fault."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from kg.check.answers import Break, Kind
from kg.check.proposals import Proposal, Revision, Terms, folded
from kg.findings import Finding
from kg.graph import lineage
from kg.graph.answers import Asset, Node
from kg.model import identity, names
from kg.model.contracts import CONTRACT, binds
from kg.model.contracts.layouts import Layout, Path, columns_in
from kg.model.contracts.promises import Aspect, Promise, promises
from kg.model.entities import Entity
from kg.model.finder import Subject
from kg.runtime.store import Store

_CHANGES: dict[Aspect, Kind] = {
    "presence": "dropped",
    "type": "retyped",
    "nulls": "loosened",
    "key": "loosened",
}
_MOST_NAMED = 5


class _Breach(NamedTuple):
    terms: Terms
    path: Path
    change: Kind
    told: str


def with_contracts(store: Store, proposal: Proposal, breaks: list[Break]) -> list[Break]:
    """A contract is a dependant of what it promises. Where there is no break yet, it makes one."""
    with store.ledger.snapshot():
        breaches = [*_of_assets(proposal), *_of_columns(proposal), *_of_new_terms(proposal)]
    breaks = [*breaks]
    places = {(each.entity, each.change): n for n, each in enumerate(breaks)}
    assets = {each.terms.asset.id: each.terms.asset for each in breaches}
    spelt = {(a.id, folded(p)): p for a in assets.values() for p in columns_in(a, a.document)}
    for terms, path, change, told in breaches:
        subject = Subject(terms.asset, spelt.get((terms.asset.id, folded(path)), path))
        name, kind = subject.full_name, "column" if path else terms.asset.type.name
        change = "narrowed" if change == "retyped" and (name, "narrowed") in places else change
        if (place := places.setdefault((name, change), len(breaks))) == len(breaks):
            breaks.append(Break(kind, name, change, [], []))
        found, node = breaks[place], _node(store, terms, subject, kind)
        breaks[place] = replace(
            found,
            details=[
                *dict.fromkeys([*found.details, f"Against the contract {terms.name}: {told}"])
            ],
            impacted=found.impacted if node in found.impacted else [node, *found.impacted],
        )
    return breaks


def _node(store: Store, terms: Terms, subject: Subject, kind: str) -> Node:
    """A contract with no owners is its asset's owners' concern."""
    with store.graph.reading() as graph:
        owners = lineage.owners_of(graph, store.ledger, identity.iri(terms.id)) if terms.id else ()
        owners = owners or lineage.owners_of(graph, store.ledger, terms.asset.iri)
    via = Asset(subject.iri.removeprefix(identity.SCHEME), kind, subject.full_name)
    return Node(terms.id or terms.name, CONTRACT, terms.name, 1, "down", via, owners, "certain")


def _binding(proposal: Proposal, asset: Entity) -> list[Terms]:
    """As the catalog has them: a change cannot free itself by editing the contract."""
    found = proposal.ledger.referring(asset.id, [CONTRACT], fields_only=False)
    return [
        Terms(each.id, each.full_name, asset, each.document)
        for each in sorted(found, key=lambda each: each.full_name)
        if binds(each.document) and each.document.get("entity") == asset.iri
    ]


def _stored(proposal: Proposal, asset: Entity) -> Layout:
    return Layout.stored(asset, proposal.ledger.statements(asset.id))


def _broken(terms: Terms, layout: Layout) -> list[Promise]:
    return [each for each in promises(terms.document, layout) if each.is_broken]


def _of_assets(proposal: Proposal) -> Iterator[_Breach]:
    for loss in proposal.losses:
        if not loss.subject.path and loss.change in ("dropped", "renamed"):
            for terms in _binding(proposal, loss.subject.entity):
                yield _Breach(terms, (), loss.change, "the asset is missing.")


def _of_columns(proposal: Proposal) -> Iterator[_Breach]:
    for revision in proposal.revisions:
        for terms in _binding(proposal, revision.entity):
            yield from _of_revision(proposal, terms, revision)


def _of_revision(proposal: Proposal, terms: Terms, revision: Revision) -> Iterator[_Breach]:
    # A source that has ever told a constraint means it when it tells none.
    is_constrained = revision.before.tells_constraints or revision.after.tells_constraints
    before, after = (
        {p.key: p for p in promises(terms.document, replace(side, is_constrained=is_constrained))}
        for side in (revision.before, revision.after)
    )
    stored = {each.key: each for each in promises(terms.document, _stored(proposal, terms.asset))}
    dropped = {
        folded(each.subject.path)
        for each in proposal.losses
        if each.change == "dropped" and each.subject.entity.id == terms.asset.id
    }
    doubted = []
    for key, promise in after.items():
        earlier = [side[key] for side in (stored, before) if key in side]
        is_missing = promise.aspect == "presence" and promise.is_kept is not True
        if any(each.is_broken for each in earlier[: 1 if is_missing and revision.decides else 2]):
            continue
        if promise.is_broken or (is_missing and folded(promise.path) in dropped):
            change = _CHANGES[promise.aspect]
            yield _Breach(terms, promise.path, change, promise.breach)
        elif promise.is_kept is None and key in before and before[key].is_kept:
            doubted.append(names.join(promise.path) or "its key")
    if doubted:
        proposal.unchecked.append(_doubt(terms, [*dict.fromkeys(doubted)], revision.cure))


def _doubt(terms: Terms, columns: list[str], cure: str) -> Finding:
    more = len(columns) - _MOST_NAMED
    listed = ", ".join(columns[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)
    message = f"it is not known whether it keeps the contract {terms.name} for {listed}. {cure}"
    return Finding(message, "", terms.asset.full_name, terms.asset.type.name)


def _of_new_terms(proposal: Proposal) -> Iterator[_Breach]:
    """What a contract in the files newly promises, and its asset will not have."""
    revised = {each.entity.id: each.after for each in proposal.revisions if each.after.columns}
    for terms in (each for each in proposal.terms if binds(each.document)):
        layout = revised.get(terms.asset.id) or _stored(proposal, terms.asset)
        former = (each for each in _binding(proposal, terms.asset) if each.id == terms.id)
        known = {promise for each in former for promise in _broken(each, layout)}
        for promise in (each for each in _broken(terms, layout) if each not in known):
            yield _Breach(terms, promise.path, "unmet", promise.breach)
