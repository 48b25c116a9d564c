"""Catagraph's library. What is named here is public; the modules below it are not."""

from kg.catalog import Catalog
from kg.errors import (
    AmbiguousError,
    CatagraphError,
    DeniedError,
    ExpiredError,
    LimitError,
    MetadataWarning,
    NotFoundError,
    ProposedError,
    RefusedError,
    UnavailableError,
    UnreadableError,
    UsageError,
)
from kg.formats.export.options import ExportReport
from kg.graph.sparql import QueryLimits
from kg.runtime.backup.answers import Backup

__all__ = [
    "AmbiguousError",
    "Backup",
    "CatagraphError",
    "Catalog",
    "DeniedError",
    "ExpiredError",
    "ExportReport",
    "LimitError",
    "MetadataWarning",
    "NotFoundError",
    "ProposedError",
    "QueryLimits",
    "RefusedError",
    "UnavailableError",
    "UnreadableError",
    "UsageError",
]
