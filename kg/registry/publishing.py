"""Gives a subject's topic the fields of its latest version, through the gate."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from kg.errors import RefusedError
from kg.findings import NOWHERE, Finding
from kg.formats import topics
from kg.languages import Schema
from kg.model import names
from kg.model.foreign.names import REGISTRY
from kg.model.foreign.resolver import Resolver
from kg.model.records import Reading, Record, Snapshot
from kg.model.subjects import topic_named_by
from kg.model.times import now
from kg.registry import registration
from kg.registry.subjects import Subjects
from kg.runtime.store import Store
from kg.write.authorizer import WriteContext
from kg.write.ingestion import Ingestion
from kg.write.staging import StagedInput
from kg.writing.commit import tell


def publish(oversight: WriteContext, subject: str, service: str | None) -> None:
    """Call it inside the transaction that changes the subject. A refusal undoes that too."""
    if not (name := topic_named_by(subject)):
        return
    store = oversight.store
    with closing(StagedInput(store.ledger.model)) as intake:
        intake.take(_readings(store, subject, name, service), store.progress)
        report = Ingestion(oversight, intake, oversight.actor.name).run()
    if report.refused:
        raise RefusedError(report.refused)
    store.ledger.sources.note_run(REGISTRY, now(), [])
    tell(oversight.warn, report.warnings)


def _readings(store: Store, subject: str, name: str, service: str | None) -> Iterator[Reading]:
    schemas, resolver = store.ledger.schemas, Resolver(store.ledger)
    live = [each.schema_id for each in schemas.versions(subject) if not each.deleted]
    if live:
        find = Subjects(schemas).schema
        schema = registration.stored(schemas, find(live[-1]).content)
        if schema.language == "PROTOBUF":  # The topic keeps to the first version's message.
            schema = schema.about(registration.stored(schemas, find(live[0]).content).name)
        naming = topics.bind(resolver, topics.OWN_REGISTRY, subject, name, service)
        record = topics.record(store.ledger, naming, schema, NOWHERE, (REGISTRY, subject))
        if schema.language == "PROTOBUF" and len(live) > 1:
            before = registration.stored(schemas, find(live[-2]).content).about(schema.name)
            record = _with_former_names(record, before)
        yield record
        yield from (Finding(each, "", naming.full_name, "topic") for each in schema.warnings)
        yield from resolver.readings(REGISTRY)
    yield Snapshot(REGISTRY, parts=frozenset([subject]))


def _with_former_names(record: Record, before: Schema) -> Record:
    """A topic that was stored in format 1 has no field numbers, but the version before has."""
    was = {number: names.split(path)[-1] for path, number in before.outline().numbers.items()}
    former = {path: [was[number]] for path, number in record.stable_ids.items() if number in was}
    return replace(record, former_names={**record.former_names, **former})
