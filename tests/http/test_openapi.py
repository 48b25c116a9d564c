"""The OpenAPI document keeps its routes. To record it anew: python -m tests.http.test_openapi"""

import json
import re
from collections import defaultdict
from pathlib import Path

from api.app import document
from kg.model.model import BUILT_IN

RECORDING = Path(__file__).with_name("openapi.txt")


def kind(schema):
    if "const" in schema:
        return schema["const"]
    if "enum" in schema:
        return "|".join(sorted(schema["enum"]))
    if schema["type"] == "array":
        return f"[{kind(schema['items'])}]"
    limits = [str(int(schema[each])) if each in schema else "" for each in ("minimum", "maximum")]
    return schema["type"] + f"({'..'.join(limits)})" * any(limits)


def parameter(each):
    schema, need = each["schema"], "required" if each["required"] else "optional"
    default = f" = {json.dumps(schema['default'])}" if "default" in schema else ""
    return f"{each['in']} {each['name']}: {need} {kind(schema)}{default}"


def facts(operation):
    yield f"role {operation['x-role']}"
    yield from sorted(map(parameter, operation.get("parameters", ())))
    if "requestBody" in operation:
        yield " ".join(["takes", *operation["requestBody"]["content"]])
    for status, response in sorted(operation["responses"].items()):
        yield " ".join([status, *response.get("content", ())])


def outline(paths):
    """Routes that take and give the same are listed together."""
    alike = defaultdict(list)
    for path, operations in sorted(paths.items()):
        for method, operation in sorted(operations.items()):
            alike[tuple(facts(operation))].append(f"{method.upper()} {path}")
    blocks = ([*routes, *(f"    {fact}" for fact in told)] for told, routes in alike.items())
    return "\n\n".join(map("\n".join, blocks)) + "\n"


def test_routes_parameters_and_media_types_are_as_recorded():
    assert outline(document(BUILT_IN)["paths"]) == RECORDING.read_text()


def test_every_reference_leads_to_a_schema():
    whole = document(BUILT_IN)
    names = set(re.findall(r'"\$ref": "#/components/schemas/([^"/]+)', json.dumps(whole)))
    assert len(names) > 100 and names - whole["components"]["schemas"].keys() == set()


if __name__ == "__main__":
    RECORDING.write_text(outline(document(BUILT_IN)["paths"]))
