"""The tools that tell how an asset is used, and what is unused."""

from collections.abc import Sequence

from kg import PartUsage, QueryUser, UnusedAsset
from kg.operations.usage import GetUsage, ListUnused

from .pages import line, page, some
from .tool import Context, Offset, Tool

_ALL = 1_000_000


def usage(context: Context, ref: str, days: int, offset: Offset = 0) -> str:
    """Tells how often an asset or a column is read and written, and by whom, from query logs.
    No reads does not mean that it can be dropped: ask unused."""
    found = context.catalog.usage(ref, days=days)
    rows = [
        *(
            f"user {line(each.name, 200)} | {each.summary} | writes {each.writes:,}"
            for each in found.users
        ),
        *(f"column {_part(each)}" for each in found.columns),
        *(f"asset {_part(each)}" for each in found.assets),
        *(f"{d.day} | reads {d.reads:,} | writes {d.writes:,}" for d in reversed(found.days)),
    ]
    head = [f"{found.type} {found.full_name}", found.summary, found.coverage]
    return page(head, rows, str, offset, "line")


def _part(part: PartUsage) -> str:
    reads = "not known" if part.reads is None else f"{part.reads:,}"
    return f"{line(part.name, 500)} | reads {reads} | writes {part.writes:,}"


def unused(context: Context, ref: str | None, days: int, offset: Offset = 0) -> str:
    """Lists the assets and columns that nobody reads and nothing used depends on. Treat what is
    `not known` as in use."""
    report = context.catalog.unused(ref, days=days, limit=_ALL)

    def row(each: UnusedAsset) -> str:
        verdict = f"not known, because {each.reason}" if each.reason else "unused"
        return line(f"{each.type} {each.full_name} | {verdict} | writes {each.writes:,}", 1500)

    rows = [*report.unused, *report.not_known]
    return page([report.summary], rows, row, offset, "row", narrow="name a container")


def queried_by(users: Sequence[QueryUser]) -> list[str]:
    """A line for impact and check, if anyone queries it."""
    listed = (f"{line(each.name, 100)} ({each.summary})" for each in users)
    return [f"Queried directly by: {some(listed, 10, 'ask usage')}"] if users else []


TOOLS = (
    Tool(usage, "Show how something is used", GetUsage),
    Tool(unused, "List what is unused", ListUnused, omit=("limit",)),
)
