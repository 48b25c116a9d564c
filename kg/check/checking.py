"""Reads a change, and reports what it would break. It takes no turn from the writers."""

from functools import partial

from kg.cancellation import checkpoint
from kg.check.answers import Break, CheckOptions, CheckReport
from kg.check.contracts import with_contracts
from kg.check.dependants import Dependants
from kg.check.proposals import Loss, Proposal, Revision
from kg.check.records import Records
from kg.check.waivers import Waivers
from kg.errors import UnreadableError, UsageError
from kg.findings import Finding, Origin, in_reading_order
from kg.formats import inputs
from kg.model.contracts.layouts import Layout
from kg.model.finder import Subject
from kg.model.records import Record, Rejection, Snapshot, UnreadManifest
from kg.runtime.store import Store


def check(store: Store, given: inputs.Given, options: CheckOptions) -> CheckReport:
    proposal, breaks = Proposal(store.ledger), []
    if options.subject is None:
        with store.ledger.snapshot():
            _files(proposal, given, options)
    else:
        breaks += _schema(store, proposal, given, options.subject, options)
    dependants = Dependants(store, proposal)
    for loss in proposal.losses:
        subject = loss.subject
        kind = "column" if subject.path else subject.entity.type.name
        impacted, gaps = dependants.of(loss)
        breaks.append(Break(kind, subject.full_name, loss.change, [*loss.details, *gaps], impacted))
    proposal.unchecked += [
        finding for loss, finding in proposal.possible_losses if dependants.of(loss)[0]
    ]
    return _report(proposal, with_contracts(store, proposal, breaks), options)


def _report(proposal: Proposal, breaks: list[Break], options: CheckOptions) -> CheckReport:
    waivers = Waivers(proposal.ledger, options.waive)

    def is_waived(each: Break | Finding) -> bool:
        return waivers.cover(each.entity) or waivers.cover(options.subject)

    breaks.sort(key=lambda each: (not each.fails, each.entity))
    unchecked, warnings = in_reading_order(proposal.unchecked), in_reading_order(proposal.warnings)
    waived = [each for each in breaks if is_waived(each)]
    waived_unchecked = [each for each in unchecked if is_waived(each)]
    failing = [each for each in warnings if not is_waived(each) and options.strict]
    return CheckReport(
        breaking=[each for each in breaks if not is_waived(each)],
        waived=waived,
        unchecked=[each for each in unchecked if not is_waived(each)],
        waived_unchecked=waived_unchecked,
        warnings=in_reading_order([*warnings, *proposal.unrelated_warnings, *waivers.idle()]),
        failing_warnings=failing,
    )


def _files(proposal: Proposal, given: inputs.Given, options: CheckOptions) -> None:
    reader = inputs.Reader(options.source, None, options.sync, proposal.ledger, reads_dbt=False)
    records, has_manifest = Records(proposal), False
    for reading in reader.read(given):
        checkpoint()
        match reading:
            case UnreadManifest():
                from kg.check.dbt import Manifest  # sqlglot is slow to import.

                Manifest(proposal, reading, options.service).propose()
                has_manifest = True
            case Record():
                records.take(reading)
            case Rejection():
                records.reject([reading.finding])
            case Snapshot(parts=None) if records.has_any:
                records.retire(reading)
            case Finding():
                proposal.unrelated_warnings.append(reading)
    if not (has_manifest or records.has_any):
        raise UnreadableError("These files hold nothing to check. Give records or a manifest.")
    if not has_manifest:
        records.require_known()


def _schema(
    store: Store, proposal: Proposal, given: inputs.Given, subject: str, options: CheckOptions
) -> list[Break]:
    from kg.registry.dependants import describe
    from kg.registry.trials import try_schema

    if not (subject and subject.isprintable()) or options.sync:
        raise UsageError("--subject takes a name of printable characters, and no --sync.")
    file, text = inputs.one_text(given, "--subject")
    trial = try_schema(store, subject, file, text)
    about = partial(Finding, entity=subject, entity_type="subject", origin=Origin(file))
    proposal.unchecked += map(about, trial.unchecked)
    proposal.warnings += map(about, trial.warnings)
    if trial.topic:
        proposal.losses += [Loss(Subject(trial.topic, path), "dropped") for path in trial.dropped]
    if trial.topic and trial.revised:
        before, after = (Layout.of(trial.topic, d) for d in (trial.topic.document, trial.revised))
        cure = "Give them plain types, in the schema itself."
        proposal.revisions.append(Revision(trial.topic, before, after, cure))
    if not trial.conflicts:
        return []
    details = [
        f"A registry refuses it as not {trial.level} compatible.",
        *map(describe, trial.conflicts),
    ]
    return [Break("subject", subject, "incompatible", details, trial.dependants)]
