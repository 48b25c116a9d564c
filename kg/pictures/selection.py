"""Which assets are in the picture. Only the edges of those are read."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from pyoxigraph import Store

from kg.graph.library import query
from kg.ledger.view import View
from kg.model import identity
from kg.model.finder import Subject
from kg.pictures.tracing import Trace
from kg.pictures.viewpoint import WAYS, Viewpoint, Way, key

MOST_ASSETS = 300
MOST_UNASKED = 200
"""The depth alone brings no more, so that there is room for what is opened."""
WIDE_FAN, FOLDED_FAN, FAN_PAGE, FIXED_FAN = 10, 6, 20, 50

Side = tuple[str, Way]
_STEPS = {"up": "upstream", "down": "downstream"}
_FIRST_STEPS: dict[Way, str] = {"up": "inputs", "down": "outputs"}


@dataclass(frozen=True, slots=True)
class Fan:
    members: list[str]
    page: int
    pages: int


class Selection:
    """Assets are IRIs."""

    def __init__(
        self, store: Store, ledger: View, root: Subject, viewpoint: Viewpoint, trace: Trace
    ) -> None:
        self._store, self._ledger, self._viewpoint, self._trace = store, ledger, viewpoint, trace
        self.root = root.entity.iri
        self.shown: dict[str, Side | None] = {self.root: None}
        """Each with the side that brought it, nearest first."""
        self.neighbours: dict[Side, set[str]] = {}
        self.pipelines: dict[tuple[str, str], set[str]] = defaultdict(set)
        """Those that make each edge into an asset that is shown."""
        self.expanded: set[Side] = set()
        self.fans: dict[Side, Fan] = {}
        self.is_full = False
        self.run: dict[Way, set[str]] = {
            way: {far for _, far in query(name).run(store, [root.iri])}
            for way, name in _FIRST_STEPS.items()
        }
        """What the root reads and writes, if it is a pipeline or a task."""
        self._spread()
        self._follow()
        if (traced := viewpoint.traced_asset) and traced not in self.shown:
            self.shown[traced] = None
            self._follow()

    def hidden(self, side: Side) -> set[str]:
        return self.neighbours[side].difference(self.shown)

    def _spread(self) -> None:
        """As far as the depth, and never turning back."""
        viewpoint = self._viewpoint
        most = MOST_ASSETS if viewpoint.is_fixed else MOST_UNASKED
        level, depth, seen = [(self.root, way) for way in viewpoint.ways], 0, set[Side]()
        while level and depth != viewpoint.depth:
            self._read(level)
            seen.update(level)
            level = [side for side in level if key(*side) not in viewpoint.shut]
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

    def _follow(self) -> None:
        """What was opened by hand, and the traced path."""
        viewpoint, seen = self._viewpoint, set[Side]()
        while level := [(a, way) for a in self.shown for way in WAYS if (a, way) not in seen]:
            self._read(level)
            seen.update(level)
            for side in level:
                if key(*side) in viewpoint.shut:
                    continue
                if key(*side) in viewpoint.opened and side not in self.expanded:
                    self._expand(side, MOST_ASSETS)
                elif side not in self.expanded and side in self._trace.onward:
                    self._show(side, self._trace.onward[side])
                if viewpoint.kept:
                    kept = (far for far in self.neighbours[side] if key(far) in viewpoint.kept)
                    self._admit(side, self._in_order([*kept]))

    def _read(self, sides: Collection[Side]) -> None:
        for way in WAYS:
            nears = [near for near, of in sides if of == way and (near, way) not in self.neighbours]
            for near in nears:
                self.neighbours[near, way] = set(self.run[way] if near == self.root else ())
            for positions, (far, pipeline) in query(_STEPS[way]).gather(self._store, nears):
                for near in map(nears.__getitem__, positions):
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
        chosen = new = self._in_order(assets.difference(self.shown))
        page, pages = 0, -(-len(new) // FAN_PAGE)
        if self._viewpoint.is_fixed:
            chosen = new[:FIXED_FAN]
        elif len(new) > WIDE_FAN:
            page = min(self._viewpoint.pages.get(key(*side), 0), pages)
            chosen = new[(page - 1) * FAN_PAGE : page * FAN_PAGE] if page else new[:FOLDED_FAN]
        self.fans[side] = Fan(new, page, pages)
        self._admit(side, chosen)

    def _admit(self, side: Side, assets: Iterable[str]) -> None:
        new = [asset for asset in assets if asset not in self.shown]
        room = max(MOST_ASSETS - len(self.shown), 0)
        self.is_full |= room < len(new)
        self.shown |= dict.fromkeys(new[:room], side)

    def _in_order(self, assets: Collection[str]) -> list[str]:
        """By name, after those that are looked for."""
        finds, on_path = self._viewpoint.finds, self._trace.assets
        rows = self._ledger.labels([*map(identity.id_of, assets)]) if assets else []
        named = ((identity.iri(row[0]), row[2], row[1]) for row in rows)
        ranked = sorted((not finds(n), iri not in on_path, n, t, iri) for iri, n, t in named)
        return [row[-1] for row in ranked]
