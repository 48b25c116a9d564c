"""The results of tests, from `run_results.json`."""

from datetime import UTC, datetime

from kg.findings import Origin
from kg.formats.dbt.manifest import MALFORMED
from kg.formats.text import unreadable
from kg.model.quality import Details, Result, Status
from kg.model.structure import Document

KIND, FILE = "run-results", "run_results.json"

_COMMANDS = (None, "test", "build", "retry")
"""Others, such as `docs generate`, report tests that they only compiled."""
_STATUSES: dict[str, Status] = {
    "pass": "Success",
    "warn": "Failed",
    "fail": "Failed",
}
"""Any other, such as `error`, vouches for nothing."""
_NOT_RUN = ("skipped", "success", "no-op", "reused")


def results(data: Document, origin: Origin) -> dict[str, Result]:
    """Of the tests that ran, by their unique ids."""
    try:
        if (data.get("args") or {}).get("which") not in _COMMANDS:
            return {}
        rows = (row for row in data["results"] if row["unique_id"].startswith("test."))
        found = {row["unique_id"]: _result(row, data["metadata"]) for row in rows}
    except (*MALFORMED, OverflowError) as error:
        message = f"this is not as dbt writes it ({error!r}). Run dbt test again, or move it."
        raise unreadable(origin, message) from error
    return {key: result for key, result in found.items() if result}


def _result(row: Document, metadata: Document) -> Result | None:
    failures, outcome = row.get("failures"), row["status"].lower()
    if outcome == "success" and failures is not None:
        outcome = "fail" if failures else "pass"
    if outcome in _NOT_RUN:
        return None
    ends = [step["completed_at"] for step in row.get("timing") or () if step.get("completed_at")]
    details: Details = {}
    if isinstance(message := row.get("message"), str) and message:
        details["result"] = message.encode(errors="replace").decode()
    if type(failures) is int and 0 <= failures <= 2**53:
        details["failedRows"] = failures
    time = max(map(_milliseconds, ends or [metadata["generated_at"]]))
    return Result(time, _STATUSES.get(outcome, "Aborted"), details)


def _milliseconds(text: str) -> int:
    moment = datetime.fromisoformat(text)
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)
