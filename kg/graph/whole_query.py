"""One SPARQL query that selects what some walks found, put together from their steps."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pyoxigraph import Literal, NamedNode

from kg.errors import UsageError
from kg.graph.library import query
from kg.graph.walk import Course, Walk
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
    reach = "\n    UNION\n".join(f"    {{ {way} }}" for walk in walks for way in _ways(start, walk))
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


def _ways(start: NamedNode, walk: Walk) -> Iterator[str]:
    """The graph patterns that lead from the root to `?asset`."""
    limit, course = walk.stopped_at, walk.course
    yield f"{start}\n      {_path(walk.course, walk.used_first_steps, limit)} ?asset"
    if course.dead_end and walk.dead_ends:
        yield f"{start}\n      {_far(course.dead_end)}? ?asset"
    if not (course.side_step and walk.side_steps_at):
        return
    if limit is None:
        yield _by_side_step(start, course, None, None)
    else:
        for depth in sorted(walk.side_steps_at.intersection(range(limit + 1))):
            yield _by_side_step(start, course, depth - 1, limit - depth)


def _by_side_step(start: NamedNode, course: Course, before: int | None, after: int | None) -> str:
    """With at most so many other steps before and after it."""
    near, onward = f"VALUES ?near {{ {start} }}", "BIND (?far AS ?asset)"
    if before != 0:
        near = f"{start} {_steps(course, [], before)} ?near"
    if after != 0:
        onward = f"?far {_path(course, [], after)} ?asset"
    side = query(str(course.side_step)).pattern
    return f"{{ SELECT DISTINCT ?far {{ {near}\n      {side} }} }}\n      {onward}"


def _steps(course: Course, first_steps: list[str], most: int | None) -> str:
    """A path of at most so many steps."""
    # Each level is wrapped in `?`. That makes Oxigraph run it from the root as one path, and
    # drop repeats as it goes, where a bare sequence would be planned as joins.
    step, first = _far(course.step), " | ".join(map(_far, first_steps))
    if most is None:
        return f"({first})?/{step}*" if first else f"{step}*"
    near = f"({first} | {step})?" if first else f"{step}?"
    for _ in range(most - 1):
        near = f"({near}/{step}?)?"
    return near


def _path(course: Course, first_steps: list[str], most: int | None) -> str:
    """The same, but the last step may end at the pipeline that an edge names."""
    step, to_edge = _far(course.step), query(course.step).path_to("edge")
    last = f"({step} | ({to_edge})/prov:wasGeneratedBy)" if to_edge else step
    if most == 1:
        return f"({' | '.join([*map(_far, first_steps), last])})?"
    return f"({_steps(course, first_steps, most and most - 1)}/{last}?)?"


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
