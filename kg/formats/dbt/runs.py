"""The results of tests, from `run_results.json`."""

from collections.abc import Mapping
from contextlib import suppress

from kg.findings import Origin
from kg.formats.dbt import nodes, targets
from kg.formats.dbt.nodes import MALFORMED
from kg.formats.text import unreadable
from kg.model.quality import Details, Result, Status
from kg.model.structure import Document

KIND, FILE = "run-results", "run_results.json"

_COMMANDS = (None, "test", "build", "retry")
"""Others, such as `docs generate`, report tests that they only compiled."""
_COMPILING = ("compile", "generate")
"""dbt 2 reports no nodes for these."""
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
    time = max(map(nodes.milliseconds, ends or [metadata["generated_at"]]))
    return Result(time, _STATUSES.get(outcome, "Aborted"), details)


def is_of_another_target(run: Document, manifest: Document, built: Mapping[str, Document]) -> bool:
    """A results file stays in its folder when `dbt parse` writes another target's manifest."""
    with suppress(*MALFORMED):
        for row in () if _is_same_run(run, manifest) else run["results"]:
            key, node = row["unique_id"], manifest["nodes"].get(row["unique_id"], {})
            if key.startswith("test."):
                text, tables = nodes.compiled_sql(row), nodes.parents(node)
            else:
                text, tables = row.get("relation_name"), [key]
            if any(targets.names_elsewhere(text, built.get(each, {})) for each in tables):
                return True
    return False


def leftovers(run: Document, manifest: Document) -> set[str]:
    """The nodes that dbt 2 did not compile, and gave the SQL that lay in its target folder."""
    with suppress(*MALFORMED):
        is_two = not manifest["metadata"]["dbt_version"].startswith(("0.", "1."))
        if is_two and _is_same_run(run, manifest) and run["args"]["which"] not in _COMPILING:
            compiled = {row["unique_id"] for row in run["results"] if row["status"] != "skipped"}
            return set(manifest["nodes"]) - compiled
    return set()


def failed(run: Document, manifest: Document) -> set[str]:
    """The nodes that the manifest's own run could not build."""
    with suppress(*MALFORMED):
        if _is_same_run(run, manifest):
            return {row["unique_id"] for row in run["results"] if row["status"] == "error"}
    return set()


def _is_same_run(run: Document, manifest: Document) -> bool:
    one, other = (each["metadata"].get("invocation_id") for each in (run, manifest))
    return bool(one) and one == other
