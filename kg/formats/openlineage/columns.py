"""A dataset's columns. Any event adds to them, and only a job that wrote one takes it back.

Its state has every field that a schema has listed, the columns that lineage has `cited`, and
under `written` what each job has named as its output. Each has the time when it was last named.
"""

from collections.abc import Iterable, Iterator

from kg.languages.schema import field_name
from kg.model import names
from kg.model.data_types import type_fields
from kg.model.structure import Document


def prepare(state: Document) -> None:
    """A state without `written` is of format 1, where the latest schema replaced all before."""
    if "written" not in state:
        time, schema = _schema(state)
        state["written"] = {}
        state["cited"] = {c: t for c, t in state.get("cited", {}).items() if t >= time}
        if schema:
            state["facets"]["schema"] = [0, {"fields": _merged([], _fields(schema), time)}]


def _schema(state: Document) -> tuple[int, Document]:
    return state.get("facets", {}).get("schema", (0, {}))  # type: ignore[no-any-return]


def _fields(holder: Document) -> list[Document]:
    return holder.get("fields", [])  # type: ignore[no-any-return]


def add_schema(state: Document, schema: Document, time: int, writer: str | None) -> None:
    """Merges a schema into a dataset's state. `writer` is `None` for an input."""
    if fields := _merged(_fields(_schema(state)[1]), _fields(schema), time):
        state.setdefault("facets", {})["schema"] = [0, {"fields": fields}]
    if writer is not None:
        note_written(state, writer, _paths(_fields(schema)), time)


def _merged(known: list[Document], given: list[Document], time: int) -> list[Document]:
    """The latest type and description count, and the order of a list that leaves nothing out."""
    merged = {field_name(field["name"]): field for field in known}
    # Spark lists a name twice after a join.
    listed = {field_name(field["name"]): field for field in given}
    respelt = {name.casefold(): name for name in merged.keys() - listed.keys()}
    order = []
    for name, field in listed.items():
        own = name if name in merged else respelt.pop(name.casefold(), name)
        old, new = merged.get(own, {"time": time}), field | {"time": time}
        both = old | new if time >= old["time"] else new | old
        merged[own] = both | {"name": own, "fields": _merged(_fields(old), _fields(field), time)}
        order.append(own)
    is_latest = all(field["time"] <= time for field in known)
    return [merged[name] for name in (order if is_latest and len(order) == len(merged) else merged)]


def _paths(fields: list[Document], above: str = "") -> Iterator[str]:
    for field in fields:
        yield (path := above + field_name(field["name"]))
        yield from _paths(_fields(field), f"{path}.")


def _with_holders(path: str) -> list[str]:
    parts = path.casefold().split(".")
    return [".".join(parts[: length + 1]) for length in range(len(parts))]


def _written(state: Document, writer: str) -> Document:
    return state["written"].setdefault(writer, {"since": 0, "paths": {}})  # type: ignore[no-any-return]


def note_written(state: Document, writer: str, paths: Iterable[str], time: int) -> None:
    known = _written(state, writer)["paths"]
    for path in (each for named in paths for each in _with_holders(named)):
        known[path] = max(time, known.get(path, time))


def take_back(state: Document, writer: str, time: int) -> bool:
    """Notes that the writer listed all its columns at this time. Returns whether that is new."""
    written = _written(state, writer)
    is_news: bool = time > written["since"]
    written["since"] = max(time, written["since"])
    return is_news


def _taken_back(state: Document) -> dict[str, int]:
    """The column paths that no writer names any more, each with the time since when."""
    gone: dict[str, int] = {}
    named = set()
    for written in state["written"].values():
        for path, time in written["paths"].items():
            if time >= written["since"]:
                named.add(path)
            else:
                gone[path] = max(written["since"], gone.get(path, 0))
    return {path: time for path, time in gone.items() if path not in named}


def of(state: Document) -> list[Document]:
    """A dataset's current columns. A removed column returns if any event names it later."""
    gone, cited, fields = _taken_back(state), state["cited"], _fields(_schema(state)[1])
    if (dropped := state.get("dropped")) and any(each["time"] > dropped for each in fields):
        # It has been made anew, with a schema.
        earlier = (path.casefold() for path in (*_paths(fields), *cited))
        gone |= {path: max(dropped, gone.get(path, 0)) for path in earlier}
    current = [path for path, time in sorted(cited.items()) if time >= gone.get(path.casefold(), 0)]
    for path in current:
        for each in _with_holders(path):
            gone.pop(each, None)
    columns = _columns(fields, gone, "")
    known = {column["name"].casefold() for column in columns}
    for name in map(names.printable, current):
        if known.isdisjoint(_with_holders(name)):
            known.add(name.casefold())
            columns.append({"name": name})
    return columns


def _columns(fields: list[Document], gone: dict[str, int], above: str) -> list[Document]:
    return [
        {"name": names.printable(field["name"]), "description": field.get("description")}
        | (type_fields(field["type"]) if field.get("type") else {})
        | {"children": _columns(_fields(field), gone, f"{path}.")}
        for field in fields
        if field["time"] >= gone.get(path := above + field["name"].casefold(), field["time"])
    ]
