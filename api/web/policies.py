"""Policies with their scores, and the rules of who may write where."""

from starlette.responses import Response

from api.http.calls import Call
from api.http.routing import Lane, Whole
from api.web import rendering
from api.web.scorings import scoring
from kg import LimitError
from kg.model import files

routes = rendering.routes()

_LISTED_OF_EACH, _LISTED_OF_ONE = 20, 1000


@routes("GET /policies", "reader", Lane.EXPORT)
def scores(call: Call, policy: str = "", after: Whole = 0) -> Response:
    """One policy that is too slow leaves the others within reach."""
    catalog, limit = call.catalog, _LISTED_OF_ONE if policy else _LISTED_OF_EACH
    try:
        scored, error = scoring(catalog, call.ledger, policy or None, limit, after), None
    except LimitError as stopped:
        scored, error = None, str(stopped)
    defined = {each.name: each for each in catalog.definitions("policy", history=False)}
    defined |= {f"model:{each.name}": each for each in catalog.definitions("model", history=False)}
    return rendering.page(
        call,
        "governance/policies.html",
        policy=policy,
        scored=scored,
        head=call.ledger.head,
        error=error,
        limit=limit,
        defined=defined,
        ready_made=files.ready_made_policies(),
    )


@routes("GET /rules", "reader", Lane.READ)
def rules(call: Call) -> Response:
    steward = call.catalog.steward
    return rendering.page(
        call, "governance/rules.html", guards=steward.approvals(), limits=steward.limits()
    )
