"""Catagraph's library. What is named here is public; the modules below it are not."""

from kg.catalog import Catalog
from kg.errors import (
    AmbiguousError,
    CatagraphError,
    NotFoundError,
    RefusedError,
    UnavailableError,
    UnreadableError,
    UsageError,
)

__all__ = [
    "AmbiguousError",
    "CatagraphError",
    "Catalog",
    "NotFoundError",
    "RefusedError",
    "UnavailableError",
    "UnreadableError",
    "UsageError",
]
