"""One field of an entity in words, by its route: what it is called, and what it holds."""

from collections.abc import Callable
from typing import Any, NamedTuple

from markupsafe import Markup

from kg.model import identity, names
from kg.model.documents import Route
from kg.model.model import BUILT_IN

from .wording import heading, in_words

_PARTS = {
    "columns": "Column",
    "columnsLineage": "Column",
    "schema": "Column",
    "schemaFields": "Field",
    "fields": "Field",
    "mlFeatures": "Feature",
    "tasks": "Task",
    "children": "",
}
"""The lists in which a route's next step is a name."""
_GROUPS = ("dataModel", "lineageDetails", "messageSchema", "storedProcedureCode")
"""Their fields are understood without them."""
_OPEN = ("topicConfig", "searchIndexSettings", "odcs", "extension", "toolData")
"""Their keys are a user's own, and are shown as written."""
_LABELS = {
    "children": "Nested fields",
    "fromColumns": "Made from",
    "function": "Expression",
    "indirectColumns": "Filtered or joined by",
    "partial": "Mapping is partial",
    "readColumns": "Only read",
    "source": "Found by",
    "tracedColumns": "Columns with known origins",
}
_NAMES = ("fromColumns", "indirectColumns", "readColumns", "tracedColumns")


class FieldLabel(NamedTuple):
    """As in `Tags` of the `Column` `email`, or `retention.ms` of the `Topic config`."""

    name: str
    group: str = ""
    part: str = ""


class ShownValue(NamedTuple):
    """A value, or one member of a list."""

    text: str
    ref: str = ""
    """The id of the entity that it means, or the full name of a tag."""
    column: str = ""
    is_tag: bool = False
    is_name: bool = False
    """Whether it is the name of a column."""


def label(route: Route) -> FieldLabel:
    kind, path, words, steps = "", [], [], [*route]
    while steps:
        step = steps.pop(0)
        if step in _PARTS and steps[1:]:
            kind = kind or _PARTS[step]
            path.append(steps.pop(0))
        elif step in _OPEN and steps:
            kind, key = kind or heading(step), ".".join(steps)
            words += [heading(step), key] if path else [key]
            break
        elif not (step in _GROUPS and steps):
            # In a statement, `-` starts a list of removals, and `=` one of all the columns.
            name = step.lstrip("-=")
            words.append(_LABELS.get(name) or heading(name))
    return FieldLabel(": ".join(words), kind, names.join(path) if path else "")


def shown(
    route: Route,
    value: Any,
    type_name: str,
    *,
    exact: bool = False,
    name_of: Callable[[str], str] | None = None,
) -> list[ShownValue]:
    """A value, or its members. With `exact`, nothing is rounded or left out.

    A stored value has IRIs for references, and needs `name_of`. A presented one has names.
    """
    field = route[-1].lstrip("-=")
    # A user's own `size` or `duration` has no known unit.
    is_own = any(step in _OPEN for step in route[-2:-1]) or type_name not in BUILT_IN.types

    def is_iri(held: Any) -> bool:
        return bool(name_of and isinstance(held, str) and held.startswith(identity.SCHEME))

    def text(key: str, held: Any) -> str:
        if isinstance(held, list):
            return ", ".join(text(key, each) for each in held)
        if isinstance(held, dict):
            return "; ".join(
                f"{k if is_own else heading(k)}: {text(k, v)}" for k, v in held.items()
            )
        if name_of and is_iri(held):
            return name_of(held)
        said = str(held) if exact else in_words(held, "" if is_own else key, type_name)
        return said.striptags() if isinstance(said, Markup) else said

    def one(held: Any) -> ShownValue:
        if isinstance(held, dict) and not exact:
            if isinstance(tag := held.get("tagFQN"), str):
                return ShownValue(text("", tag), tag, is_tag=True)
            if held.keys() >= {"id", "type", "name", "fullyQualifiedName"}:
                return ShownValue(str(held["name"]), str(held["id"]))
        if is_iri(held):
            path = identity.path_of(held)
            column = names.join(path) if path else ""
            return ShownValue(text(field, held), identity.id_of(held), column, field == "tags")
        is_name = isinstance(held, str) and (field in _PARTS or field in _NAMES)
        return ShownValue(text(field, held), is_name=is_name)

    return [] if value is None else [*map(one, value if isinstance(value, list) else [value])]
