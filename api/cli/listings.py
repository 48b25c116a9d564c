"""Search results, events, tokens, webhooks, bindings, models and policies as text for people."""

import json
import math
import textwrap

from api.cli.text import difference, moment, table
from kg.findings import describe
from kg.governance.answers import Addition, PolicyReport, Score
from kg.ledger.credentials import Token
from kg.ledger.definitions import Definition
from kg.ledger.subscribers import Webhook
from kg.model import files
from kg.model.events import EventPage
from kg.model.foreign.names import LocationAlias
from kg.model.names import counted
from kg.search.hits import Hit, SearchResult


def _gist(hit: Hit) -> str:
    about = f"has {', '.join(hit.columns)}" if hit.columns else hit.description or ""
    return textwrap.shorten(about, 60, placeholder=" ...")


def search(result: SearchResult, offset: int) -> str:
    lines = table([[hit.type, hit.full_name, _gist(hit)] for hit in result.hits])
    end = offset + len(result.hits)
    more = f" For more, use --offset {end}." if end < result.total else ""
    lines.append(f"{counted(result.total, 'hit')}.{more}")
    for facet, counts in result.facets.items() if more else ():
        if commonest := [f"{value} ({count:,})" for value, count in counts.items()][:5]:
            lines.append(f"  by {facet}: {', '.join(commonest)}")
    return "\n".join(lines)


def events(page: EventPage) -> str:
    lines = []
    for event in page.events:
        subject = f"{event.type} {event.full_name or event.id}"
        author = f" by {event.author}" if event.author else ""
        lines.append(f"{event.sequence}  {moment(event.time)}  {subject} {event.kind}{author}")
        lines += [f"  {c.field}: {difference(c)}" for c in event.changes if c.field != "deleted"]
    return "\n".join(
        [*lines, f"For {'more' if page.more else 'later ones'}, use --after {page.cursor}."]
    )


def tokens(found: list[Token]) -> str:
    if not found:
        return "There is no token, so a server on loopback is open to this machine."
    rows = [[t.name, t.id, t.role + ", bot" * t.bot, t.state, moment(t.expires_at)] for t in found]
    return "\n".join(table([["token", "id", "role", "state", "expires"], *rows]))


def webhooks(found: list[Webhook]) -> str:
    if not found:
        return "There is no webhook."
    rows = [[w.name, w.url, str(w.delivered), str(w.failures), w.last_error or ""] for w in found]
    lines = table([["webhook", "URL", "served through", "failures", "last error"], *rows])
    lines += [
        f"Given up for {w.name}: {w.given_up:,} of the changes through {w.given_up_through}."
        for w in found
        if w.given_up
    ]
    return "\n".join(lines)


def _adds(model: Definition) -> str:
    rows = json.loads(model.files.get(files.TYPES, "[]"))
    said = (r.get("name") or f"properties of {' and '.join(r['extends'])}" for r in rows)
    return ", ".join(said) or "shapes or terms alone"


def _versions(found: list[Definition], heading: list[str], about: list[str]) -> list[str]:
    rows = [
        [
            each.name,
            str(each.version),
            text if each.files else "removed",
            each.author,
            moment(each.time),
        ]
        for each, text in zip(found, about, strict=True)
    ]
    return table([[heading[0], "version", heading[1], "by", "at"], *rows])


def models(found: list[Definition]) -> str:
    lines = _versions(found, ["model", "adds"], [*map(_adds, found)])
    return "\n".join(lines) if found else "No model has been added."


def policies(found: list[Definition]) -> str:
    lines = _versions(found, ["policy", "mode"], [each.mode for each in found])
    ready = f"Ready-made: {', '.join(files.ready_made_policies())}."
    return "\n".join([*(lines if found else ["No policy has been added."]), ready])


def _results(report: PolicyReport) -> list[str]:
    more = f"And {report.omitted:,} more. To list them, raise --limit." * (report.omitted > 0)
    return [*filter(None, (describe(report.violations), more))]


def addition(added: Addition) -> str:
    stored, report = added.definition, added.report
    if report is None:
        return f"The model {stored.name} is at version {stored.version}. It adds: {_adds(stored)}."
    [score] = report.policies
    standing = (
        f"{score.failing:,} of {counted(score.checked, 'entity', 'entities')} violate it today."
    )
    summary = (
        f"The policy {stored.name} is at version {stored.version}, to {stored.mode}. {standing}"
    )
    return "\n".join([*_results(report), summary])


def _scores(kind: str, scores: list[Score]) -> list[str]:
    rows = [
        [
            s.name or f"(no {kind})",
            f"{s.checked:,}",
            f"{s.failing:,}",
            f"{math.floor(s.score * 100 + 1e-9)}%",
        ]
        for s in scores
    ]
    return table([[kind, "checked", "failing", "score"], *rows]) if rows else []


def policy_report(report: PolicyReport) -> str:
    if not report.policies:
        return "No policy has been added. See: catagraph policy list"
    scored = {"policy": report.policies, "team": report.teams, "domain": report.domains}
    blocks = [_results(report), *(_scores(kind, scores) for kind, scores in scored.items())]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def bindings(found: list[LocationAlias]) -> str:
    rows = [
        [each.location, each.tool or "any", each.service, "provisional" * each.provisional]
        for each in found
    ]
    heading = ["location", "tool", "service", ""]
    return "\n".join(table([heading, *rows])) if rows else "No tool has named a location yet."
