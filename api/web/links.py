"""The addresses of pages. Each value in one is encoded here."""

from urllib.parse import quote, urlencode

from kg.model import identity, names


def to(path: str, **query: object) -> str:
    """`None` and empty text are left out, and a list repeats its name."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def segment(text: str) -> str:
    """A browser would take one that is only dots for a step in the path."""
    return quote(text, safe=":@") if text.strip(".") else quote(f'"{text}"')


def entity(ref: str, tab: str = "", **query: object) -> str:
    """`ref` is best an id, which outlasts any rename. A column's leads to its row."""
    holder, is_column, _ = ref.partition("#")
    if is_column and not tab and identity.parse_id(holder):
        column = names.join(identity.path_of(ref))
        return to(f"/entity/{holder}", column=column, **query) + "#column"
    return to(f"/entity/{segment(ref)}{'/' * bool(tab)}{tab}", **query)
