"""Runs in the client's environment: prints the JSON Schema of each named type's answers."""

import json
import sys

from classes import model

print(json.dumps({name: model("entity", name, name).model_json_schema() for name in sys.argv[1:]}))
