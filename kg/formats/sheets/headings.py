"""The headings of a spreadsheet, the catalog's own and OpenMetadata's, and where they stand."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice

from kg.model.sheets import EXPORTED, OF_OWNERS, PROPERTY, TAGS, TERMS, TIER, loose, unescaped

MOST_ABOVE = 30
"""The headings are looked for in this many rows."""
OF_COLUMN = "column."
"""Starts the key of a cell that is about a column, in a row that may also be about its table."""
SHOWN, UNKEPT = "shown", "unkept"
"""The keys of cells that are only there to be read, and of those that have no field here."""

NAMING = {
    "name": ("asset", "asset name"),
    "fullyQualifiedName": ("full name", "fqn"),
    "table": ("table name",),
    "column": ("column name", "column.fullyQualifiedName", "field", "field name", "attribute"),
    "term": ("term name",),
}
PLACING = {
    "type": ("entityType",),
    "service": ("service name",),
    "database": ("database name",),
    "schema": ("schema name",),
    "glossary": (),
    "parent": (),
    EXPORTED: (),
}
FIELDS = {
    "displayName": (),
    "description": ("definition", "table description"),
    "owners": ("owner",),
    TAGS: ("tag",),
    TERMS: ("glossaryTerms", "glossary term"),
    TIER: ("tiers",),
    "domains": ("domain",),
    "dataProducts": ("data product",),
    "synonyms": (),
    "relatedTerms": (),
    "references": (),
    "reviewers": (),
    "deprecated": (),
    "deprecationNote": (),
    "retentionPeriod": (),
    "sourceUrl": (),
    "expiresAt": (),
    "extension": (),
}
_OF_TYPES = ("dataType", "dataTypeDisplay", "arrayDataType", "dataLength")
_OTHERS = {
    **{OF_COLUMN + key: () for key in ("displayName", "description", TAGS)},
    OF_COLUMN + TERMS: ("column.glossaryTerms",),
    SHOWN: (*_OF_TYPES, *(OF_COLUMN + e for e in _OF_TYPES), "derived tags", "inherited owners"),
    UNKEPT: ("glossaryStatus", "storedProcedure.code", "storedProcedure.language"),
}
_KEYS = {
    loose(heading): key
    for key, others in (NAMING | PLACING | FIELDS | _OTHERS).items()
    for heading in (others if key in (SHOWN, UNKEPT) else (key, *others))
}
"""By each heading, its key. The tables above give each key with its other spellings."""


def key_of(heading: str) -> str:
    """Any heading that is not known names one of the users' own properties."""
    heading = unescaped(heading.strip())
    if heading.lower().startswith(PROPERTY):
        return PROPERTY + heading[len(PROPERTY) :]
    return _KEYS.get(loose(heading)) or (heading and PROPERTY + heading)


@lru_cache(1024)
def field_meant(heading: str) -> str | None:
    """The field of teams or users that this heading names, or else one that it is very like."""
    if named := [key for key in OF_OWNERS if loose(key) == loose(heading)]:
        return named[0]
    spellings = [each for each, key in _KEYS.items() if key in FIELDS]
    near = get_close_matches(loose(heading), spellings, n=1, cutoff=0.85)
    return _KEYS[near[0]] if near else None


def find(rows: Iterable[Sequence[str]]) -> tuple[int, int] | None:
    """How many headings are known in the row that has them, and that row's position."""
    found = []
    for position, row in enumerate(islice(rows, MOST_ABOVE)):
        keys = [key_of(cell) for cell in row if cell.strip()]
        if len(keys) > 1 and not NAMING.keys().isdisjoint(keys):
            found.append((sum(not key.startswith(PROPERTY) for key in keys), position))
    # A title such as "Table, orders" has one known word, and a row of values may have more.
    return next((each for each in found if each[0] > 1), next(iter(found), None))
