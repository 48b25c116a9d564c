"""An edge's column mapping, and when it cannot be trusted to rule a column out."""

from collections.abc import Collection, Iterable, Iterator

from kg.model.structure import Document


def _listed(edge: Document, field: str) -> list[Document]:
    return edge.get("lineageDetails", {}).get(field, [])  # type: ignore[no-any-return]


def as_partial(edge: Document) -> Document:
    return edge | {"lineageDetails": edge.get("lineageDetails", {}) | {"partial": True}}


def omits_a_job(statements: Iterable[Document]) -> bool:
    """Whether the mappings are those of some pipelines or tasks, and another has none."""
    mapped: list[set[object]] = []
    unmapped: set[object] = set()
    for edge in statements:
        pipelines, tasks = _listed(edge, "pipeline"), _listed(edge, "task")
        if _listed(edge, "columnsLineage"):
            mapped.append({*pipelines, *tasks})
        else:
            unmapped.update(tasks or pipelines)
    return bool(mapped and all(mapped) and unmapped.difference(*mapped))


def may_be_outdated(stated: Document, kept: Document, columns: Collection[str]) -> bool:
    """Whether a mapped column is gone, and an unmapped one could be it under a new name."""
    mappings = _listed(kept, "columnsLineage")
    if not mappings or len(mappings) == len(_listed(stated, "columnsLineage")):
        return False
    return not {mapping["toColumn"] for mapping in mappings}.issuperset(columns)


def derivations(edge: Document) -> Iterator[tuple[str, str]]:
    """What an edge says is derived, and from what: its ends, and their columns."""
    yield edge["toEntity"], edge["fromEntity"]
    for mapping in _listed(edge, "columnsLineage"):
        yield from ((mapping["toColumn"], each) for each in mapping.get("fromColumns", ()))
