"""The formats that the catalog is exported in."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name

from kg.formats.export.job import Job

_JSON, _JSON_LD = "application/json", "application/ld+json"


@dataclass(frozen=True, slots=True)
class Format:
    writer: str
    """A function below `kg.formats`. It is only named, because every command loads this table."""
    media_type: str
    is_graph: bool = False
    """Whether it holds the graph's triples, and so none of the fields that the graph lacks."""
    has_past: bool = True
    """Whether all that it holds keeps a history."""

    def write(self, job: Job) -> None:
        writer: Callable[[Job], None] = resolve_name(f"kg.formats.{self.writer}")
        writer(job)


FORMATS = {
    "jsonld": Format("export.native:json_ld", _JSON_LD, is_graph=True),
    "turtle": Format("export.native:turtle", "text/turtle", is_graph=True),
    "ntriples": Format("export.native:ntriples", "application/n-triples", is_graph=True),
    "jsonl": Format("export.native:json_lines", "application/jsonl"),
    "dcat": Format("dcat.writing:write", _JSON_LD),
    "datahub": Format("datahub.export:write", _JSON, has_past=False),
    "openmetadata": Format("openmetadata.export:write", _JSON),
}
