"""What the client sends about an entity apart from the entity itself."""

from typing import Any

from api.http.bodies import Body
from api.http.calls import Call
from api.protocols.openmetadata import lookup
from api.protocols.openmetadata.requests import to_record
from kg.formats.openmetadata.entities import Collection, answer
from kg.model import samples
from kg.model.presentation import values_of
from kg.model.records import Record
from kg.model.statements import PARTIAL
from kg.model.structure import Document


class Annexes:
    def __init__(self, collection: Collection) -> None:
        self._collection = collection

    def _put(self, call: Call, entity_id: str, name: str, fields: Document) -> Document:
        writer = lookup.writer(call)
        with call.ledger.write_lock:
            entity = lookup.by_id(call, self._collection.type, entity_id)
            body = to_record(self._collection, fields | {"fullyQualifiedName": entity.full_name})
            record = Record(body, source=writer.author.name, part=PARTIAL + name, partial=True)
            return answer(lookup.stored(*writer.put([record])), call.ledger.entity)

    def put_data_model(self, call: Call, body: Body, id: str) -> Document:
        """Says which dbt model makes a table. Its owners and tags go to the table and columns."""
        model = body.json()
        given = model if isinstance(model, dict) else {}
        fields = {key: given.get(key) for key in ("owners", "tags")}
        if isinstance(given.get("columns"), list):
            fields["columns"] = [_annotation(column) for column in given["columns"]]
        return self._put(call, id, "dataModel", fields | {"dataModel": model})

    def put_sample_data(self, call: Call, body: Body, id: str) -> Document:
        """Keeps sample rows or messages, which only admins can read."""
        sample = body.json()
        answered = self._put(call, id, "sampleData", {"sampleData": sample})
        entity = lookup.by_id(call, self._collection.type, id)
        mask = samples.mask_of(entity, call.ledger.statements(entity.id), call.ledger.entity)
        return answered | {"sampleData": mask.over(sample)}

    def sample_data(self, call: Call, id: str) -> Document:
        """The entity with its sample rows or messages."""
        with call.ledger.snapshot():
            entity = lookup.by_id(call, self._collection.type, id)
            values = values_of(entity, call.ledger.statements(entity.id), call.ledger.entity)
            return answer(entity, call.ledger.entity) | {"sampleData": values.get(samples.FIELD)}


def _annotation(column: Any) -> Any:
    return (
        {key: column.get(key) for key in ("name", "tags")} if isinstance(column, dict) else column
    )
