"""Finds what nobody reads and nothing used depends on. Any doubt makes it "not known"."""

from collections.abc import Iterator
from functools import cached_property

from kg.model import identity, names, renames
from kg.model.entities import Entity
from kg.model.finder import Subject
from kg.model.quality import CASE
from kg.model.usage import CREATE, DAY, READ, WRITE, date_of
from kg.usage.dependencies import AssetDependencies, key_columns, partition_columns
from kg.usage.results import UnusedAsset, UnusedReport
from kg.usage.window import AssetCounts, Window, columns_of, is_readable

_VIEWS = ("View", "SecureView", "MaterializedView", "SemanticView", "Dynamic", "Stream")
_NEW_COLUMN = "the catalog has not had the column for all of the days"
_PARTITIONED = "its table is partitioned, and the catalog does not know by which columns"
_FIRST_LOAD = DAY // 24
"""How long a tool may take to send a service's assets for the first time."""


class UnusedAssetFinder:
    def __init__(self, window: Window) -> None:
        self._window, self._ledger = window, window.ledger
        self._graph = AssetDependencies(self._ledger)
        self._assets = self._graph.assets
        self._arrivals = self._ledger.log.arrivals(window.start * DAY)
        self._first_covered_at = self._ledger.usage.first_covered_at
        self._used: set[str] = set()
        self._doubts: dict[str, str] = {}
        """Why it is not known whether an asset or a contract is in use."""
        self._database_doubts: dict[str | None, str] = {}
        self._judge()

    def _judge(self) -> None:
        """Use and doubt both spread upstream."""
        reads = self._ledger.usage.reads(self._window.start)
        self._used.update(reads)
        for asset_id in reads:
            for each in self._upstream(asset_id):
                self._used.add(each)
        unread = [each for each in self._assets.values() if each.id not in self._used]
        self._doubts = {each.id: doubt for each in unread if (doubt := self._own_doubt(each))}
        self._doubts |= {each.id: "no log covers it" for each in self._graph.contracts}
        for origin in (*self._graph.contracts, *[e for e in unread if e.id in self._doubts]):
            self._spread_doubt(origin)
        untraced = [
            each
            for each in self._assets.values()
            if each.id not in self._graph.derived
            and (
                each.document.get("tableType") in _VIEWS
                or (each.id in reads and self._is_unknown(each))
            )
        ]
        while view := next(filter(self._casts_new_doubt, untraced), None):
            self._doubt_database_of(view)

    def _is_unknown(self, asset: Entity) -> bool:
        """Whether no source describes it, so that it may be a view or a partition."""
        is_placeholder = asset.type.name == "table" and asset.document.get("placeholder")
        return bool(is_placeholder) and not self._window.counts(asset).total(CREATE)

    def _is_unused(self, asset_id: str) -> bool:
        return not (asset_id in self._used or asset_id in self._doubts)

    def _upstream(self, asset_id: str) -> Iterator[str]:
        """What an asset depends on, and is unused so far. The caller has to mark each one."""
        waiting = [asset_id]
        while waiting:
            for each in filter(self._is_unused, self._graph.needs.get(waiting.pop(), ())):
                waiting.append(each)
                yield each

    def _spread_doubt(self, origin: Entity) -> None:
        for each in self._upstream(origin.id):
            self._doubts[each] = _may_be_used(origin)

    def _casts_new_doubt(self, view: Entity) -> bool:
        is_doubted = self._graph.database_of(view) in self._database_doubts
        return not (is_doubted or self._is_unused(view.id))

    def _doubt_database_of(self, view: Entity) -> None:
        """A view with no lineage upstream may read any table of its database."""
        database, contents = self._graph.database_of(view), self._graph.contents
        doubt = f"the view {view.full_name} has no lineage, and may read it"
        if view.document.get("tableType") not in _VIEWS:
            doubt = f"queries read {view.full_name}, which no source describes. It may be a view"
        self._database_doubts[database] = doubt
        for schema in contents.get(database, ()):
            for each in filter(self._is_unused, contents.get(schema, ())):
                self._doubts[each] = doubt
                self._spread_doubt(self._assets[each])

    def _own_doubt(self, asset: Entity) -> str | None:
        counts = self._window.counts(asset)
        if gap := self._window.gap(asset, counts):
            return gap
        if asset.document.get("placeholder") and not counts.rows:
            return "it is only a placeholder, so the logs may have it under another name"
        return self._youth(asset, counts)

    def _youth(self, asset: Entity, counts: AssetCounts) -> str | None:
        """Says so if the asset is younger than the window."""
        days, arrival = [*counts.daily(CREATE)], self._arrivals.get(asset.id, 0)
        days += [arrival // DAY] * (arrival > self._known_since(asset))
        first_count = self._ledger.usage.first_day(asset.id) if days else None
        is_older = first_count is not None and first_count < self._window.start
        return f"it is new since {date_of(min(days))}" if days and not is_older else None

    def _known_since(self, asset: Entity) -> int:
        """The start of the window, or else the end of the first load of the asset's service.

        What came with that load is of unknown age, and what came later is new.
        """
        first = self._first_arrivals.get(names.split(asset.full_name)[0], 0)
        end = min(first + _FIRST_LOAD, self._first_covered_at)
        return max(self._window.start * DAY, first, end)

    @cached_property
    def _first_arrivals(self) -> dict[str, int]:
        """By the name of a service. It is 0 for one that has an asset from before the window."""
        found: dict[str, int] = {}
        for asset in self._assets.values():
            if is_readable(asset) and not asset.document.get("placeholder"):
                service, time = names.split(asset.full_name)[0], self._arrivals.get(asset.id, 0)
                found[service] = min(time, found.get(service, time))
        return found

    def _columns(self, asset: Entity) -> Iterator[UnusedAsset]:
        """The columns of a used asset that are not known to be used."""
        counts, needed = self._window.counts(asset), key_columns(asset)
        doubts: dict[str | None, str] = {}
        if asset.document.get("tableType") == "Partitioned" and not any(partition_columns(asset)):
            doubts[None] = _PARTITIONED
        for dependant, columns in self._graph.dependants.get(asset.id, ()):
            if dependant.id in self._used and columns is None:
                return
            if dependant.id in self._used:
                needed |= columns or set()
            elif dependant.id in self._doubts or dependant.type.name == CASE:
                doubt = _may_be_used(dependant)
                doubts |= {None: doubt} if columns is None else dict.fromkeys(columns, doubt)
        general = (
            self._window.gap(asset, counts, columns=True)
            or doubts.get(None)
            or self._database_doubts.get(self._graph.database_of(asset))
            or self._youth(asset, counts)
        )
        old = set() if general else self._old_columns(asset)
        for iri, name in columns_of(asset).items():
            if (folded := name.casefold()) not in needed and not counts.total(READ, name):
                reason = general or doubts.get(folded) or (None if folded in old else _NEW_COLUMN)
                full_name = Subject(asset, (name,)).full_name
                own_id = iri.removeprefix(identity.SCHEME)
                yield UnusedAsset(own_id, "column", full_name, counts.total(WRITE, name), reason)

    def _old_columns(self, asset: Entity) -> set[str]:
        """Today's names, in lower case, of the columns that are as old as the window."""
        since = self._known_since(asset)
        versions = [asset] if asset.updated_at <= since else self._ledger.versions(asset.id)
        then = next((each for each in versions if each.updated_at <= since), None)
        log = self._ledger.identities.column_renames(asset.id)
        former = columns_of(then).values() if then else ()
        return {renames.todays_path([name], log)[0].casefold() for name in former}

    def report(self, within: Subject | None, limit: int) -> UnusedReport:
        assets = [*self._assets.values()]
        if within:
            assets = [within.entity, *self._window.inside(within.entity)]
        listed = sorted(filter(is_readable, assets), key=lambda each: each.full_name)
        used = [each for each in listed if each.id in self._used]
        found = [self._unread(each) for each in listed if each.id not in self._used]
        columns = (column for each in used for column in self._columns(each))
        wanted = within and within.path and Subject(within.entity, within.path[:1]).full_name
        found += (each for each in columns if not wanted or each.full_name == wanted)
        unused = [each for each in found if not each.reason]
        not_known = [each for each in found if each.reason]
        return UnusedReport(
            self._window.days,
            date_of(self._window.start),
            {"unused": len(unused), "notKnown": len(not_known), "used": len(used)},
            unused[:limit],
            not_known[:limit],
            max(len(unused), len(not_known)) > limit,
        )

    def _unread(self, asset: Entity) -> UnusedAsset:
        writes = self._window.counts(asset).total(WRITE)
        return UnusedAsset(
            asset.id, asset.type.name, asset.full_name, writes, self._doubts.get(asset.id)
        )


def _may_be_used(dependant: Entity) -> str:
    name = dependant.document.get("displayName") or dependant.full_name
    return f"the {names.words(dependant.type.name)} {name} depends on it, and may be in use"
