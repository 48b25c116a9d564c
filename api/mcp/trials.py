"""The tools that try a change out, and store nothing."""

from collections.abc import Iterable, Iterator
from typing import Annotated

from msgspec import Meta

from api.mcp.contents import Files, Paths, Records, inputs
from api.mcp.lineage import stake
from api.mcp.pages import INCOMPLETE, line, page, some
from api.mcp.tool import Offset, Seen, Session
from kg.check.report import Break, CheckReport
from kg.findings import Finding
from kg.graph.results import Node
from kg.model.names import counted

_FIRST_DEPENDANTS = 5
"""The rest come after all else, so that one break with thousands hides no other."""

_Source = Annotated[str, Meta(description="The source that states these records. Usually files.")]
_Sync = Annotated[bool, Meta(description="What the source no longer lists counts as dropped.")]
_Service = Annotated[str, Meta(description="Which service, if a dbt project is in several.")]
_Subject = Annotated[str, Meta(description="The one file is this registry subject's next schema.")]
_Waive = Annotated[
    tuple[str, ...], Meta(description="Intended breaks, or a new subject or project, by name.")
]
_Strict = Annotated[bool, Meta(description="Fail also on warnings about the change.")]


def check(
    session: Session,
    records: Records = (),
    files: Files | None = None,
    paths: Paths = (),
    source: _Source | None = None,
    sync: _Sync = False,
    service: _Service | None = None,
    subject: _Subject | None = None,
    waive: _Waive = (),
    strict: _Strict = False,
    offset: Offset = 0,
    seen: Seen = "",
) -> str:
    """Tells what a change would break, and who to tell: dropped or narrowed columns, dropped
    assets, broken contracts. Give the state after the change: whole records, entity files, a dbt
    manifest.json, or with `subject` an Avro, Protobuf or JSON Schema. Stores nothing."""
    report = session.catalog.check(
        inputs(records, files, paths),
        source=source,
        sync=sync,
        service=service,
        subject=subject,
        waive=waive,
        strict=strict,
    )
    rows = [
        *(row for each in report.breaking for row in _break(each)),
        *findings("unchecked", report.unchecked),
        *(f"waived: {next(_break(each))}" for each in report.waived),
        *findings("waived: unchecked", report.waived_unchecked),
        *findings("failing warning", report.failing_warnings),
        *findings("warning", (w for w in report.warnings if w not in report.failing_warnings)),
        *(
            f"{each.entity} also affects {_dependant(node)}"
            for each in report.breaking
            for node in each.impacted[_FIRST_DEPENDANTS:]
        ),
    ]
    return page(_verdict(report), rows, str, offset, "line", seen=seen)


def _verdict(report: CheckReport) -> list[str]:
    harmful = [each for each in report.breaking if each.impacted]
    nodes = {node.id: node for each in harmful for node in each.impacted}
    owners = sorted({owner.full_name for node in nodes.values() for owner in node.owners})
    verdict = "Passes" if report.passed else "FAILS"
    lines = [
        f"{verdict}{' with waivers' * bool(report.waived or report.waived_unchecked)}: "
        f"{counted(len(report.breaking), 'breaking change')}, {len(harmful):,} with dependants; "
        f"{len(nodes):,} affected; {counted(len(report.warnings), 'warning')}."
    ]
    if any(each.change == "incompatible" for each in report.breaking):
        lines.append("A registry would refuse this schema.")
    if report.unchecked:
        count = counted(len(report.unchecked), "thing")
        lines.append(f"{INCOMPLETE} {count} could not be checked, and may break more. See below.")
    return lines + [f"Who to tell: {some(owners, 20, 'the rows name them')}"] * bool(owners)


def _break(found: Break) -> Iterator[str]:
    affected = f"{len(found.impacted):,} affected"
    yield f"{found.change} {found.type} {found.entity} | {affected}"
    yield from (f"  {line(detail, 1000)}" for detail in found.details)
    yield from (f"  affects {_dependant(node)}" for node in found.impacted[:_FIRST_DEPENDANTS])
    if (more := len(found.impacted) - _FIRST_DEPENDANTS) > 0:
        yield f"  and {more:,} more, which the last lines list"


def _dependant(node: Node) -> str:
    return " | ".join([f"{node.type} {node.full_name}", *stake(node)])


def validate(
    session: Session,
    records: Records = (),
    files: Files | None = None,
    paths: Paths = (),
    shapes: Annotated[str, Meta(description="More SHACL shapes to meet, in Turtle.")] = "",
    offset: Offset = 0,
) -> str:
    """Tells whether the catalog would accept this metadata, by its schemas, shapes and policies,
    with the place and the cure of each fault. Stores nothing."""
    own = inputs((), {"<shapes>.ttl": shapes}) if shapes else ()
    report = session.catalog.validate(inputs(records, files, paths), shapes=own)
    verdict = "Conforms" if report.conforms else "DOES NOT CONFORM"
    counts = counted(len(report.violations), "violation"), counted(len(report.warnings), "warning")
    rows = [*findings("violation", report.violations), *findings("warning", report.warnings)]
    return page([f"{verdict}: {', '.join(counts)}."], rows, str, offset, "finding")


def findings(kind: str, found: Iterable[Finding]) -> Iterator[str]:
    for each in found:
        yield line(" | ".join(filter(None, (kind, each.heading, each.detail))), 1500)
