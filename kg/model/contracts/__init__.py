"""Data contracts: what one promises, and whether an asset keeps that."""

from kg.model.structure import Document

CONTRACT = "dataContract"
FLAG = "contractBreaches"
"""The field in which the catalog tells, on an asset and on its contract, what is broken."""


def binds(contract: Document) -> bool:
    return contract.get("entityStatus", "Approved") in ("Approved", "Deprecated")
