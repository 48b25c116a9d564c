"""The pages of coverage, with its lists to fix, and of personal data."""

from typing import Any, Literal

from msgspec.structs import replace
from starlette.responses import Response

from kg import DayCoverage, UsageError
from kg.model.coverage import MEASURES, TREND_DAYS, Measure
from kg.model.groups import filter_value
from kg.operations.coverage import GetCoverage
from kg.operations.personal_data import FindPersonalData

from ..http.calls import Call
from ..http.errors import status_of
from ..http.parameters import Whole
from . import links, rendering
from .links import Page

router = rendering.router()

_ROWS = 100
_PERSONAL_DATA = "governance/personal-data.html"
_WINDOWS = (30, TREND_DAYS, 365)


@router.get("/coverage", role="reader", pool="export")
def coverage(
    call: Call,
    domain: str = "",
    team: str = "",
    service: str = "",
    type: str = "",
    days: Whole = TREND_DAYS,
    missing: Measure | None = None,
    of: Literal["assets", "columns"] = "assets",
    offset: Whole = 0,
    proposed: Whole | None = None,
    changed: Whole | None = None,
) -> Response:
    """The figures, or with `missing` the list to fix."""
    chosen = {"domain": domain, "team": team, "service": service, "type": type}
    wanted = GetCoverage(domain, team, service, type, days)
    shared: dict[str, Any] = {"chosen": chosen, "of": of, "filter_value": filter_value}
    if missing is None:
        report = call.session.run(wanted)
        return rendering.page(
            call,
            "governance/coverage.html",
            report=report,
            measures=MEASURES,
            lines={each: _line(report.trend, of, each) for each in MEASURES},
            days=days,
            windows=sorted({*_WINDOWS, days}),
            **shared,
        )
    wanted = replace(wanted, days=0, missing=missing, columns=of == "columns", limit=_ROWS)
    report = call.session.run(replace(wanted, offset=offset))
    covered = getattr(report, of)
    if not report.missing and covered.missing(missing):  # The last page has just been fixed.
        offset = (covered.missing(missing) - 1) // _ROWS * _ROWS
        report = call.session.run(replace(wanted, offset=offset))
    to_fix = Page(
        report.missing or [],
        covered.missing(missing),
        offset,
        _ROWS,
        lambda n: links.to("/coverage", **chosen, missing=missing, of=of, offset=n),
    )
    return rendering.page(
        call,
        "governance/to-fix.html",
        missing=missing,
        to_fix=to_fix,
        covered=covered,
        here=links.to("/coverage", **chosen, missing=missing, of=of, offset=offset or None),
        proposed=proposed,
        changed=changed,
        **shared,
    )


def _line(trend: list[DayCoverage], of: str, measure: Measure) -> str:
    """An SVG path in which each day is one wide, and 100% is at the top.

    It has a gap on the days with nothing to count.
    """
    steps, is_drawing = [], False
    for place, day in enumerate(trend):
        percent = getattr(day, of).percent(measure)
        if percent is not None:
            steps.append(f"{'L' if is_drawing else 'M'}{place} {100 - percent}h1")
        is_drawing = percent is not None
    return "".join(steps)


@router.get("/personal-data", role="reader", pool="export")
def personal_data(
    call: Call,
    domain: str = "",
    team: str = "",
    service: str = "",
    tag: str = "",
    origin: str = "",
    offset: Whole = 0,
    proposed: Whole | None = None,
    changed: Whole | None = None,
) -> Response:
    chosen = {"domain": domain, "team": team, "service": service, "tag": tag, "origin": origin}
    with call.session.view() as view:
        shared: dict[str, Any] = {"chosen": chosen, "services": " ".join(view.model.services)}
    wanted = FindPersonalData(domain.strip(), team.strip(), service.strip(), tag, origin)
    try:
        report = call.session.run(replace(wanted, offset=offset, limit=_ROWS))
    except UsageError as wrong:
        status, error = status_of(wrong), str(wrong)
        return rendering.page(call, _PERSONAL_DATA, status, report=None, error=error, **shared)
    rows = Page(
        report.found,
        report.total,
        report.offset,
        _ROWS,
        lambda n: links.to("/personal-data", **chosen, offset=n),
    )
    return rendering.page(
        call,
        _PERSONAL_DATA,
        report=report,
        rows=rows,
        here=links.to("/personal-data", **chosen, offset=report.offset or None),
        proposed=proposed,
        changed=changed,
        **shared,
    )
