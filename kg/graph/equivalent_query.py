"""Builds one SPARQL query that selects the same nodes as a walk, from the walk's steps."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pyoxigraph import Literal, NamedNode

from kg.errors import UsageError
from kg.graph.walk import Traversal, Walk, query
from kg.model import filters
from kg.model.finder import Ref, Subject, find
from kg.model.references import Directory
from kg.model.terms import PREFIXES


@dataclass(frozen=True, slots=True)
class Filters:
    """What impact keeps. The owner and the tag are IRIs."""

    type: str | None = None
    owner: str | None = None
    tag: str | None = None
    unowned: bool = False

    @classmethod
    def of(
        cls,
        directory: Directory,
        type_name: str | None,
        owner: Ref | None,
        tag: Ref | None,
        finder: Callable[..., Subject] = find,
        *,
        unowned: bool = False,
    ) -> "Filters":
        def iri(kind: filters.Kind, ref: Ref | None) -> str | None:
            return None if ref is None else filters.entity(directory, kind, ref, finder=finder).iri

        if unowned and owner is not None:
            raise UsageError("Nothing is unowned and has an owner. Leave out one of the filters.")
        chosen = None if type_name is None else filters.dependant_type(directory, type_name)
        return cls(chosen, iri("owner", owner), iri("tag", tag), unowned)


def equivalent_query(root: str, walks: list[Walk], wanted: Filters, owner_steps: int) -> str:
    """`owner_steps` is how far up an owner has to be looked for."""
    start = NamedNode(root)
    reach = "\n    UNION\n".join(f"    {{ {way} }}" for walk in walks for way in _ways(start, walk))
    lines = [
        "SELECT DISTINCT ?asset ?fullyQualifiedName WHERE {",
        # Without the subquery, Oxigraph starts from every name and tries the path on each.
        f"  {{ SELECT DISTINCT ?asset {{\n{reach}\n  }} }}",
        f"  FILTER (?asset != {start})",
        "  ?asset om:fullyQualifiedName ?fullyQualifiedName .",
        *(f"  FILTER ({condition})" for condition in _conditions(wanted, owner_steps)),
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
    limit, traversal = walk.stopped_at, walk.traversal
    path = _path(traversal, walk.used_first_steps, limit)
    if traversal.dead_end and walk.dead_ends:
        path = f"({path}\n      | {_far(traversal.dead_end)})?"
    yield f"{start}\n      {path} ?asset"
    for depth, assets in sorted(walk.side_steps.items()):
        # Joined to the paths before and after it, the side step would be tried on every node.
        listed = " ".join(str(NamedNode(each)) for each in sorted(assets))
        steps = filter(None, (traversal.side_step, *traversal.doubtful_steps))
        found = f"# As {' or '.join(f'{step}.rq' for step in steps)} finds them.\n      VALUES"
        if limit is None or depth < limit:
            onward = _path(traversal, [], limit and limit - depth)
            yield f"{found} ?far {{ {listed} }}\n      ?far {onward} ?asset"
        elif depth == limit:
            yield f"{found} ?asset {{ {listed} }}"


def _steps(traversal: Traversal, first_steps: list[str], most: int | None) -> str:
    """A path of at most so many steps."""
    # Each level is wrapped in `?`. That makes Oxigraph run it from the root as one path, and
    # drop repeats as it goes, where a bare sequence would be planned as joins.
    step, first = _far(traversal.step), " | ".join(map(_far, first_steps))
    if most is None:
        return f"({first})?/{step}*" if first else f"{step}*"
    near = f"({first} | {step})?" if first else f"{step}?"
    for _ in range(most - 1):
        near = f"({near}/{step}?)?"
    return near


def _path(traversal: Traversal, first_steps: list[str], most: int | None) -> str:
    """As `_steps`, but the last step may end at the pipeline that an edge names."""
    step, to_edge = _far(traversal.step), query(traversal.step).path_to("edge")
    last = f"({step} | ({to_edge})/prov:wasGeneratedBy)" if to_edge else step
    if most == 1:
        return f"({' | '.join([*map(_far, first_steps), last])})?"
    return f"({_steps(traversal, first_steps, most and most - 1)}/{last}?)?"


def _conditions(wanted: Filters, owner_steps: int) -> list[str]:
    conditions = []
    if wanted.type == "column":
        conditions.append("EXISTS { ?asset cg:fieldOf [] }")
    elif wanted.type:
        conditions.append(
            f"EXISTS {{ ?asset (cg:fieldOf?/cg:entityType)? {Literal(wanted.type)} }}"
        )
    if wanted.tag:
        conditions.append(f"EXISTS {{ ?asset ({_far('tags')})? {NamedNode(wanted.tag)} }}")
    if wanted.owner:
        conditions.append(_owned_by(NamedNode(wanted.owner), owner_steps))
    if wanted.unowned:
        path = f"cg:fieldOf?/{_far('holders')}*/{_far('owners')}"
        conditions.append(f"NOT EXISTS {{ ?asset ({path})? ?owner FILTER (?owner != ?asset) }}")
    return conditions


def _owned_by(owner: NamedNode, most_steps: int) -> str:
    """A condition: the nearest level that names any owner names this one."""
    condition = "false"
    for steps in range(most_steps, -1, -1):
        path = "/".join(["cg:fieldOf?", *[_far("holders")] * steps, _far("owners")])
        names_them = f"EXISTS {{ ?asset ({path})? {owner} }}"
        names_anyone = f"EXISTS {{ ?asset ({path})? ?owner FILTER (?owner != ?asset) }}"
        if steps == most_steps:
            condition = names_them
        else:
            condition = f"{names_them}\n    || !{names_anyone} && ({condition})"
    return condition
