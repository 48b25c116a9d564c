"""What a change would break, as a page and as CSV. Both show what `Impact` answers."""

import codecs
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from starlette.responses import Response

from kg import Lineage, Node, NotFoundError, Owner, UsageError
from kg.model import filters, finder, identity, names
from kg.model.finder import Subject
from kg.operations.lineage import Impact, ImpactBesideUnfiltered
from kg.operations.view import View, find_in

from .. import csv_files
from ..http.calls import Call
from ..http.errors import status_of
from ..http.parameters import AsOf, Whole
from . import entities, links, rendering
from .entities import EntityHeader
from .links import Page

router = rendering.router()

_ROWS, _OWNERS, _CHOICES = 50, 200, 500
_FIRST_STEPS, _LAST_STEPS = 5, 15
"""What the CSV keeps of a longer path."""
_NO_OWNER = "none"
_HEADING = ("owner", "email", "contact", "type", "name", "certainty", "depth", "path", "reason")

_Effect = Literal["derived", "whole", "rows", "possible"]
"""How a change reaches an asset, the gravest first."""
_EFFECTS: tuple[_Effect, ...] = get_args(_Effect)


def _holder(ref: str) -> str:
    return ref.partition("#")[0]


def _key(owner: Owner | None) -> str:
    return f"{owner.type}:{owner.full_name}" if owner else _NO_OWNER


def _effect(node: Node) -> _Effect:
    if node.certainty == "possible":
        return "possible"
    if node.reason == "rows":
        return "rows"
    return "derived" if node.type == "column" else "whole"


@dataclass(frozen=True, slots=True)
class _AffectedAsset:
    id: str
    nodes: list[Node]
    """Its affected columns, and itself if it is affected as a whole. The gravest is first."""

    @property
    def effect(self) -> _Effect:
        return _effect(self.nodes[0])

    @property
    def owners(self) -> tuple[Owner, ...]:
        return self.nodes[0].owners

    @property
    def itself(self) -> Node | None:
        return next((node for node in self.nodes if node.id == self.id), None)

    def columns(self, effect: _Effect) -> list[str]:
        ids = (node.id for node in self.nodes if node.id != self.id and _effect(node) == effect)
        return [names.join(identity.path_of(each)) for each in ids]


def _by_asset(nodes: Sequence[Node]) -> list[_AffectedAsset]:
    """The gravest effects come first, and within each the nearest assets."""
    held = defaultdict(list)
    for node in sorted(nodes, key=lambda node: _EFFECTS.index(_effect(node))):
        held[_holder(node.id)].append(node)
    return [_AffectedAsset(*each) for each in held.items()]


@dataclass(frozen=True)
class _ImpactReport:
    """An answer, beside the one without filters, through which its paths lead."""

    root: Subject
    asked: dict[str, object]
    """The query parameters, as the page's own controls spell them."""
    lineage: Lineage
    unfiltered: Lineage

    @cached_property
    def assets(self) -> list[_AffectedAsset]:
        return _by_asset(self.lineage.nodes)

    @cached_property
    def all_assets(self) -> list[_AffectedAsset]:
        return _by_asset(self.unfiltered.nodes) if self.lineage.hidden else self.assets

    @cached_property
    def _nodes(self) -> dict[str, Node]:
        return {node.id: node for node in self.unfiltered.nodes}

    def address(self, tab: str = "impact", **changes: object) -> str:
        return links.entity(self.root.entity.id, tab, **self.asked | changes)

    def effects(self) -> Iterator[tuple[_Effect, int, str]]:
        """Each effect, how many assets have it, and the URL of the first."""
        start = 0
        for effect, count in Counter(each.effect for each in self.assets).items():
            yield effect, count, f"{self.address(offset=start // _ROWS * _ROWS or None)}#{effect}"
            start += count

    def between(self, node: Node) -> list[str]:
        """The ids of the assets that the shortest path from the root to a node passes."""
        found = []
        while nearer := self._nodes.get(node.via.id):
            found.append(_holder(nearer.id))
            node = nearer
        return found[::-1]


def _who_to_tell(assets: Sequence[_AffectedAsset]) -> list[tuple[Owner | None, int]]:
    """Each owner and their number of assets, the most first. `None` has those with no owner."""
    owners = [owner for each in assets for owner in each.owners or [None]]
    known = {_key(owner): owner for owner in owners}
    return [(known[key], count) for key, count in Counter(map(_key, owners)).most_common()]


def _root(view: View, ref: str, column: str) -> Subject:
    subject = view.find(ref)
    return finder.find_part(subject.entity, column) if column else subject


def _report(
    call: Call, root: Subject, type: str, owner: str, tag: str, depth: int, as_of: str | None
) -> _ImpactReport:
    with call.session.view(as_of) as view:
        type = type and filters.dependant_type(view.directory, type)
        if owner not in ("", _NO_OWNER):
            owner = filters.entity(view.directory, "owner", owner, finder=find_in).typed_name

    unowned = owner == _NO_OWNER
    wanted = type or None, None if unowned else owner or None, tag or None
    impact = Impact(root.iri, depth or None, *wanted, False, as_of, unowned)
    lineage, unfiltered = call.session.run(ImpactBesideUnfiltered(impact))
    asked = {"column": names.join(root.path), "type": type, "owner": owner, "tag": tag}
    return _ImpactReport(
        root, {**asked, "depth": depth or None, "asOf": as_of}, lineage, unfiltered
    )


@router.get("/entity/{ref}/impact", role="reader", pool="projected")
def page(
    call: Call,
    ref: str,
    column: str = "",
    type: str = "",
    owner: str = "",
    tag: str = "",
    depth: Whole = 0,
    as_of: AsOf | None = None,
    offset: Whole = 0,
) -> Response:
    """The filters are those of the command. The owner `none` stands for `--unowned`."""
    as_of, refusal = as_of or None, ""
    with call.session.view(as_of) as view:
        try:
            root = _root(view, ref, column)
        except NotFoundError as error:
            root, refusal = Subject(view.find(ref).entity), str(error)
    try:
        report, bad_filter = _report(call, root, type, owner, tag, depth, as_of), None
    except UsageError as error:
        report, bad_filter = _report(call, root, "", "", "", depth, as_of), error
    columns = entities.columns_of(root.entity)
    with call.session.view(as_of) as view:
        header, time = EntityHeader.of(view, root.entity), view.time
        types = {each: kind for each, kind, _ in view.labels([a.id for a in report.all_assets])}
    return rendering.page(
        call,
        "entity/impact.html",
        status_of(bad_filter) if bad_filter else 200,
        header=header,
        tab="Impact",
        report=report,
        rows=Page.of(report.assets, offset, _ROWS, lambda n: report.address(offset=n)),
        types=sorted({*types.values()}),
        kept_types=Counter(types[each.id] for each in report.assets if each.id in types),
        owners={_key(each): each for each, _ in _who_to_tell(report.all_assets)[:_OWNERS]},
        to_tell=_who_to_tell(report.assets),
        key=_key,
        choices=[each.name for each in columns if each.structure.is_field][:_CHOICES],
        typed=column if refusal else report.asked["column"],
        refusal=refusal,
        typed_tag=tag,
        bad_filter=bad_filter,
        time=time,
    )


@router.get("/entity/{ref}/impact.csv", role="reader", pool="projected")
def download(
    call: Call,
    ref: str,
    column: str = "",
    type: str = "",
    owner: str = "",
    tag: str = "",
    depth: Whole = 0,
    as_of: AsOf | None = None,
) -> Response:
    """The file's name says so if a filter or the depth leaves dependants out."""
    with call.session.view(as_of or None) as view:
        root = _root(view, ref, column)
    report = _report(call, root, type, owner, tag, depth, as_of or None)
    text = "".join(map(csv_files.csv_line, _cells(report)))
    is_partial = bool(report.lineage.hidden or report.lineage.truncated)
    name = f"{'.'.join([root.entity.display_name, *root.path])}-impact{'-partial' * is_partial}.csv"
    headers = rendering.download_headers(name, csv_files.CSV)
    return Response(codecs.BOM_UTF8 + text.encode(), headers=headers)  # Or Excel misreads it.


def _cells(report: _ImpactReport) -> Iterator[tuple[object, ...]]:
    paths = dict(_paths(report.unfiltered))
    yield (*_HEADING, "asset")
    for asset in report.assets:
        for node in asset.nodes:
            holder = names.split(node.full_name)[: -len(identity.path_of(node.id)) or None]
            about = node.type, node.full_name, node.certainty, node.depth, paths.get(node.id)
            for owner in node.owners or [None]:
                reach = (owner.full_name, owner.email, owner.contact) if owner else (None,) * 3
                yield (*reach, *about, node.why, names.join(holder))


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
