"""Data contracts in the Open Data Contract Standard, version 3."""

import re
from collections.abc import Iterable, Iterator

from kg.findings import Finding, Origin
from kg.formats.base import Format, InputFile, ReadContext
from kg.model.records import Reading
from kg.model.structure import Document

_KINDS = ("datacontract", "manageddataset", "virtualdataset")


class OdcsFormat(Format):
    """Contracts are read last, because they may be about assets that the other inputs bring."""

    keys = ("kind", "dataContractSpecification")
    finishes_last = True

    def __init__(self, context: ReadContext) -> None:
        super().__init__(context)
        self._contracts: list[tuple[Document, Origin]] = []

    @classmethod
    def claims(cls, data: Document) -> bool:
        """Other versions and the earlier standard are claimed too, to say how to convert them."""
        if "entityType" in data or "@context" in data:
            return False
        return (
            str(data.get("kind")).strip().lower() in _KINDS or "dataContractSpecification" in data
        )

    @classmethod
    def lacking(cls, data: Document) -> Iterator[Finding]:
        if re.match(r"v?3\b", str(data.get("apiVersion"))):  # Reading refuses the other versions.
            for key in (each for each in ("version", "status") if data.get(each) is None):
                yield Finding("missing, and ODCS requires it. Add it.", f"/{key}")

    def read_object(self, data: Document, origin: Origin, file: InputFile) -> Iterable[Reading]:
        self._contracts.append((data, origin))
        return ()

    def finish(self) -> Iterator[Reading]:
        from kg.formats.odcs.assets import Assets
        from kg.formats.odcs.reader import read

        context = self.context
        assets = Assets(context.resolver, context.pending_assets, context.service)
        for data, origin in self._contracts:
            yield from read(data, origin, context.source_name(), assets)
