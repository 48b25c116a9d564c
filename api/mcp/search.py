"""The tool that finds entities."""

from typing import Annotated

from msgspec import Meta

from api.mcp.pages import line, page, some
from api.mcp.tool import Offset, Session
from kg.search.hits import Hit


def search(
    session: Session,
    query: Annotated[str, Meta(description="Words and filters. Empty lists everything.")] = "",
    limit: Annotated[int, Meta(ge=1, le=200, description="The most hits to list.")] = 20,
    offset: Offset = 0,
) -> str:
    """Finds tables, topics, dashboards, teams, terms and other entities by words in their names,
    columns and descriptions, the best first. Filters: type:table, service:NAME, in:CONTAINER,
    owner:TEAM, tag:PII, domain:NAME, name:WORD, column:WORD. Also "a phrase", OR, and -word."""
    found = session.catalog.search(query, limit=limit, offset=offset)
    head = [f"{found.total:,} found.", *(line(each, 300) for each in found.warnings[:5])]
    if found.total > len(found.hits) and not offset:
        head += [
            f"Commonest {name}: " + ", ".join(f"{k} ({n:,})" for k, n in [*counts.items()][:5])
            for name, counts in found.facets.items()
            if counts
        ]
    return page(head, found.hits, _row, offset, "hit", narrow="add a filter", total=found.total)


def _row(hit: Hit) -> str:
    notes = (
        hit.display_name and f'"{line(hit.display_name, 80)}"',
        hit.columns and f"has {some(hit.columns, 5, left_out=hit.more_columns)}",
        hit.description and line(hit.description, 160, "get it", hit.more_characters),
    )
    return " | ".join([f"{hit.type} {hit.full_name}", *(str(each) for each in notes if each)])
