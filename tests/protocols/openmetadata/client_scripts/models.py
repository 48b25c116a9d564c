"""Runs in the client's environment: describes its create requests, and parses every answer.

Prints, for each collection, the JSON Schema of its request and how many entities were parsed.
"""

import json
import sys

from classes import model
from metadata.generated.schema.type.changeEvent import ChangeEvent
from metadata.generated.schema.type.entityLineage import EntityLineage
from session import connect

client = connect()
report = {}
for name in sys.argv[3:]:
    entity, request = (
        model("entity", name, name),
        model("api", f"create{name}", f"create{name}request"),
    )
    found = list(client.list_all_entities(entity, fields=["*"]))
    for each in found:
        client.get_by_id(entity, each.id, fields=["changeDescription"], nullable=False)
        if "service" in entity.model_fields:
            EntityLineage(**client.client.get(f"/lineage/{name}/{each.id.root}"))
    report[name] = {
        "path": client.get_suffix(entity),
        "request": request.model_json_schema(),
        "parsed": len(found),
    }
for event in client.client.get("/events?limit=1000")["data"]:
    ChangeEvent(**event)
print(json.dumps(report))
