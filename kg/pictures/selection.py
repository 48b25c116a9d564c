"""Which assets a picture shows: those within the depth, opened by hand, or on a traced path."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from pyoxigraph import Store

from kg.graph.walk import (
    COLUMN_IMPACT,
    CONTAINER_STEPS,
    Traversal,
    Walk,
    asset_effects,
    asset_of,
    query,
    reachable,
    walk,
)
from kg.model import identity
from kg.model.finder import Subject
from kg.model.references import LedgerView
from kg.model.scenes import WAYS, HopKind, PictureOptions, Way, key

_TRAVERSALS: dict[Way, Traversal] = {
    "up": Traversal("column_upstream"),
    "down": replace(COLUMN_IMPACT, doubtful_steps=CONTAINER_STEPS),
}
MOST_ASSETS = 300
_MOST_BY_DEPTH = 200
"""The most assets that the depth adds, which leaves room for those opened by hand."""
WIDE_FAN, FOLDED_FAN, FAN_PAGE, _STATIC_FAN = 10, 6, 20, 50
_CROWD = 20
"""With `avoids_crowds`, the most assets that a step after the first may add in one direction."""
Side = tuple[str, Way]
_STEPS = {"up": "upstream", "down": "downstream"}
_FIRST_STEPS: dict[Way, str] = {"up": "inputs", "down": "outputs"}


@dataclass(slots=True)
class Trace:
    """A column's path: its lineage upstream, and its impact downstream. Nodes are IRIs."""

    columns: set[str] = field(default_factory=set)
    derived: set[str] = field(default_factory=set)
    """The columns reached by a flow of values, with no filter or join between."""
    joins: set[str] = field(default_factory=set)
    """The other columns upstream, whether or not they are part of the path."""
    certain: set[str] = field(default_factory=set)
    """The assets that hold the columns."""
    whole: set[str] = field(default_factory=set)
    """The assets that are surely affected as a whole, as one that only reads the column is."""
    possible: set[str] = field(default_factory=set)
    """The assets that no mapping rules out."""
    hops: dict[tuple[str, str], HopKind] = field(default_factory=dict)
    """The hops by upstream and downstream end. One that affects a whole asset ends at it."""
    onward: dict[tuple[str, Way], set[str]] = field(default_factory=lambda: defaultdict(set))
    """The neighbours that the path brings into the picture."""
    assets: set[str] = field(default_factory=set)
    goes_on: bool = False
    """Whether the path continues beyond the depth that was asked for."""


def trace(store: Store, options: PictureOptions, depth: int | None) -> Trace:
    if (column := options.column) is None:
        return Trace()
    found = Trace({column}, {column})
    for way, traversal in _TRAVERSALS.items():
        walked = walk(store, column, traversal, depth, with_edges=True)
        found.goes_on |= way in options.ways and walked.stopped_at is not None
        _extend(found, store, options, column, way, walked)
    found.certain = {*map(asset_of, found.columns), *found.whole}
    found.assets = found.certain | found.possible
    return found


def _extend(
    found: Trace, store: Store, options: PictureOptions, column: str, way: Way, walked: Walk
) -> None:
    columns = {column, *(iri for iri in walked.depths if "#" in iri)}
    steps = [(near, far) for nears, far in walked.hops for near in nears]
    direct = set(query("column_derivation").run(store, {near for near, _ in steps} & columns))
    derived = reachable([column], (step for step in steps if step in direct))
    if way == "up":
        found.joins = columns - derived
        if not options.joins:  # The keys of every join would bury where the values come from.
            columns = derived
            steps = [step for step in steps if step[0] in derived and step in direct]
    found.columns |= columns
    found.derived |= derived
    whole = asset_effects(store, column, walked)
    found.whole |= whole.assets
    for near, far in steps:
        start, end = (near, far) if way == "down" else (far, near)
        if (near, far) in whole.hops or {near, far} <= whole.assets:
            found.hops[start, end] = "whole"
        elif "#" not in far:
            found.possible |= {far} - whole.assets
            found.hops[start, end] = "possible"
        elif (near, far) not in direct:
            found.hops[start, asset_of(end)] = "indirect"
        elif found.hops.get((start, end)) != "derived":
            found.hops[start, end] = "derived" if near in derived else "indirect"
        if way in options.ways:
            found.onward[asset_of(near), way].add(asset_of(far))


@dataclass(frozen=True, slots=True)
class Fan:
    members: list[str]
    page: int
    pages: int


class AssetSelection:
    """Chooses the assets, and reads only their edges. Assets are IRIs."""

    def __init__(
        self, store: Store, ledger: LedgerView, root: Subject, options: PictureOptions, trace: Trace
    ) -> None:
        self._store, self._ledger, self._options, self._trace = store, ledger, options, trace
        self.root = root.entity.iri
        self.shown: dict[str, Side | None] = {self.root: None}
        """Each asset, nearest first, with the side through which it was reached."""
        self.neighbours: dict[Side, set[str]] = {}
        self.pipelines: dict[tuple[str, str], set[str]] = defaultdict(set)
        """The pipelines that make each edge into an asset that is shown."""
        self.expanded: set[Side] = set()
        self.fans: dict[Side, Fan] = {}
        self.is_full = False
        self.run: dict[Way, set[str]] = {
            way: {far for _, far in query(name).run(store, [root.iri])}
            for way, name in _FIRST_STEPS.items()
        }
        """What the root reads and writes, if it is a pipeline or a task."""
        self.reserved = trace.assets if len(trace.assets | {self.root}) <= MOST_ASSETS else set()
        """The assets of the path, which are all shown. It is empty if they are too many."""
        if not options.only_path:
            self._spread()
        self._follow()
        if (traced := options.traced_asset) and traced not in self.shown:
            self.shown[traced] = None
            self._follow()

    def hidden(self, side: Side) -> set[str]:
        return self.neighbours[side].difference(self.shown)

    def _spread(self) -> None:
        """Adds the assets within the depth, without changing direction on the way."""
        options = self._options
        most = MOST_ASSETS if options.is_static else _MOST_BY_DEPTH
        level, depth, seen = [(self.root, way) for way in options.ways], 0, set[Side]()
        while level and depth != options.depth:
            self._read(level)
            seen.update(level)
            crowded = self._crowded(level) if depth and options.avoids_crowds else ()
            level = [s for s in level if s[1] not in crowded and key(*s) not in options.closed]
            for side in level:
                self._expand(side, most)
            reached = (
                (far, way)
                for near, way in level
                for far in self.shown
                if far in self.neighbours[near, way]
            )
            level = [side for side in dict.fromkeys(reached) if side not in seen]
            depth += 1

    def _crowded(self, level: Collection[Side]) -> set[Way]:
        return {
            way
            for way in WAYS
            if len({far for side in level if side[1] == way for far in self.hidden(side)}) > _CROWD
        }

    def _follow(self) -> None:
        """Adds the sides that were opened by hand, and the traced path."""
        options, seen = self._options, set[Side]()
        while level := [(a, way) for a in self.shown for way in WAYS if (a, way) not in seen]:
            self._read(level)
            seen.update(level)
            for side in level:
                onward = self._trace.onward.get(side, set())
                self._add(side, self._in_order(onward & self.reserved))
                if key(*side) in options.closed:
                    continue
                is_opened = key(*side) in options.opened and not options.only_path
                if is_opened and side not in self.expanded:
                    self._expand(side, MOST_ASSETS)
                elif side not in self.expanded and onward - self.reserved:
                    self._show(side, onward)
                if options.kept and not (options.only_path and self.root in self.reserved):
                    kept = (far for far in self.neighbours[side] if key(far) in options.kept)
                    self._add(side, self._in_order([*kept]))

    def _read(self, sides: Collection[Side]) -> None:
        for way in WAYS:
            nears = [near for near, of in sides if of == way and (near, way) not in self.neighbours]
            for near in nears:
                self.neighbours[near, way] = set(self.run[way] if near == self.root else ())
            for starts, far, pipeline in query(_STEPS[way]).gather(self._store, nears):
                for near in starts:
                    if not pipeline:
                        self.neighbours[near, way].add(far)
                    elif way == "up":
                        self.pipelines[far, near].add(pipeline)

    def _expand(self, side: Side, most: int) -> None:
        if len(self.shown) < most:
            self.expanded.add(side)
            self._show(side, self.neighbours[side])
        elif self.hidden(side):
            self.is_full = True

    def _show(self, side: Side, assets: set[str]) -> None:
        self._add(side, self._in_order(assets.intersection(self.reserved).difference(self.shown)))
        chosen = new = self._in_order(assets.difference(self.shown))
        page, pages = 0, -(-len(new) // FAN_PAGE)
        if self._options.is_static:
            chosen = new[:_STATIC_FAN]
        elif len(new) > (FAN_PAGE if side[0] == self.root else WIDE_FAN):
            page = min(self._options.pages.get(key(*side), 0), pages)
            chosen = new[(page - 1) * FAN_PAGE : page * FAN_PAGE] if page else new[:FOLDED_FAN]
        self.fans[side] = Fan(new, page, pages)
        self._add(side, chosen)

    def _add(self, side: Side, assets: Iterable[str]) -> None:
        new = [asset for asset in assets if asset not in self.shown]
        room = max(MOST_ASSETS - len(self.reserved.union(self.shown)), 0)
        room += len(self.reserved.intersection(new))
        self.is_full |= room < len(new)
        self.shown |= dict.fromkeys(new[:room], side)

    def _in_order(self, assets: Collection[str]) -> list[str]:
        """Sorts by name, with matches of `find` and assets on the path first."""
        finds, on_path = self._options.finds, self._trace.assets
        rows = self._ledger.labels([*map(identity.id_of, assets)]) if assets else []
        named = ((identity.iri(row[0]), row[2], row[1]) for row in rows)
        ranked = sorted((not finds(n), iri not in on_path, n, t, iri) for iri, n, t in named)
        return [row[-1] for row in ranked]
