"""`check` lists what the files would drop, then asks `impact` who depends on each.

It only reads, and does not take the write lock.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from kg.cancellation import checkpoint
from kg.check.changes import ANY_COLUMN, ChangeSet, Consumer, Loss, Revision
from kg.check.contracts import with_contracts
from kg.check.records import RecordComparison
from kg.check.report import Break, CheckOptions, CheckReport
from kg.errors import NotFoundError, UnreadableError, UsageError
from kg.findings import Finding, in_reading_order
from kg.formats import inputs
from kg.formats.dbt import UnreadManifest
from kg.formats.sql import UnreadScripts
from kg.graph.owners import owners_of
from kg.graph.results import Asset, Edge, Lineage, Node
from kg.ledger.ledger import Ledger
from kg.model import identity, names
from kg.model.contracts import Layout
from kg.model.entities import Entity
from kg.model.finder import Subject, find
from kg.model.records import Record, Rejection, Snapshot
from kg.runtime.store import Store
from kg.usage.window import Window

_DATASETS = ("table", "topic")
"""Any other consumer of a dropped asset, such as a dashboard, is built elsewhere. It still
reads the old name, whatever the files now say about it."""


def check(store: Store, given: inputs.Given, options: CheckOptions) -> CheckReport:
    changes = ChangeSet(store.ledger)
    breaks = changes.breaks
    if options.subject is None:
        with store.ledger.snapshot():
            _compare_files(changes, given, options)
    else:
        breaks += _compare_schema(store, changes, given, options.subject, options)
    dependants, window = _Dependants(store, changes), Window(store.ledger)
    for loss in changes.losses:
        subject = loss.subject
        kind = "column" if subject.path else subject.entity.type.name
        impacted, gaps = dependants.of(loss)
        details, readers = [*loss.details, *gaps], (*window.readers(subject),)
        breaks.append(Break(kind, subject.full_name, loss.change, details, impacted, readers))
        if not impacted and window.is_read(subject):
            message = (
                f"it is {loss.change}, and queries have read it in the last {window.days} days."
            )
            changes.warnings.append(Finding(message, "", subject.full_name, kind))
    changes.unchecked += [
        finding for loss, finding in changes.possible_losses if dependants.of(loss)[0]
    ]
    return _report(changes, with_contracts(store, changes, breaks), options)


def _report(changes: ChangeSet, breaks: list[Break], options: CheckOptions) -> CheckReport:
    waivers = _Waivers(changes.ledger, options.waive)

    def is_waived(each: Break | Finding) -> bool:
        return waivers.cover(each.entity) or waivers.cover(options.subject)

    breaks.sort(key=lambda each: (not each.fails, each.entity))
    unchecked, warnings = in_reading_order(changes.unchecked), in_reading_order(changes.warnings)
    waived = [each for each in breaks if is_waived(each)]
    waived_unchecked = [each for each in unchecked if is_waived(each)]
    failing = [each for each in warnings if not is_waived(each) and options.strict]
    return CheckReport(
        breaking=[each for each in breaks if not is_waived(each)],
        waived=waived,
        unchecked=[each for each in unchecked if not is_waived(each)],
        waived_unchecked=waived_unchecked,
        warnings=in_reading_order([*warnings, *changes.unrelated_warnings, *waivers.unused()]),
        failing_warnings=failing,
    )


def _compare_files(changes: ChangeSet, given: inputs.Given, options: CheckOptions) -> None:
    reader = inputs.Reader(
        options.source,
        options.service if options.dialect else None,
        options.sync,
        changes.ledger,
        is_for_check=True,
        dialect=options.dialect,
        database=options.database,
        schema=options.schema,
    )
    records, has_code = RecordComparison(changes), False
    for reading in reader.read(given):
        checkpoint()
        match reading:
            case UnreadManifest():
                from kg.check.dbt import ManifestComparison  # sqlglot is slow to import.

                ManifestComparison(changes, reading, options.service).compare()
                has_code = True
            case UnreadScripts():
                from kg.check.sql import SqlComparison

                SqlComparison(changes, reader, reading.files).compare()
                has_code |= any(text.strip() for _, text in reading.files)
            case Record():
                records.compare(reading)
            case Rejection():
                records.reject([reading.finding])
            case Snapshot(parts=None) if records.has_any:
                records.retire(reading)
            case Finding():
                changes.unrelated_warnings.append(reading)
    if not (has_code or records.has_any):
        raise UnreadableError(
            "These files hold nothing to check. Give records, a manifest, or SQL with --dialect."
        )
    if not has_code:
        records.require_known()


def _compare_schema(
    store: Store, changes: ChangeSet, given: inputs.Given, subject: str, options: CheckOptions
) -> list[Break]:
    from kg.registry.dependants import describe
    from kg.registry.file_check import check_schema

    if not (subject and subject.isprintable()) or options.sync:
        raise UsageError("--subject takes a name of printable characters, and no --sync.")
    file, text = inputs.schema_file(given, "--subject")
    checked = check_schema(store, subject, file, text)
    about = partial(Finding, entity=subject, entity_type="subject", file=file)
    changes.unchecked += map(about, checked.unchecked)
    changes.warnings += map(about, checked.warnings)
    if checked.topic:
        changes.losses += [
            Loss(Subject(checked.topic, path), "dropped") for path in checked.dropped
        ]
    if checked.topic and checked.revised:
        before, after = (
            Layout.of(checked.topic, d) for d in (checked.topic.document, checked.revised)
        )
        cure = "Give them plain types, in the schema itself."
        changes.revisions.append(Revision(checked.topic, before, after, cure))
    if not checked.conflicts:
        return []
    details = [
        f"A registry refuses it as not {checked.level} compatible.",
        *map(describe, checked.conflicts),
    ]
    return [Break("subject", subject, "incompatible", details, checked.dependants)]


class _Dependants:
    """Finds what a loss would break, without the assets that the same change stops using it."""

    def __init__(self, store: Store, changes: ChangeSet) -> None:
        self._store, self._changes = store, changes
        losses = changes.losses
        self._dropped = {
            (e.subject.entity.id, e.subject.path) for e in losses if e.change == "dropped"
        }

    def of(self, loss: Loss) -> tuple[list[Node], tuple[str, ...]]:
        """The loss's dependants. If there are none, also warnings of missing lineage.

        A dependant that the change drops too is left out, because it has a loss of its own.
        """
        impact = self._store.dependants(loss.subject, with_edges=True)
        found = {node.id: node for node in self._reached(impact, loss)}
        holders = {_place(node)[0] for node in found.values()}
        for consumer in sorted(self._consumers(loss), key=lambda each: each.use.paths is None):
            if consumer.entity is None:
                nodes = [
                    Node("", consumer.kind, consumer.name, 1, "down", impact.root, (), "certain")
                ]
            elif consumer.entity.id in holders or (consumer.entity.id, ()) in self._dropped:
                continue
            else:
                nodes = self._with_dependants(consumer.entity, impact.root)
            if loss.subject.path and consumer.use.paths is None:
                nodes = [node.replace(certainty="possible") for node in nodes]
            for node in nodes:
                found.setdefault(node.id or node.full_name, node)
        return [*found.values()], () if found else impact.warnings

    def _consumers(self, loss: Loss) -> list[Consumer]:
        """Consumers that the files reveal, and the stored lineage may not show."""
        entity, path = loss.subject.entity, loss.subject.path
        if loss.change == "broken":
            return [Consumer(entity, entity.full_name, ANY_COLUMN)]
        is_gone = loss.change == "dropped" or not loss.is_followed
        consumers = self._changes.consumers[entity.id] if is_gone else []
        if loss.change == "renamed":
            consumers = [
                c for c in consumers if not (c.entity and self._follows(entity.id, c.entity.id))
            ]
        return [each for each in consumers if not path or each.use.reads(path)]

    def _follows(self, renamed: str, dependant: str) -> bool:
        return identity.edge_id(renamed, dependant) in self._changes.refs

    def _with_dependants(self, entity: Entity, root: Asset) -> list[Node]:
        with self._store.graph.reading() as graph:
            owners = owners_of(graph, self._store.ledger, entity.iri)
        own = Node(
            entity.id, entity.type.name, entity.full_name, 1, "down", root, owners, "certain"
        )
        reached = self._reached(self._store.dependants(Subject(entity), with_edges=True), None)
        return [own, *(node.replace(depth=node.depth + 1) for node in reached)]

    def _reached(self, impact: Lineage, loss: Loss | None) -> list[Node]:
        """The nodes still affected after the change. With no loss, the root only fails to build."""
        root, change = impact.root.id, loss.change if loss else "broken"
        referrers = {node.id for node in impact.nodes if node.reason == "foreignKey"}
        onward, on_edges = defaultdict(list), set()
        for edge in impact.edges:
            on_edges |= {each.id for each in (edge.downstream, *edge.pipelines)}
            onward[edge.upstream.id].append(edge)
        # What a pipeline writes is reached by no edge of its own.
        hit = {
            n.id for n in impact.nodes if n.id not in on_edges and not self._is_dropped(n)
        } - referrers
        waiting, travelled, consumers = [root, *hit], {root, *hit}, set()
        while waiting:
            for edge in onward[waiting.pop()]:
                is_first = edge.upstream.id == root
                loses_name = is_first and "#" not in root and change != "broken"
                end = edge.downstream
                if loses_name and end.type not in _DATASETS and end.id not in self._changes.defined:
                    consumers.add(edge.downstream.id)
                elif not self._survives(edge, is_renamed=is_first and change == "renamed"):
                    continue
                hit |= {each.id for each in (edge.downstream, *edge.pipelines)}
                if edge.downstream.id not in travelled:
                    travelled.add(edge.downstream.id)
                    waiting.append(edge.downstream.id)
        if change == "renamed":
            referrers = {e for e in referrers if not self._follows(_place(impact.root)[0], e)}
        if change != "broken":
            hit |= {each for each in referrers if self._still_refers(each, impact.root)}
        return [
            n
            for n in impact.nodes
            if n.id in consumers or (n.id in hit and not self._is_dropped(n))
        ]

    def _still_refers(self, table: str, root: Asset) -> bool:
        holder, path = _place(root)
        referred = self._changes.foreign_keys.get(table)
        return referred is None or any(
            each.entity.id == holder and each.path[: len(path)] == path for each in referred
        )

    def _is_dropped(self, asset: Asset) -> bool:
        holder, path = _place(asset)
        return any((holder, path[:length]) in self._dropped for length in range(len(path) + 1))

    def _survives(self, edge: Edge, *, is_renamed: bool) -> bool:
        (start, path), (end, _) = _place(edge.upstream), _place(edge.downstream)
        edge_id = identity.edge_id(start, end)
        if self._is_dropped(edge.downstream) or (is_renamed and self._follows(start, end)):
            return False
        if use := self._changes.uses.get(edge_id):
            return not path or use.reads(path)
        return edge_id not in self._changes.unstated


def _place(asset: Asset) -> tuple[str, tuple[str, ...]]:
    return asset.id.partition("#")[0], tuple(identity.path_of(identity.SCHEME + asset.id))


class _Waivers:
    """The intended breaks: subjects, columns or assets. An asset's waiver covers its columns."""

    def __init__(self, ledger: Ledger, written: Sequence[str]) -> None:
        self._meant: dict[str, list[str] | None] = dict.fromkeys(written)
        self._used: set[str] = set()
        for text in written:
            with suppress(NotFoundError):
                subject = find(ledger, text)
                if not ledger.contents(subject.entity.id):
                    self._meant[text] = names.split(subject.full_name)

    def cover(self, name: str | None) -> bool:
        parts = names.split(name or "")
        found = {
            text
            for text, meant in self._meant.items()
            if text == name or (meant and parts[: len(meant)] == meant)
        }
        self._used |= found
        return bool(found)

    def unused(self) -> list[Finding]:
        unused = (text for text in self._meant if text not in self._used)
        return [Finding(f"The waiver {text!r} covers nothing. Remove it.") for text in unused]
