"""How a pipeline's latest runs are going. That makes no version, so it is read from states."""

from kg.formats.openlineage import runs
from kg.formats.openlineage.naming import pipeline_and_task
from kg.ledger.ledger import Ledger
from kg.model import identity, samples
from kg.model.entities import ENDS, Entity
from kg.model.quality import WITHHELD
from kg.model.structure import Document
from kg.model.types import LINEAGE


def of_pipeline(ledger: Ledger, pipeline: Entity, *, is_admin: bool = False) -> Document:
    """A pipeline's `pipelineStatus`, if any. If it has no runs of its own, a task's run is used."""
    own, tasks = [], []
    for statement in ledger.statements(pipeline.id):
        job = ledger.identities.source_states(statement.part).get(statement.source, {})
        if status := runs.status(job.get("runs", {})):
            if task := pipeline_and_task(job)[1]:
                tasks.append({"name": task} | status)
            else:
                own.append(status)
    latest = max(own or tasks, key=lambda each: each["timestamp"], default=None)
    if latest is None:
        return {}
    failed = [each for each in (*own, *tasks) if "error" in each]
    if failed and (not is_admin or _handles_masked_data(ledger, pipeline)):
        for each in failed:
            each["error"] = WITHHELD
    status = {key: value for key, value in latest.items() if key != "name"}
    tasks.sort(key=lambda each: each["name"])
    return {"pipelineStatus": status | ({"taskStatus": tasks} if tasks else {})}


def _handles_masked_data(ledger: Ledger, pipeline: Entity) -> bool:
    """An error may quote any row that the job read or wrote."""
    edges = ledger.referring(pipeline.id, [LINEAGE], fields_only=False)
    ids = {identity.id_of(edge.document[end]) for edge in edges for end in ENDS}
    assets = filter(None, map(ledger.entity, ids))
    return any(samples.mask_of(a, ledger.statements(a.id), ledger.entity).hides() for a in assets)
