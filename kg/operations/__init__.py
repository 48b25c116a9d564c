"""All that a catalog can be asked to do, as one class for each use case."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kg.operations.base import Spec


def table() -> dict[str, "Spec"]:
    """Every public operation by name. Routes, remote calls, tools and options are made from it."""
    from kg.operations.base import REGISTERED

    _import_all()
    return REGISTERED


@cache
def _import_all() -> None:
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
