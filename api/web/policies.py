"""The page of policy scores and violations."""

import codecs

from starlette.responses import Response

from kg.model.groups import filter_value
from kg.model.model import ready_made_policies
from kg.operations.policies import GetPolicyReport, ListModels, ListPolicies
from kg.operations.scores import GetPolicyScores

from .. import csv_files
from ..http.calls import Call
from ..http.parameters import Whole
from . import rendering

router = rendering.router()

_HEADING = ("severity", "policy", "type", "name", "message")


@router.get("/policies", role="reader", pool="export")
def policy_scores(
    call: Call, policy: str = "", domain: str = "", team: str = "", after: Whole = 0
) -> Response:
    """If one policy is too slow, the page still links to each of the others."""
    run = call.session.run
    scored = run(GetPolicyScores(policy or None, domain, team, after))
    defined = {each.name: each for each in run(ListPolicies())}
    defined |= {f"model:{each.name}": each for each in run(ListModels())}
    return rendering.page(
        call,
        "governance/policies.html",
        policy=policy,
        chosen={"team": team, "domain": domain},
        filter_value=filter_value,
        scored=scored,
        defined=defined,
        ready_made=ready_made_policies(),
    )


@router.get("/policies.csv", role="reader", pool="export")
def download(call: Call, policy: str = "", domain: str = "", team: str = "") -> Response:
    """Every result, from a new report."""
    report = call.session.run(GetPolicyReport(policy or None, None, domain, team))
    rows = [
        (severity, each.policy, each.entity_type, each.entity, each.message)
        for severity, found in (("violation", report.violations), ("warning", report.warnings))
        for each in found
    ]
    text = "".join(map(csv_files.csv_line, [_HEADING, *rows]))
    headers = rendering.download_headers("violations.csv", csv_files.CSV)
    return Response(codecs.BOM_UTF8 + text.encode(), headers=headers)
