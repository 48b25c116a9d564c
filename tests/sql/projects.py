"""Small dbt projects, as the shortest way to get SQL traced by the catalog."""

import io
import json
import re


def project(adapter="postgres", sources=("raw",), **models):
    """Each model is its SQL, and reads the tables that it names."""
    place = {"database": "db", "schema": "public"}
    known = {*sources, *models}
    nodes = {
        name: place
        | {"resource_type": "model", "name": name, "compiled_code": sql}
        | {"depends_on": {"nodes": sorted(known.intersection(re.findall(r"\w+", sql)) - {name})}}
        for name, sql in models.items()
    }
    metadata = {
        "dbt_schema_version": "dbt/manifest/v12.json",
        "adapter_type": adapter,
        "project_name": "p",
    }
    declared = {name: place | {"resource_type": "source", "name": name} for name in sources}
    manifest = {"metadata": metadata, "nodes": nodes, "sources": declared}
    return io.BytesIO(json.dumps(manifest).encode())


def built(folder, manifest, **tables):
    """A target folder whose catalog.json gives these tables their columns."""
    (folder / "manifest.json").write_bytes(manifest.read())
    nodes = {
        name: {"metadata": {}, "columns": {c: {"name": c, "type": "STRUCT"} for c in columns}}
        for name, columns in tables.items()
    }
    metadata = {"dbt_schema_version": "dbt/catalog/v1.json"}
    (folder / "catalog.json").write_text(json.dumps({"metadata": metadata, "nodes": nodes}))
    return folder / "manifest.json"
