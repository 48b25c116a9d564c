"""What a change would break, by owner, as a page and as CSV."""

import codecs
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from starlette.responses import Response

from kg import Asset, Lineage, Node, NotFoundError, Owner
from kg.model import filters, identity, names
from kg.model.entities import Entity
from kg.operations.lineage import Impact
from kg.operations.view import View

from .. import csv_files
from ..http.calls import Call
from ..http.parameters import Whole
from . import entities, links, rendering
from .entities import EntityHeader
from .links import Page

router = rendering.router()

_ROWS, _CHOICES = 100, 500
_FIRST_STEPS, _LAST_STEPS = 5, 15
"""What the CSV keeps of a longer path."""
_NO_OWNER = "none"
_HEADING = ("owner", "email", "contact", "type", "name", "certainty", "depth", "path", "reason")


def _key(owner: Owner | None) -> str:
    return f"{owner.type}:{owner.full_name}" if owner else _NO_OWNER


def _short(asset: Asset) -> str:
    """An asset's own name, or `asset.column`."""
    return ".".join(names.split(asset.full_name)[-1 - len(identity.path_of(asset.id)) :])


@dataclass(frozen=True)
class _ByOwner:
    """The dependants of one type, or of all, grouped by owner."""

    lineage: Lineage
    type: str

    @cached_property
    def _nodes(self) -> dict[str, Node]:
        return {node.id: node for node in self.lineage.nodes}

    @cached_property
    def rows(self) -> list[tuple[Owner | None, Node]]:
        """A row for each owner of each asset. Owners of most come first, and unowned last."""
        kept = (node for node in self.lineage.nodes if self.type in ("", node.type))
        found = [(owner, node) for node in kept for owner in node.owners or [None]]
        counts = Counter(_key(owner) for owner, _ in found)
        return sorted(found, key=lambda row: (not row[0], -counts[_key(row[0])], _key(row[0])))

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(_key(owner) for owner, _ in self.rows)

    def of(self, owner: str) -> list[tuple[Owner | None, Node]]:
        return [row for row in self.rows if owner in ("", _key(row[0]))]

    def path(self, node: Node) -> list[Asset]:
        """The shortest path from the root to the node's neighbour."""
        steps = [node.via]
        for _ in range(len(self._nodes)):
            if not (nearer := self._nodes.get(steps[-1].id)):
                break
            steps.append(nearer.via)
        return steps[::-1]


def _resolved(view: View, type_name: str, owner: str) -> tuple[str, str]:
    """The filters, spelt as the page's own controls spell them."""
    if owner not in ("", _NO_OWNER):
        owner = filters.entity(view.directory, "owner", owner).typed_name
    return type_name and filters.dependant_type(view.directory, type_name), owner


def _impact(call: Call, entity: Entity, column: str, type_name: str) -> _ByOwner:
    root = identity.iri(entity.id, names.split(column) if column else ())
    return _ByOwner(call.session.run(Impact(root, edges=False)), type_name)


@router.get("/entity/{ref}/impact", role="reader", pool="projected")
def page(
    call: Call, ref: str, column: str = "", type: str = "", owner: str = "", offset: Whole = 0
) -> Response:
    with call.session.view() as view:
        entity, refusal = view.find_entity(ref), ""
        header = EntityHeader.of(view, entity)
        type, owner = _resolved(view, type, owner)
    try:
        impact = _impact(call, entity, column, type)
    except NotFoundError:
        impact = _impact(call, entity, "", type)
        refusal = f'There is no column "{column}", so this is the impact of all of it.'
    asked = {"column": "" if refusal else column, "type": type, "owner": owner}
    choices = [each.name for each in entities.columns_of(entity) if each.structure.is_field]
    return rendering.page(
        call,
        "entity/impact.html",
        header=header,
        tab="Impact",
        impact=impact,
        rows=Page.of(
            impact.of(owner),
            offset,
            _ROWS,
            lambda n: links.entity(entity.id, "impact", **asked, offset=n),
        ),
        types=Counter(node.type for node in impact.lineage.nodes),
        owners={_key(each): each for each, _ in impact.rows},
        key=_key,
        short=_short,
        choices=choices[:_CHOICES],
        asked=asked,
        typed=column,
        refusal=refusal,
    )


@router.get("/entity/{ref}/impact.csv", role="reader", pool="projected")
def download(call: Call, ref: str, column: str = "", type: str = "", owner: str = "") -> Response:
    with call.session.view() as view:
        type, owner = _resolved(view, type, owner)
        entity = view.find_entity(ref)
    impact = _impact(call, entity, column, type)
    text = "".join(map(csv_files.csv_line, _cells(impact, owner)))
    headers = rendering.download_headers("impact.csv", csv_files.CSV)
    return Response(codecs.BOM_UTF8 + text.encode(), headers=headers)  # Or Excel misreads it.


def _cells(impact: _ByOwner, wanted: str) -> Iterator[tuple[object, ...]]:
    paths = dict(_paths(impact.lineage))
    yield _HEADING
    for owner, node in impact.of(wanted):
        reach = (owner.full_name, owner.email, owner.contact) if owner else (None, None, None)
        path = paths[node.id]
        yield (*reach, node.type, node.full_name, node.certainty, node.depth, path, node.why)


def _paths(lineage: Lineage) -> Iterator[tuple[str, str]]:
    """Each node's path as text. It extends its neighbour's, which is nearer and comes first."""
    known = {lineage.root.id: ([lineage.root.full_name], 0)}
    for node in lineage.nodes:
        before, left_out = known[node.via.id]
        steps = [*before, node.full_name]
        if len(steps) > _FIRST_STEPS + _LAST_STEPS:
            del steps[_FIRST_STEPS]
            left_out += 1
        known[node.id] = steps, left_out
        gap = [f"({left_out} more)"] if left_out else []
        yield node.id, " -> ".join([*steps[:_FIRST_STEPS], *gap, *steps[_FIRST_STEPS:]])
