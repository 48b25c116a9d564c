"""The route that lists test cases."""

from api.http.calls import Call
from api.http.openapi import json_of
from api.http.routing import Lane, Routes, Whole
from kg.operations.quality import QualityReport

routes = Routes("/api/kg", "Reading")


@routes("GET /tests", "reader", Lane.READ, gives=json_of("QualityReport"))
def tests(
    call: Call,
    ref: str | None = None,
    failing: bool = False,
    results: Whole | None = None,
    limit: Whole = 1000,
) -> QualityReport:
    """Test cases, the failing ones first, each with its latest results."""
    return call.catalog.tests(ref, failing=failing, results=results, limit=limit)
