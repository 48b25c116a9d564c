"""The tools that change the catalog, as the one whom the assistant acts for."""

from typing import Annotated

from msgspec import Meta

from api.mcp.contents import Records, inputs
from api.mcp.pages import INCOMPLETE
from api.mcp.tool import Ref, Reply, Session
from api.mcp.trials import findings
from kg import UsageError
from kg.model.names import counted

_MOST_FINDINGS = 7

_Tags = Annotated[tuple[str, ...], Meta(description="Tags or glossary terms, as PII.Sensitive.")]
_Owners = Annotated[tuple[str, ...], Meta(description="Teams or users.")]


def edit(
    session: Session,
    ref: Ref,
    description: Annotated[str, Meta(description="Markdown. Empty removes it.")] | None = None,
    add_tags: _Tags = (),
    remove_tags: _Tags = (),
    add_owners: _Owners = (),
    remove_owners: _Owners = (),
) -> str:
    """Changes the description, tags or owners of an entity or a column. It counts as the user's
    own edit, and overrides what dbt and other sources say now or later, so make only edits that
    the user has asked for. Where approval is required it becomes a proposal."""
    entity = session.catalog.edit(
        ref,
        description=description,
        tags=add_tags,
        owners=add_owners,
        remove_tags=remove_tags,
        remove_owners=remove_owners,
    )
    name = f"{entity['entityType']} {entity['fullyQualifiedName']}"
    return f"Stored. The {name} is at version {entity['version']}."


def ingest(session: Session, records: Records) -> Reply:
    """Creates or updates entities and lineage edges: all of them, or with one fault none. A
    record replaces what this tool said of that entity before, and is merged with what other
    sources say. A list of columns has to be whole. Try check first."""
    for number, record in enumerate(records, 1):
        if "entityType" not in record:  # Another tool's file could retire what it does not list.
            raise UsageError(f'Record {number} has no "entityType". Add it, as in "table".')
    report = session.catalog.ingest(inputs(records), atomic=True)
    verdict = (
        f"Stored: {report.created:,} created, {report.updated:,} updated, "
        f"{report.unchanged:,} unchanged; {report.implied:,} more implied."
        if report.stored
        else f"Refused, for {counted(len(report.refused), 'violation')}. Nothing was stored."
    )
    rows = [*findings("violation", report.refused), *findings("warning", report.warnings)]
    more = len(rows) - _MOST_FINDINGS
    cut = [f"{INCOMPLETE} {more:,} more findings are left out. validate lists them."] * (more > 0)
    return Reply("\n".join([verdict, *cut, *rows[:_MOST_FINDINGS]]), is_error=not report.stored)
