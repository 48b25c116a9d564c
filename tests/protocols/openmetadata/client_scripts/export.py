"""Runs in the client's environment: parses each entity and edge of exports, and counts them."""

import json
import sys
from pathlib import Path

from classes import model
from metadata.generated.schema.api.lineage.addLineage import AddLineageRequest

counts = []
for file in sys.argv[1:]:
    counts.append(0)
    for name, documents in json.loads(Path(file).read_text("utf-8")).items():
        kind = AddLineageRequest if name == "lineage" else model("entity", name, name)
        counts[-1] += len([kind.model_validate(each) for each in documents])
print(json.dumps(counts))
