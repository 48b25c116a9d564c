"""Guards, proposals, limits and audit entries as text for people."""

import difflib
import json
from collections.abc import Iterator
from contextlib import suppress

from api.cli.text import difference, moment, table
from kg.model.audit import AuditEntry
from kg.model.history import Difference
from kg.model.names import counted
from kg.model.proposals import SUBJECT, ApprovalRule, Effect, Proposal, WriteLimit


def approvers(guard: ApprovalRule) -> str:
    return " or ".join(guard.owners) or "an admin"


def guards(found: list[ApprovalRule]) -> str:
    rows = [[f"{each.type}:{each.name}", approvers(each)] for each in found]
    return "\n".join(table([["what", "approved by"], *rows])) if rows else "Nothing needs approval."


def limits(found: list[WriteLimit]) -> str:
    rows = [[each.holder, str(each)] for each in found]
    return "\n".join(table([["who", "may write only"], *rows])) if rows else "No one is limited."


def _heading(effect: Effect) -> str:
    return f"{effect.type} {effect.name} {effect.kind}"


def _gist(found: Proposal) -> str:
    more = f", and {len(found.effects) - 1:,} more" * (len(found.effects) > 1)
    return _heading(found.effects[0]) + more if found.effects else "(erased)"


def proposals(found: list[Proposal]) -> str:
    rows = [[str(p.number), p.state, p.author, moment(p.time), _gist(p)] for p in found]
    heading = ["proposal", "state", "by", "at", "change"]
    return "\n".join(table([heading, *rows])) if rows else "There is no such proposal."


def standing(found: Proposal) -> str:
    awaits = "".join(f"\n  awaits {approvers(each)}, for the {each}" for each in found.awaits)
    stored = ", and stored" * (found.state == "approved")
    return f"Proposal {found.number} by {found.author} is {found.state}{stored}.{awaits}"


def _schema_lines(text: str | None) -> list[str]:
    with suppress(ValueError):
        text = json.dumps(json.loads(text or ""), indent=2, ensure_ascii=False)
    return (text or "").splitlines()


def _changed(effect: Effect, change: Difference) -> Iterator[str]:
    if (effect.type, change.field) != (SUBJECT, "schema"):
        yield f"  {change.field}: {difference(change)}"
        return
    lines = difflib.unified_diff(_schema_lines(change.old), _schema_lines(change.new), lineterm="")
    yield from (f"  {line}" for line in [*lines][2:])


def proposal(found: Proposal) -> str:
    lines = [standing(found), f"  made {moment(found.time)}, through {found.protocol}"]
    for each in found.decisions:
        said = f": {each.comment}" * bool(each.comment)
        lines.append(f"  {each.state} {moment(each.time)}, by {each.by}{said}")
    lines.append("" if found.effects else "What it named has been erased.")
    for effect in found.effects:
        lines.append(_heading(effect))
        lines += (line for change in effect.changes for line in _changed(effect, change))
    if found.state == "open":
        rows = [[f"  {d.type}", d.name, ", ".join(d.owners)] for d in found.impacted or ()]
        lines += ["", f"Impact: {counted(len(rows), 'dependant')}.", *table(rows)]
    return "\n".join(lines)


def audit(entries: list[AuditEntry]) -> str:
    rows = [
        [
            moment(each.time),
            each.actor or "(unknown)",
            each.protocol,
            each.action,
            "; ".join(
                filter(None, (each.subject or each.entity_id, ", ".join(each.fields), each.detail))
            ),
        ]
        for each in entries
    ]
    return "\n".join(table(rows)) if rows else "No entry matches."
