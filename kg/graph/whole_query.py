"""One SPARQL query that selects what some walks found, put together from their steps."""

import re
from dataclasses import dataclass

from pyoxigraph import Literal, NamedNode

from kg.errors import UsageError
from kg.graph.library import query
from kg.graph.walk import Walk
from kg.model.finder import Ref, find_entity
from kg.model.references import Directory
from kg.model.vocabulary import PREFIXES


@dataclass(frozen=True, slots=True)
class Filters:
    """What impact keeps. The owner and the tag are IRIs."""

    type: str | None = None
    owner: str | None = None
    tag: str | None = None

    @classmethod
    def of(
        cls, directory: Directory, type_name: str | None, owner: Ref | None, tag: Ref | None
    ) -> "Filters":
        """A filter that names nothing is an error, for it would pass as an all-clear."""
        if type_name is not None:
            known = {
                name.casefold(): name
                for name in ("column", *sorted(directory.model.expand_targets(("asset",))))
            }
            if type_name.casefold() not in known:
                raise UsageError(
                    f"Unknown type {type_name!r}. Use one of: {', '.join(known.values())}."
                )
            type_name = known[type_name.casefold()]
        return cls(
            type_name,
            None if owner is None else find_entity(directory, owner, ("team", "user")).iri,
            None if tag is None else find_entity(directory, tag, ("tag", "glossaryTerm")).iri,
        )


def whole_query(root: str, walks: list[Walk], filters: Filters, owner_steps: int) -> str:
    """`owner_steps` is how far up an owner has to be looked for."""
    start = NamedNode(root)
    reach = "\n    UNION\n".join(f"    {{ {start}\n      {_path(walk)} ?asset }}" for walk in walks)
    lines = [
        "SELECT DISTINCT ?asset ?fullyQualifiedName WHERE {",
        # Without the subquery, Oxigraph starts from every name and tries the path on each.
        f"  {{ SELECT DISTINCT ?asset {{\n{reach}\n  }} }}",
        f"  FILTER (?asset != {start})",
        "  ?asset om:fullyQualifiedName ?fullyQualifiedName .",
        *(f"  FILTER ({test})" for test in _tests(filters, owner_steps)),
        "}",
        "ORDER BY ?fullyQualifiedName",
    ]
    body = "\n".join(lines)
    used = [prefix for prefix in PREFIXES if re.search(rf"\b{prefix}:", body)]
    return "".join(f"PREFIX {prefix}: <{PREFIXES[prefix]}>\n" for prefix in used) + body


def _far(name: str) -> str:
    return f"({query(name).path_to('far')})"


def _path(walk: Walk) -> str:
    # Each level is wrapped in `?`. That makes Oxigraph run it from the root as one path, and
    # drop repeats as it goes, where a bare sequence would be planned as joins.
    step = _far(walk.course.step)
    to_edge = query(walk.course.step).path_to("edge")
    last = f"({step} | ({to_edge})/prov:wasGeneratedBy)" if to_edge else step
    first = " | ".join(map(_far, walk.used_first_steps))
    if walk.stopped_at is None:
        near = f"({first})?/{step}*" if first else f"{step}*"
        return f"({near}/{last}?)?"
    if walk.stopped_at == 1:
        return f"({first} | {last})?" if first else f"{last}?"
    near = f"({first} | {step})?" if first else f"{step}?"
    for _ in range(walk.stopped_at - 2):
        near = f"({near}/{step}?)?"
    return f"({near}/{last}?)?"


def _tests(filters: Filters, owner_steps: int) -> list[str]:
    tests = []
    if filters.type == "column":
        tests.append("EXISTS { ?asset cg:fieldOf [] }")
    elif filters.type:
        tests.append(f"EXISTS {{ ?asset (cg:fieldOf?/cg:entityType)? {Literal(filters.type)} }}")
    if filters.tag:
        tests.append(f"EXISTS {{ ?asset ({_far('tags')})? {NamedNode(filters.tag)} }}")
    if filters.owner:
        tests.append(_owned_by(NamedNode(filters.owner), owner_steps))
    return tests


def _owned_by(owner: NamedNode, most_steps: int) -> str:
    """Either the nearest level names the owner, or it names no one and the next does."""
    test = "false"
    for steps in range(most_steps, -1, -1):
        path = "/".join(["cg:fieldOf?", *[_far("holders")] * steps, _far("owners")])
        names_them = f"EXISTS {{ ?asset ({path})? {owner} }}"
        names_anyone = f"EXISTS {{ ?asset ({path})? ?owner FILTER (?owner != ?asset) }}"
        test = (
            names_them
            if steps == most_steps
            else f"{names_them}\n    || !{names_anyone} && ({test})"
        )
    return test
