"""Helpers that call the registry's routes."""

import json
from urllib.parse import quote


def record(*fields, name="Order"):
    """A field is `name:type`, or its JSON."""
    written = [
        dict(zip(("name", "type"), f.split(":"), strict=True)) if isinstance(f, str) else f
        for f in fields
    ]
    return json.dumps({"type": "record", "name": name, "fields": written})


def optional(name, **more):
    return {"name": name, "type": "string", "default": "", **more}


class Registry:
    def __init__(self, http):
        self.http = http

    def __call__(self, line, body=None, **params):
        method, path = line.split()
        return self.http.ok(method, f"/registry{path}", body, **params)

    def fails(self, code, line, body=None, **params):
        error = self(line, body, status=int(str(code)[:3]), **params)
        assert error["error_code"] == code, error
        return error["message"]

    def register(self, subject, schema, *, normalize=False, **more):
        line = f"POST /subjects/{quote(subject, safe='')}/versions"
        return self(line, {"schema": schema, **more}, normalize=normalize)

    def refuses(self, code, subject, schema, **more):
        return self.fails(code, f"POST /subjects/{subject}/versions", {"schema": schema, **more})
