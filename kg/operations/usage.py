"""Reads of the daily counts: an asset's usage, and what is unused."""

from typing import Annotated

from kg.errors import UsageError
from kg.model.finder import Subject
from kg.model.usage import WINDOW
from kg.operations.base import Read, operation
from kg.operations.fields import Doc, Ref
from kg.operations.view import View
from kg.usage.results import UnusedReport, Usage

_Days = Annotated[int, Doc("How many whole days to look back, in UTC. Today counts too.")]


@operation("usage", http="GET /usage", role="reader")
class GetUsage(Read[Usage], frozen=True):
    """How often an asset or a column is read and written, by day, user and column."""

    ref: Ref
    days: _Days = WINDOW

    def run(self, view: View) -> Usage:
        from kg.usage.window import Window

        return Window(view.ledger, self.days).usage(_asset(view, self.ref))


@operation("unused", http="GET /unused", role="reader", pool="export")
class ListUnused(Read[UnusedReport], frozen=True):
    """The assets and columns that nobody reads and nothing used depends on."""

    ref: Annotated[Ref | None, Doc("Only this asset, or what this container holds.")] = None
    days: _Days = WINDOW
    limit: Annotated[int, Doc("How many to list as unused, and as not known.")] = 1000

    def run(self, view: View) -> UnusedReport:
        from kg.usage.unused import UnusedAssetFinder
        from kg.usage.window import Window

        if self.limit < 0:
            raise UsageError("The limit is 0 or more.")
        within = None if self.ref is None else _asset(view, self.ref)
        return UnusedAssetFinder(Window(view.ledger, self.days)).report(within, self.limit)


def _asset(view: View, ref: Ref) -> Subject:
    subject = view.find(ref)
    if not {"cg:Asset", "cg:Service"}.intersection(subject.entity.type.classes):
        raise UsageError(f"The {subject.entity} is not an asset, so it has no usage.")
    return subject
