"""A case's results as a caller may see them. A message or a measured value may quote the data."""

import re
from dataclasses import replace
from typing import cast

from kg.ledger.ledger import Ledger
from kg.model import samples
from kg.model.entities import Entity
from kg.model.quality import WITHHELD, Details, Result, column_path

_COUNTS = ("passedRows", "failedRows", "passedRowsPercentage", "failedRowsPercentage")
_DBT_COUNT = re.compile(r"Got \d+ results?, configured to (fail|warn) if [<>=! ]+\d+")
_CRAWLED = ("messagesMatchSchema", "messageRateInBounds")
"""The tests of a crawl of Kafka, which quote no message."""


def shown(ledger: Ledger, case: Entity, results: list[Result], *, is_admin: bool) -> list[Result]:
    asset = ledger.entity(str(case.parent_id))
    if asset and asset.type.name == "topic" and case.document["name"] in _CRAWLED:
        return results
    counted = [*map(_counted, results)]
    if not (is_admin and asset) or counted == results:
        return counted
    mask = samples.mask_of(asset, ledger.statements(asset.id), ledger.entity)
    # A database's error may quote any column.
    return [
        bare if mask.hides(() if whole.status == "Aborted" else column_path(case)) else whole
        for whole, bare in zip(results, counted, strict=True)
    ]


def _counted(result: Result) -> Result:
    details = {key: held for key, held in result.details.items() if key in _COUNTS}
    if message := result.details.get("result"):
        details["result"] = message if _DBT_COUNT.fullmatch(message) else WITHHELD
    return replace(result, details=cast(Details, details))
