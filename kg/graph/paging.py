"""Pages of lineage and impact. Each page is cut from a whole walk, so its summary is of all."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

from kg.errors import ExpiredError, UsageError
from kg.graph.results import Lineage, LineageSummary, Node

LARGE = 100
"""An answer with more nodes than this starts with its summary."""
_CURSOR = re.compile(r"[0-9]{1,12}-[0-9a-f]{12}")


@dataclass(frozen=True, slots=True)
class PageSelection:
    """The page that is asked for. With neither field, that is the whole answer."""

    limit: int | None
    after: str | None

    def __post_init__(self) -> None:
        if self.limit is not None and self.limit < 1:
            raise UsageError("The limit is at least 1. Leave it out for the whole answer.")
        if self.after and not _CURSOR.fullmatch(self.after):
            raise UsageError(f'"{self.after}" is no cursor. Give the "next" of the page before.')

    def of(self, whole: Lineage) -> Lineage:
        nodes = whole.nodes
        if self.limit is None and not self.after:
            return whole.replace(summary=LineageSummary.of(whole)) if len(nodes) > LARGE else whole
        start = int(self.after.partition("-")[0]) if self.after else 0
        if self.after and self.after != _cursor(nodes[:start]):
            raise ExpiredError(
                "The earlier pages have changed, or were of another question, so going on could "
                "miss something. Start again without the cursor."
            )
        end = start + (self.limit or len(nodes))
        # An edge comes with the later of its ends, so it comes once, and after both.
        places = {node.id: place for place, node in enumerate(nodes)}
        edges = [
            edge
            for edge in whole.edges
            if start
            <= max(places.get(edge.upstream.id, 0), places.get(edge.downstream.id, 0))
            < end
        ]
        return whole.replace(
            summary=LineageSummary.of(whole),
            offset=start,
            next=_cursor(nodes[:end]) if end < len(nodes) else None,
            nodes=nodes[start:end],
            edges=edges,
        )


def _cursor(given: Sequence[Node]) -> str:
    """The number of nodes given so far, and a checksum of them."""
    checksum = sha256(" ".join([node.id for node in given]).encode()).hexdigest()
    return f"{len(given)}-{checksum[:12]}"
