"""Runs in the client's environment: parses each request of a push, and each patched entity."""

import json
import sys
from functools import cache
from pathlib import Path

from classes import model
from metadata.generated.schema.api.lineage.addLineage import AddLineageRequest

model, faults = cache(model), []
for side, name, body in json.loads(Path(sys.argv[1]).read_text("utf-8")):
    if name == "lineage":
        kind = AddLineageRequest
    elif side == "api":
        kind = model(side, f"create{name}", f"create{name}request")
    else:
        kind = model(side, name, name)
    try:
        kind.model_validate(body)
    except ValueError as error:
        faults.append(f"{name}: {error}")
print(json.dumps(faults))
