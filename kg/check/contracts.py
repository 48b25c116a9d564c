"""The promises of data contracts that a change would break, without those already broken."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from kg.check.changes import BoundContract, ChangeSet, Revision, folded
from kg.check.report import Break, Kind
from kg.findings import Finding
from kg.graph.owners import owners_of
from kg.graph.results import Asset, Node
from kg.model import identity, names
from kg.model.contracts import CONTRACT, Aspect, Layout, Promise, binds, columns_in, promises
from kg.model.documents import Path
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
    contract: BoundContract
    path: Path
    change: Kind
    message: str


def with_contracts(store: Store, changes: ChangeSet, breaks: list[Break]) -> list[Break]:
    """Adds each breached contract as a dependant of its break, and adds the break if it is new."""
    with store.ledger.snapshot():
        breaches = [*_lost_assets(changes), *_changed_columns(changes), *_new_promises(changes)]
    breaks = [*breaks]
    places = {(each.entity, each.change): n for n, each in enumerate(breaks)}
    assets = {each.contract.asset.id: each.contract.asset for each in breaches}
    spelling = {(a.id, folded(p)): p for a in assets.values() for p in columns_in(a, a.document)}
    for contract, path, change, message in breaches:
        subject = Subject(contract.asset, spelling.get((contract.asset.id, folded(path)), path))
        name, kind = subject.full_name, "column" if path else contract.asset.type.name
        change = "narrowed" if change == "retyped" and (name, "narrowed") in places else change
        if (place := places.setdefault((name, change), len(breaks))) == len(breaks):
            breaks.append(Break(kind, name, change, [], []))
        found, node = breaks[place], _node(store, contract, subject, kind)
        breaks[place] = found.replace(
            details=[
                *dict.fromkeys([*found.details, f"Against the contract {contract.name}: {message}"])
            ],
            impacted=found.impacted if node in found.impacted else [node, *found.impacted],
        )
    return breaks


def _node(store: Store, contract: BoundContract, subject: Subject, kind: str) -> Node:
    """A contract with no owners takes those of its asset."""
    with store.graph.reading() as graph:
        owners = owners_of(graph, store.ledger, identity.iri(contract.id)) if contract.id else ()
        owners = owners or owners_of(graph, store.ledger, contract.asset.iri)
    via = Asset(subject.iri.removeprefix(identity.SCHEME), kind, subject.full_name)
    return Node(
        contract.id or contract.name, CONTRACT, contract.name, 1, "down", via, owners, "certain"
    )


def _active_contracts(changes: ChangeSet, asset: Entity) -> list[BoundContract]:
    """The stored contracts, so that a change cannot pass by editing the contract too."""
    found = changes.ledger.referring(asset.id, [CONTRACT], fields_only=False)
    return [
        BoundContract(each.id, each.full_name, asset, each.document)
        for each in sorted(found, key=lambda each: each.full_name)
        if binds(each.document) and each.document.get("entity") == asset.iri
    ]


def _stored_layout(changes: ChangeSet, asset: Entity) -> Layout:
    return Layout.stored(asset, changes.ledger.statements(asset.id))


def _broken(contract: BoundContract, layout: Layout) -> list[Promise]:
    return [each for each in promises(contract.document, layout) if each.is_broken]


def _lost_assets(changes: ChangeSet) -> Iterator[_Breach]:
    for loss in changes.losses:
        if not loss.subject.path and loss.change in ("dropped", "renamed"):
            for contract in _active_contracts(changes, loss.subject.entity):
                yield _Breach(contract, (), loss.change, "the asset is missing.")


def _changed_columns(changes: ChangeSet) -> Iterator[_Breach]:
    for revision in changes.revisions:
        for contract in _active_contracts(changes, revision.entity):
            yield from _revision_breaches(changes, contract, revision)


def _revision_breaches(
    changes: ChangeSet, contract: BoundContract, revision: Revision
) -> Iterator[_Breach]:
    # If either side states constraints, a missing constraint counts as removed.
    is_constrained = revision.before.tells_constraints or revision.after.tells_constraints
    before, after = (
        {
            p.key: p
            for p in promises(contract.document, replace(side, is_constrained=is_constrained))
        }
        for side in (revision.before, revision.after)
    )
    stored = {
        each.key: each
        for each in promises(contract.document, _stored_layout(changes, contract.asset))
    }
    dropped = {
        folded(each.subject.path)
        for each in changes.losses
        if each.change == "dropped" and each.subject.entity.id == contract.asset.id
    }
    unknown = []
    for key, promise in after.items():
        earlier = [side[key] for side in (stored, before) if key in side]
        is_missing = promise.aspect == "presence" and promise.is_kept is not True
        if any(each.is_broken for each in earlier[: 1 if is_missing and revision.decides else 2]):
            continue
        if not revision.is_certain:
            unknown += [names.join(promise.path) or "its key"] if promise.is_broken else []
        elif promise.is_broken or (is_missing and folded(promise.path) in dropped):
            change = _CHANGES[promise.aspect]
            yield _Breach(contract, promise.path, change, promise.breach)
        elif promise.is_kept is None and key in before and before[key].is_kept:
            unknown.append(names.join(promise.path) or "its key")
    if unknown:
        changes.unchecked.append(_unchecked(contract, [*dict.fromkeys(unknown)], revision.cure))


def _unchecked(contract: BoundContract, columns: list[str], cure: str) -> Finding:
    more = len(columns) - _MOST_NAMED
    listed = ", ".join(columns[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)
    message = f"it is not known whether it keeps the contract {contract.name} for {listed}. {cure}"
    return contract.asset.finding(message)


def _new_promises(changes: ChangeSet) -> Iterator[_Breach]:
    """What a contract in the files newly promises, and its asset will not have."""
    revised = {each.entity.id: each.after for each in changes.revisions if each.after.columns}
    for contract in (each for each in changes.contracts if binds(each.document)):
        layout = revised.get(contract.asset.id) or _stored_layout(changes, contract.asset)
        former = (
            each for each in _active_contracts(changes, contract.asset) if each.id == contract.id
        )
        known = {promise for each in former for promise in _broken(each, layout)}
        for promise in (each for each in _broken(contract, layout) if each not in known):
            yield _Breach(contract, promise.path, "unmet", promise.breach)
