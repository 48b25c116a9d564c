"""Helpers that build ODCS documents and read the flags of broken contracts."""

import re

from tests.builders import ROOT

[BROKEN] = re.findall(r"```sparql\n(.*?)```", (ROOT / "docs/contracts.md").read_text(), re.DOTALL)
PG = {"server": "main", "type": "postgres", "host": "db", "database": "db", "schema": "public"}
NULLABLE = {"name": "note", "type": ["null", "string"], "default": None}


def field(name, physical=None, **more):
    return {"name": name} | ({"physicalType": physical} if physical else {}) | more


def odcs(name="orders", *properties, **more):
    return {
        "apiVersion": "v3.0.2",
        "kind": "DataContract",
        "id": "deal",
        "version": "1.0.0",
        "status": "active",
        "team": [{"username": "ann", "role": "Owner"}],
        "schema": [{"name": name, "properties": [*properties]}],
    } | more


def flags(catalog, ref="orders"):
    told = catalog.get(ref, deleted=True).get("contractBreaches", [])
    return [each.partition(": ")[2] or each for each in told]


def broken(catalog):
    """What the manual's query finds."""
    return sorted(row["breach"] for row in catalog.sparql(BROKEN).rows)
