"""The path of an export: select, screen, write, report."""

from collections.abc import Callable, Collection, Iterator
from typing import BinaryIO

from kg.formats.export.formats import FORMATS
from kg.formats.export.job import Job
from kg.formats.export.omissions import screened
from kg.formats.export.requests import ExportOptions, ExportReport
from kg.formats.export.selection import Selection
from kg.ledger.view import View
from kg.model.entities import Entity
from kg.progress import Progress, tracked


def export(
    ledger: View,
    options: ExportOptions,
    lineage: Collection[str] | None,
    open_output: Callable[[], BinaryIO],
    progress: Progress,
) -> ExportReport:
    """Call it within a snapshot. The output is opened once the filters have proved right."""
    selection = Selection(ledger, options, lineage) if options.is_limited else None
    chosen, count = FORMATS[options.format], 0

    def entities() -> Iterator[Entity]:
        nonlocal count
        live = tracked(ledger.live_entities(), progress, "Exporting", ledger.count_live())
        for entity in selection.of(live, job.left_out) if selection else live:
            count += 1
            yield screened(entity, job, is_graph=chosen.is_graph)

    job = Job(entities(), ledger, open_output(), options.base_iri, options.publisher)
    chosen.write(job)
    warnings = options.warnings
    if selection and not count:
        warnings.append("Nothing passes all the filters.")
    return ExportReport(count - job.skipped, dict(sorted((+job.left_out).items())), warnings)
