"""The share of assets and columns that have a description, an owner and a tier."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import dropwhile, islice
from typing import TYPE_CHECKING, Annotated

from msgspec import field

from kg.errors import UsageError
from kg.model import filters, identity, names
from kg.model.coverage import MEASURES, TREND_DAYS, Measure, counted_types
from kg.model.documents import Path
from kg.model.entities import Entity
from kg.model.groups import GroupFilter, GroupKind
from kg.model.usage import date_of, today
from kg.operations.base import Read, operation
from kg.operations.fields import Doc, OfDomain, OfTeam
from kg.operations.view import View
from kg.results import JsonStruct

if TYPE_CHECKING:
    from kg.coverage.counting import Subtotal

_MOST_DAYS = 3650
_MOST_LISTED = 10**9


class CoverageCounts(JsonStruct, frozen=True):
    """How many assets or columns there are, and how many of them have each thing."""

    total: int
    description: int
    owner: int
    tier: int

    def missing(self, measure: Measure) -> int:
        return self.total - int(getattr(self, measure))

    def percent(self, measure: Measure) -> int | None:
        """Rounded down, so that 100 means all. `None` if there is nothing to count."""
        return (self.total - self.missing(measure)) * 100 // self.total if self.total else None


class GroupCoverage(JsonStruct, frozen=True):
    name: str | None
    """The full name of a domain, a team or a service. `None` stands for what has none."""
    assets: CoverageCounts
    columns: CoverageCounts


class DayCoverage(JsonStruct, frozen=True):
    day: str
    """The figures are those at the end of this day, in UTC."""
    assets: CoverageCounts
    columns: CoverageCounts


class CoverageGap(JsonStruct, frozen=True):
    """An asset or a column to fix."""

    id: str
    type: str
    full_name: str = field(name="fullyQualifiedName")


class CoverageReport(JsonStruct, frozen=True):
    assets: CoverageCounts
    columns: CoverageCounts
    domains: list[GroupCoverage]
    teams: list[GroupCoverage]
    services: list[GroupCoverage]
    trend: list[DayCoverage]
    """Each day up to today, from the first that has assets and whose history is kept."""
    missing: list[CoverageGap] | None
    """One page of the list to fix, if one was asked for."""
    truncated: bool
    """Whether that list goes on."""


@operation("coverage", http="GET /coverage", role="reader", pool="export")
class GetCoverage(Read[CoverageReport], frozen=True):
    """How many assets and columns have a description, an owner and a tier, and which do not."""

    domain: OfDomain = None
    team: OfTeam = None
    service: Annotated[str | None, Doc("Only what is in this service, or in `none`.")] = None
    type: Annotated[str | None, Doc("Only assets of this type.")] = None
    days: Annotated[int, Doc("How many days the trend goes back.")] = TREND_DAYS
    missing: Annotated[Measure | None, Doc("List the assets that lack this.")] = None
    columns: Annotated[bool, Doc("List the columns that lack it, not the assets.")] = False
    limit: Annotated[int, Doc("How many to list.")] = 1000
    offset: Annotated[int, Doc("How many to skip.")] = 0

    def run(self, view: View) -> CoverageReport:
        from kg.coverage import counting, trend

        self._check()
        store = view.store
        ledger, first_day = view.ledger, today() - self.days
        wanted = GroupFilter.of(ledger, self.domain, self.team, self.service)
        types = counted_types(ledger.model)
        if self.type:
            types = [filters.choice("type", self.type, types)]
        counter = counting.CoverageCounter(ledger, store.progress)
        changes = [
            (day, [each for each in found if each.type in types and wanted.admits(each.groups)])
            for day, found in trend.daily(ledger, counter, store.coverage_file, first_day)
        ]
        present = changes[0][1] if changes else []
        listed, is_truncated = None, False
        if self.missing:
            lacking = counter.lacking(self.missing, types, wanted, columns=self.columns)
            page = [*islice(lacking, self.offset, self.offset + self.limit + 1)]
            listed = [_uncovered(*each) for each in page[: self.limit]]
            is_truncated = len(page) > self.limit
        return CoverageReport(
            *_covered(present),
            domains=_by_group(view, "domain", present),
            teams=_by_group(view, "team", present),
            services=_by_group(view, "service", present),
            trend=_every_day(changes, first_day),
            missing=listed,
            truncated=is_truncated,
        )

    def _check(self) -> None:
        if not 0 <= self.days <= _MOST_DAYS:
            raise UsageError(f"The days are 0 to {_MOST_DAYS:,}.")
        if not (0 <= self.limit <= _MOST_LISTED and 0 <= self.offset <= _MOST_LISTED):
            raise UsageError(f"The limit and the offset are 0 to {_MOST_LISTED:,}.")
        if self.missing not in (None, *MEASURES) or (self.columns and not self.missing):
            raise UsageError(f"Give --missing, with one of: {', '.join(MEASURES)}.")


def _covered(subtotals: Sequence["Subtotal"]) -> tuple[CoverageCounts, CoverageCounts]:
    from kg.coverage.counting import added

    assets = added(each.assets for each in subtotals)
    return CoverageCounts(*assets), CoverageCounts(*added(each.columns for each in subtotals))


def _by_group(view: View, kind: GroupKind, subtotals: Iterable["Subtotal"]) -> list[GroupCoverage]:
    members = defaultdict(list)
    for subtotal in subtotals:
        for group_id in subtotal.groups.of_kind(kind):
            members[group_id].append(subtotal)
    named = {group_id: name for group_id, _, name in view.labels([*filter(None, members)])}
    found = [GroupCoverage(i and named[i], *_covered(each)) for i, each in members.items()]
    return sorted(found, key=lambda each: (each.name is None, (each.name or "").casefold()))


def _every_day(changes: list[tuple[int, list["Subtotal"]]], first_day: int) -> list[DayCoverage]:
    """`changes` are newest first. A day without any has the figures of the day before."""
    found, end = [], today()
    for day, subtotals in changes:
        start, figures = min(day, today()), _covered(subtotals)
        days = range(end, max(start, first_day) - 1, -1)
        found += [DayCoverage(date_of(each), *figures) for each in days]
        end = start - 1
    return [*dropwhile(lambda each: not each.assets.total, reversed(found))]


def _uncovered(asset: Entity, path: Path) -> CoverageGap:
    if not path:
        return CoverageGap(asset.id, asset.type.name, asset.full_name)
    column_id = identity.iri(asset.id, path).removeprefix(identity.SCHEME)
    return CoverageGap(column_id, "column", f"{asset.full_name}.{names.join(path)}")
