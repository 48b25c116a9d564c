"""The warnings that tell a source of the broken contracts in its reach."""

from collections.abc import Collection, Iterator

from kg.findings import Finding
from kg.gate.draft import Draft
from kg.gate.flagging import asset_of
from kg.ledger.ledger import Ledger
from kg.ledger.listing import Selection
from kg.model.contracts import CONTRACT, FLAG


def warnings(ledger: Ledger, sources: Collection[str]) -> Iterator[Finding]:
    """A source is told at each run, for as long as it lists the contract or the asset's place."""
    draft = Draft(ledger)
    for contract in [*ledger.listing.every(Selection(CONTRACT, having=FLAG))] if sources else ():
        asset = draft.entity(asset_of(contract, draft.statements(contract.id).values()))
        holders = [*draft.ancestors(asset)] if asset else []
        # Each database of a service has a crawl of its own.
        reach = filter(None, (contract, asset, *(holders[:-1] or holders)))
        if any(source in sources for each in reach for source, _ in draft.statements(each.id)):
            about = asset or contract
            for breach in contract.document.get(FLAG, ()):
                message = f"the contract {contract.full_name} is broken: {breach}"
                yield Finding(message, "", about.full_name, about.type.name)
