"""An icon for each kind of entity and a mark for each platform, for the pages and the pictures."""

import re
import zlib
from functools import cache
from typing import NamedTuple

_RING = "M8 1.5a6.5 6.5 0 1 0 0 13a6.5 6.5 0 0 0 0-13z"
_SHEET = "M3 1.5h6.5L13 5v9.5H3zM9.5 1.5V5H13"

_PATHS = {
    "table": "M1.5 2.5h13v11h-13zM1.5 6.2h13M1.5 9.8h13M6 6.2v7.3",
    "view": "M1 8q2.7-4.8 7-4.8T15 8q-2.7 4.8-7 4.8T1 8zM8 6a2 2 0 1 0 0 4a2 2 0 0 0 0-4z",
    "model": "M8 1.5l5.8 3.2v6.6L8 14.5l-5.8-3.2V4.7zM2.2 4.7L8 8l5.8-3.3M8 8v6.5",
    "seed": "M8 14.5V8M8 10Q2 10 2 4.5Q8 4.5 8 10M8 8q0-6 6-6q0 6-6 6",
    "source": "M8 1.5v8M5 6.7l3 3 3-3M2 10v3.5h12V10",
    "snapshot": "M1.5 4.5h3l1-2h5l1 2h3v9h-13zM8 6.5a2.3 2.3 0 1 0 0 4.6a2.3 2.3 0 0 0 0-4.6z",
    "column": "M5 1.5h6v13H5zM5 5h6M2 4v8M14 4v8",
    "schema": "M5.5 1.5h5v4h-5zM1.5 10.5h5v4h-5zM9.5 10.5h5v4h-5zM8 5.5V8M4 10.5V8h8v2.5",
    "database": "M2.5 3.7a5.5 2.2 0 1 0 11 0a5.5 2.2 0 1 0-11 0v8.6a5.5 2.2 0 0 0 11 0V3.7"
    "M2.5 8a5.5 2.2 0 0 0 11 0",
    "service": "M2 2h12v5H2zM2 9h12v5H2zM4.5 4.5h.5M4.5 11.5h.5",
    "topic": "M1.5 3.5h8M3.5 8h11M1.5 12.5h8M11.5 5l3 3-3 3",
    "dashboard": "M2 2h5v7H2zM9.5 2H14v3.5H9.5zM2 11.5h5V14H2zM9.5 8H14v6H9.5z",
    "chart": "M2 2v12h12M5.5 11V8M8.7 11V4M12 11V6.5",
    "data model": "M8 2l6.5 3L8 8 1.5 5zM1.5 8L8 11l6.5-3M1.5 11L8 14l6.5-3",
    "pipeline": "M1.5 1.5h5v5h-5zM9.5 9.5h5v5h-5zM6.5 4H10a2 2 0 0 1 2 2v3.5",
    "container": "M2 4a6 2 0 1 0 12 0A6 2 0 1 0 2 4l1.7 9a4.3 1.5 0 0 0 8.6 0L14 4",
    "folder": "M1.5 3h4.5l1.5 2h7v8.5h-13z",
    "file": _SHEET,
    "contract": f"{_SHEET}M5.5 9.7l1.8 1.8 3.2-3.5",
    "code": "M5 4.5L1.5 8 5 11.5M11 4.5L14.5 8 11 11.5M9.2 3L6.8 13",
    "ML model": "M8 1.5Q8.8 7.2 14.5 8Q8.8 8.8 8 14.5Q7.2 8.8 1.5 8Q7.2 7.2 8 1.5z",
    "metric": "M1.5 12l4-4.5 3 2.5 6-6.5M10.5 3.5h4v4",
    "test": "M5.5 1.5h5M6.5 1.5V6l-4 7.2.8 1.3h9.4l.8-1.3-4-7.2V1.5M4.3 10h7.4",
    "term": "M8 4Q5.5 2 1.5 2.7v10Q5.5 12 8 14q2.5-2 6.5-1.3v-10Q10.5 2 8 4v10",
    "tag": "M2 2h5.7l6.8 6.8-5.7 5.7L2 7.7zM5.2 5.2h.1",
    "tier": "M8 1.5l2 4.3 4.6.6-3.4 3.2.9 4.7L8 12l-4.1 2.3.9-4.7-3.4-3.2L6 5.8z",
    "shield": "M8 1.5l5.5 2V8q0 4.5-5.5 6.5Q2.5 12.5 2.5 8V3.5z",
    "user": "M8 2a3 3 0 1 0 0 6a3 3 0 0 0 0-6zM2.5 14.5q.5-4 5.5-4t5.5 4",
    "team": "M6 2.5a2.5 2.5 0 1 0 0 5a2.5 2.5 0 0 0 0-5zM1.5 13.5Q1.8 10 6 10t4.5 3.5"
    "M11 2.7a2.5 2.5 0 0 1 0 4.6M12.5 10.3q1.9.9 2 3.2",
    "domain": f"{_RING}M1.5 8h13M8 1.5q-5.5 6.5 0 13q5.5-6.5 0-13",
    "product": "M1.5 2.5h13V6h-13zM2.5 6v7.5h11V6M6.5 8.7h3",
    "anything": "M8 1.5L14.5 8 8 14.5 1.5 8z",
    # What the pages' controls and states show.
    "search": "M7 2a5 5 0 1 0 0 10A5 5 0 0 0 7 2zM10.7 10.7l3.8 3.8",
    "filter": "M2 4h12M4.5 8h7M6.5 12h3",
    "menu": "M2 4h12M2 8h12M2 12h12",
    "close": "M3.5 3.5l9 9M12.5 3.5l-9 9",
    "copy": "M5.5 5.5h9v9h-9zM10.5 3V1.5h-9v9H3",
    "edit": "M2 14l.8-3.5 8.5-8.5L14 4.7l-8.5 8.5zM9.5 3.8l2.7 2.7",
    "download": "M8 2v8M4.8 7l3.2 3.2L11.2 7M2.5 13.5h11",
    "inbox": "M1.5 9l2-6.5h9l2 6.5v4.5h-13zM1.5 9h4l1 2h3l1-2h4",
    "healthy": f"{_RING}M5.2 8.2l2 2 3.6-4",
    "unhealthy": "M8 2l6.7 11.5H1.3zM8 6.5v3M8 11.5v.1",
    "unknown": f"{_RING}M5.5 8h5",
}
_ALIKE = {
    "view": ("materialized view",),
    "schema": ("database schema",),
    "data model": ("dashboard data model",),
    "table": ("spreadsheet", "worksheet"),
    "chart": ("report",),
    "folder": ("directory", "API collection"),
    "file": ("prompt template",),
    "contract": ("data contract",),
    "code": ("stored procedure", "query", "API endpoint", "application", "analysis"),
    "ML model": ("LLM model", "AI application"),
    "test": ("test case", "test suite", "test definition"),
    "term": ("glossary term", "glossary"),
    "tag": ("classification",),
    "product": ("data product",),
    "search": ("search index",),
}
_DRAWN_AS = {kind: name for name, kinds in _ALIKE.items() for kind in kinds}


def icon(kind: str) -> str:
    """SVG path data, to be stroked 1.4 wide with round ends in a box of 16 by 16.

    `kind` is one of a caption's `kinds`. Any other word gets a plain shape.
    """
    name = "service" if kind.endswith(" service") else _DRAWN_AS.get(kind, kind)
    return _PATHS.get(name, _PATHS["anything"])


class Monogram(NamedTuple):
    """A platform's mark: two white letters on a colour, the same in light and dark."""

    letters: str
    colour: str


_BLUE, _SKY, _TEAL, _GREEN = "#2f5fb3", "#0b76a8", "#0f766e", "#2f7d32"
_OCHRE, _ORANGE, _RED, _PINK = "#8f6a00", "#c2410c", "#b9303a", "#b0357f"
_VIOLET, _SLATE = "#6d4bc4", "#566073"
_COLOURS = (_BLUE, _SKY, _TEAL, _GREEN, _OCHRE, _ORANGE, _RED, _PINK, _VIOLET, _SLATE)
_MONOGRAMS = {
    "airflow": Monogram("Af", _TEAL),
    "bigquery": Monogram("BQ", _BLUE),
    "databricks": Monogram("Dx", _RED),
    "dbt": Monogram("db", _ORANGE),
    "kafka": Monogram("Kf", _SLATE),
    "looker": Monogram("Lk", _VIOLET),
    "mssql": Monogram("MS", _RED),
    "mysql": Monogram("My", _TEAL),
    "postgres": Monogram("Pg", _BLUE),
    "powerbi": Monogram("BI", _OCHRE),
    "redshift": Monogram("Rs", _VIOLET),
    "s3": Monogram("S3", _GREEN),
    "snowflake": Monogram("Sf", _SKY),
    "spark": Monogram("Sp", _ORANGE),
    "tableau": Monogram("Tb", _PINK),
}


@cache
def monogram(platform: str) -> Monogram:
    if known := _MONOGRAMS.get(platform.casefold()):
        return known
    capitals = "".join(re.findall("[A-Z]", platform))
    letters = capitals[:2] if len(capitals) > 1 else platform[:2].capitalize()
    return Monogram(letters, _COLOURS[zlib.crc32(platform.casefold().encode()) % len(_COLOURS)])
