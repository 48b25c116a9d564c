"""A column's profile without its values: its extremes, averages, quantiles and samples."""

from collections.abc import Callable, Iterable
from typing import Any

from kg.model import names
from kg.model.structure import Document

FIELD = "toolData"
"""OpenMetadata's profiles are kept there, each under the names that lead to it."""

Hides = Callable[[Iterable[str]], bool]
"""Whether the values of the column at a path have to be hidden."""

_LABELS = ("name", "fieldPath", "timestamp")
_COUNTS = ("Count", "Proportion", "Percentage")


def hide_all(_: Iterable[str]) -> bool:
    return True


def counts(profile: Any) -> Document:
    """What is not known to be a count is taken for a value. DataHub's names are alike."""
    return {
        key: held
        for key, held in (profile.items() if isinstance(profile, dict) else ())
        if key in _LABELS or (key.endswith(_COUNTS) and isinstance(held, int | float))
    }


def in_tool_data(tool_data: Document, hides: Hides = hide_all) -> Document:
    return {key: screened(key, held, hides) for key, held in tool_data.items()}


def screened(key: str, held: Any, hides: Hides = hide_all) -> Any:
    """One value of `toolData`. A column's key is as `columns.address.children.city.profile`."""
    if key == "dataModel.columns":
        return _columns(held, (), hides)
    if held is None or not key.endswith(".profile"):
        return held
    path = names.split(key.removeprefix("dataModel."))[1::2]
    return counts(held) if hides(path) else held


def _columns(columns: Any, above: tuple[str, ...], hides: Hides) -> Any:
    def one(column: Document) -> Document:
        path, shown = (*above, str(column.get("name"))), dict(column)
        if column.get("profile") and hides(path):
            shown["profile"] = counts(column["profile"])
        if "children" in column:
            shown["children"] = _columns(column["children"], path, hides)
        return shown

    if not isinstance(columns, list):
        return columns
    return [one(each) if isinstance(each, dict) else each for each in columns]
