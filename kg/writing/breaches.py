"""The warnings that tell a source of the broken contracts in its reach."""

from collections.abc import Iterable, Iterator

from kg.findings import Finding
from kg.ledger.ledger import Ledger
from kg.ledger.listing import Selection
from kg.model.contracts import CONTRACT, FLAG
from kg.model.entities import Entity
from kg.model.foreign.names import ODCS
from kg.model.records import Snapshot
from kg.write.draft import Draft
from kg.write.flagging import asset_of


def warnings(ledger: Ledger, snapshots: Iterable[Snapshot]) -> Iterator[Finding]:
    """A source is told at each run, and not only at the one that broke something."""
    draft = Draft(ledger)
    for contract in (each for snapshot in snapshots for each in _within(draft, snapshot)):
        about = _asset(draft, contract) or contract
        for breach in contract.document.get(FLAG, ()):
            message = f"the contract {contract.full_name} is broken: {breach}"
            yield Finding(message, "", about.full_name, about.type.name)


def _within(draft: Draft, snapshot: Snapshot) -> Iterator[Entity]:
    """The contracts that it lists, and for a whole one those in the places that it lists."""
    ledger, source = draft.ledger, snapshot.source
    if snapshot.parts is not None:
        documents = [part for part in snapshot.parts if part.startswith(f"{ODCS}:")]
        stated = [draft[entity_id] for entity_id, _ in ledger.stated_by(source, documents)]
        yield from (each for each in stated if each.type.name == CONTRACT)
        return
    for contract in [*ledger.listing.every(Selection(CONTRACT, having=FLAG))]:
        asset = _asset(draft, contract)
        holders = [*draft.ancestors(asset)] if asset else []
        # Each database of a service has a crawl of its own.
        reach = filter(None, (contract, asset, *(holders[:-1] or holders)))
        if any(said == source for each in reach for said, _ in draft.statements(each.id)):
            yield contract


def _asset(draft: Draft, contract: Entity) -> Entity | None:
    return draft.entity(asset_of(contract, draft.statements(contract.id).values()))
