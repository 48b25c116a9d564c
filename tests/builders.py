"""Helpers that build records and read results."""

import io
import json
import os
from datetime import UTC, datetime
from pathlib import Path

import pytest

from kg.model.terms import PREFIXES

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
SHOP = ROOT / "examples" / "shop" / "metadata"
EVERYTHING = FIXTURES / "everything.yaml"
SCHEMA = "wh.db.public"


def entity(entity_type, full_name, **fields):
    return {"entityType": entity_type, "fullyQualifiedName": full_name, **fields}


def table(name, /, *columns, **fields):
    if columns:
        fields["columns"] = [{"name": c} if isinstance(c, str) else c for c in columns]
    return entity("table", full(name), **fields)


def full(name):
    return name if name.count(".") >= 3 else f"{SCHEMA}.{name}"


def edge(start, end, mapping=None, **details):
    """`mapping` gives the upstream columns of each downstream column."""
    if mapping:
        details["columnsLineage"] = [{"toColumn": k, "fromColumns": v} for k, v in mapping.items()]
    start, end = (name if ":" in name else full(name) for name in (start, end))
    return {
        "entityType": "lineage",
        "fromEntity": start,
        "toEntity": end,
        "lineageDetails": details,
    }


def load(catalog, *records, **options):
    report = catalog.ingest(*records, **options)
    assert report.refused == []
    return report


def refusals(catalog, *records, **options):
    return [finding.detail for finding in catalog.ingest(*records, **options).refused]


def counts(report):
    return report.created, report.updated, report.unchanged, report.deleted


def short(name):
    return name.removeprefix(f"{SCHEMA}.")


def reached(answer):
    return {short(node.full_name): node.depth for node in answer.nodes}


def names(references):
    return [each.get("tagFQN") or each["name"] for each in references]


def exported(catalog, export_format="ntriples"):
    stream = io.BytesIO()
    catalog.export(stream, format=export_format)
    return stream.getvalue()


def triples(catalog):
    """The catalog's triples, without the fields that the catalog manages."""
    managed = (b"/terms/modified>", b"/dcat#version>")
    lines = exported(catalog).split(b"\n")
    return {line for line in lines if not any(name in line for name in managed)}


def json_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def unavailable(reason):
    """Reports a missing dependency: a skip on a user's machine, and a failure under CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared(path):
    found = ROOT.parent / "shared" / "data" / path
    if not found.exists():
        unavailable(f"the public test data is not beside the checkout: shared/data/{path}")
    return found


SHACL_PREFIXES = "".join(
    f"@prefix {p}: <{iri}> . " for p, iri in (PREFIXES | {"": "urn:test:"}).items()
)
REPORTING = ROOT / "examples" / "reporting"
READY_MADE = sorted((ROOT / "shapes" / "policies").glob("*.ttl"))


def policy_file(folder, shapes, name="rule"):
    path = folder / f"{name}.ttl"
    path.write_text(SHACL_PREFIXES + shapes)
    return path


PG = "postgres://db:5432"


def dataset(name, *columns, namespace=PG, **facets):
    """An OpenLineage dataset."""
    if columns:
        facets["schema"] = {"fields": [{"name": each, "type": "int4"} for each in columns]}
    return {
        "namespace": namespace,
        "name": name if "." in name or namespace != PG else f"db.public.{name}",
        "facets": facets,
    }


def event(job, inputs=(), outputs=(), state="COMPLETE", run="1", at=0, parent=None, **facets):
    """An OpenLineage event. `at` is in seconds."""
    of_run = {"parent": {"job": {"namespace": "etl", "name": parent}}} if parent else {}
    return {
        "eventTime": datetime.fromtimestamp(1_700_000_000 + at, UTC).isoformat(),
        "eventType": state,
        "run": {"runId": run, "facets": of_run},
        "job": {"namespace": "etl", "name": job, "facets": facets},
        "inputs": [dataset(each) if isinstance(each, str) else each for each in inputs],
        "outputs": [dataset(each) if isinstance(each, str) else each for each in outputs],
    }


def urn(name, platform="postgres", environment="PROD"):
    whole = name if "." in name else f"db.public.{name}"
    return f"urn:li:dataset:(urn:li:dataPlatform:{platform},{whole},{environment})"


def proposal(about, aspect, value, change="UPSERT"):
    """A DataHub `MetadataChangeProposal`."""
    named = {"entityType": about.split(":")[2], "entityUrn": about, "aspectName": aspect}
    return named | {"changeType": change, "aspect": {"json": value}}


def live(catalog, class_name="om:Table"):
    rows = catalog.sparql(f"SELECT ?n {{ [] a {class_name} ; om:fullyQualifiedName ?n }}").rows
    return sorted(row["n"] for row in rows)


def upstream(catalog, ref, depth=1):
    """The short names of the upstream assets, without the pipelines."""
    nodes = catalog.lineage(ref, depth=depth).nodes
    return sorted(n.full_name.rpartition(".")[2] for n in nodes if n.type != "pipeline")


def project(adapter="postgres", *tables, name="shop", describe=None):
    nodes = {
        f"model.{name}.{each}": {
            "resource_type": "model",
            "database": "db",
            "schema": "public",
            "name": each,
            "description": describe and f"Of {each}.",
        }
        for each in tables or ("orders",)
    }
    metadata = {
        "dbt_schema_version": "dbt/manifest/v12.json",
        "adapter_type": adapter,
        "project_name": name,
    }
    return io.BytesIO(json.dumps({"metadata": metadata, "nodes": nodes}).encode())


def described(about, text="Told."):
    return proposal(about, "datasetProperties", {"description": text})
