"""The report of `check`, for a terminal and for a review comment."""

import re
from collections import Counter
from collections.abc import Iterator

from api.cli.text import table
from kg.check.report import Break, CheckReport
from kg.findings import Finding, describe
from kg.graph.results import Node
from kg.model.names import counted

_MOST_ROWS = 30
"""Of each list in Markdown."""
_MOST_CHARACTERS = 60_000
"""GitHub takes 65,536 in a comment."""
_MORE = "`--json` lists all."


def _summary(report: CheckReport) -> str:
    harmful = sum(bool(each.impacted) for each in report.breaking)
    refused = sum(each.fails for each in report.breaking) - harmful
    counts = [
        (harmful, "break", "with dependants"),
        (refused, "schema", "that a registry refuses"),
        (len(report.breaking) - harmful - refused, "break", "with no known dependant"),
        (len(report.waived), "break", "waived"),
        (len(report.unchecked), "thing", "not checked"),
        (len(report.waived_unchecked), "thing", "waived without a check"),
        (len(report.failing_warnings), "warning", "about the change, with --strict"),
    ]
    told = [f"{counted(n, noun)} {what}" for n, noun, what in counts if n] or ["no break found"]
    return f"{'Passed' if report.passed else 'Failed'}: {'; '.join(told)}."


def _findings(report: CheckReport) -> dict[str, list[Finding]]:
    return {
        "Not checked": report.unchecked,
        "Not checked, and waived": report.waived_unchecked,
        "Warnings about the change": report.failing_warnings,
    }


def other_warnings(report: CheckReport) -> list[Finding]:
    return [each for each in report.warnings if each not in report.failing_warnings]


def _owners(node: Node) -> str:
    return ", ".join(owner.full_name for owner in node.owners)


def _why(node: Node) -> str:
    return f" ({node.why})" if node.why else ""


def _kind(node: Node) -> str:
    return f"{node.type} (possible)" if node.certainty == "possible" else node.type


def _to_tell(report: CheckReport) -> list[list[str]]:
    """A waived break still reaches its dependants."""
    nodes = {n.id: n for each in (*report.breaking, *report.waived) for n in each.impacted}
    counts = Counter(
        (f"{o.type} {o.full_name}", ", ".join(filter(None, (o.email, o.contact))))
        for node in nodes.values()
        for o in node.owners
    )
    return [[who, f"{n:,} affected", how] for (who, how), n in counts.most_common()]


def _each(report: CheckReport) -> Iterator[tuple[Break, str]]:
    yield from ((each, f"is {each.change}") for each in report.breaking)
    yield from ((each, f"is {each.change} (waived)") for each in report.waived)


def plain(report: CheckReport) -> str:
    lines = []
    for each, what in _each(report):
        lines += [f"{each.type} {each.entity} {what}", *(f"  {told}" for told in each.details)]
        for node in each.impacted:
            doubt = " (possible)" if node.certainty == "possible" else ""
            owners = f"  [{_owners(node)}]" if node.owners else ""
            lines.append(f"  breaks {node.type} {node.full_name}{doubt}{_why(node)}{owners}")
    if rows := _to_tell(report):
        lines += ["", "Who to tell:", *(f"  {line}" for line in table(rows))]
    for title, findings in _findings(report).items():
        lines += ["", f"{title}:", describe(findings)] if findings else []
    return "\n".join([*lines, "", _summary(report)]).strip()


def _code(text: str) -> str:
    """Inside a code span nothing is markup, a mention or a link."""
    text = " ".join(text.split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _items(lines: list[str]) -> list[str]:
    more = [f"and {len(lines) - _MOST_ROWS:,} more. {_MORE}"] * (len(lines) > _MOST_ROWS)
    return [f"- {line}" for line in (*lines[:_MOST_ROWS], *more)]


def _finding(finding: Finding) -> str:
    return _code(": ".join(filter(None, (finding.entity or str(finding.origin), finding.detail))))


def _section(each: Break, what: str) -> list[str]:
    hit = [
        f"breaks {_kind(n)} {_code(n.full_name)}{_why(n)}"
        + (f", of {_code(_owners(n))}" if n.owners else "")
        for n in each.impacted
    ]
    told = [*_items([*map(_code, each.details)]), *_items(hit or ["no known dependant"])]
    return [f"**The {each.type} {_code(each.entity)} {what}**", "", *told]


def markdown(report: CheckReport) -> str:
    lists = {
        "Who to tell": [
            f"{_code(who)}: {count}" + (f", {_code(how)}" if how else "")
            for who, count, how in _to_tell(report)
        ],
        **{title: [*map(_finding, found)] for title, found in _findings(report).items()},
        "Warnings": [*map(_finding, other_warnings(report))],
    }
    sections = [_section(each, what) for each, what in _each(report)]
    sections += [[f"**{title}**", "", *_items(rows)] for title, rows in lists.items() if rows]
    text = f"### {_summary(report)}"
    for section in ("\n".join(lines) for lines in sections):
        if len(text) + len(section) > _MOST_CHARACTERS:
            return f"{text}\n\nThe rest does not fit in a comment. {_MORE}"
        text += f"\n\n{section}"
    return text
