"""How a pipeline's latest runs are going. That makes no version, so it is read from dossiers."""

from kg.formats.openlineage import runs
from kg.formats.openlineage.reader import place_of
from kg.ledger.ledger import Ledger
from kg.model.entities import Entity
from kg.model.structure import Document


def of_pipeline(ledger: Ledger, pipeline: Entity) -> Document:
    """Its field `pipelineStatus`, if it has one. Without runs of its own, a task's stands in."""
    own, tasks = [], []
    for statement in ledger.statements(pipeline.id):
        job = ledger.identities.dossiers(statement.part).get(statement.source, {})
        if status := runs.status(job.get("runs", {})):
            if task := place_of(job)[1]:
                tasks.append({"name": task} | status)
            else:
                own.append(status)
    latest = max(own or tasks, key=lambda each: each["timestamp"], default=None)
    if latest is None:
        return {}
    status = {key: value for key, value in latest.items() if key != "name"}
    tasks.sort(key=lambda each: each["name"])
    return {"pipelineStatus": status | ({"taskStatus": tasks} if tasks else {})}
