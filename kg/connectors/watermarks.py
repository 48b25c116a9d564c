"""What the last crawl saw, so that the next one can pass over what has not changed."""

import base64
import hashlib

from kg.formats.crawl_document import Table


class Watermark:
    """It has a mark for each table's time of change.

    One time for the whole database would miss a table that turns up with an old one, after a grant
    or an UNDROP.
    """

    def __init__(self, earlier: str | None, scope: str) -> None:
        """Marks that were made in another scope match nothing."""
        self._earlier = set((earlier or "").split())
        self._scope = scope
        self._marks: set[str] = set()

    def covers(self, schema: str, table: Table) -> bool:
        return self._mark(schema, table) in self._earlier

    def add(self, schema: str, table: Table) -> None:
        if table.altered and not table.error:
            self._marks.add(self._mark(schema, table))

    @property
    def text(self) -> str | None:
        return " ".join(sorted(self._marks)) or None

    def _mark(self, schema: str, table: Table) -> str:
        # A view's SQL may come into sight with a grant, which does not alter the view.
        seen = ascii((self._scope, schema, table.name, table.altered, table.sql)).encode()
        return base64.b64encode(hashlib.blake2b(seen, digest_size=6).digest()).decode()
