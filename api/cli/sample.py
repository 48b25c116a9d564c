"""Fills a catalog with examples/roastery, as if its tools had been reporting until today."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import yaml

from kg import Catalog
from kg.model.model import EXAMPLES

_Json = dict[str, Any]

_FOLDER = EXAMPLES / "roastery"
_PROJECT, _SERVICE = "roastery", "warehouse"
_CALL = re.compile(r"\{\{ (?:ref|source)\((.*?)\) }}")
_TIERS = {"tier": {str(number): f"Tier.Tier{number}" for number in (1, 2, 3)}}
_DAYS_OF_QUERIES = 30


def fill(catalog: Catalog, scratch: Path) -> None:
    """`scratch` is a folder for the tools' files."""
    brief, now = yaml.safe_load((_FOLDER / "dbt.yaml").read_text("utf-8")), datetime.now(UTC)
    catalog.ingest(_FOLDER / "catalog.yaml", source="catalog.yaml")
    for age, is_earlier in ((26, True), (2, False)):
        manifest = _manifest(brief, now - timedelta(hours=age), is_earlier=is_earlier)
        results = _results(manifest, is_earlier=is_earlier)
        (scratch / "manifest.json").write_text(json.dumps(manifest))
        (scratch / "run_results.json").write_text(json.dumps(results))
        catalog.ingest(scratch / "manifest.json", service=_SERVICE)
    catalog.ingest(_FOLDER / "lineage.yaml", source="lineage.yaml")
    catalog.ingest([*_runs(now)])
    log = scratch / "queries.jsonl"
    log.write_text("".join(f"{json.dumps(each)}\n" for each in _queries(brief, now)))
    catalog.ingest(log, service=_SERVICE, database=_PROJECT)

    catalog.edit(["marts.orders", "daily_revenue", "coffee_margins"], domains=["Sales"])
    catalog.edit(["customer_value", "tasting_invitations"], domains=["Customers"])
    catalog.edit(["marts.orders.revenue", "daily_revenue.revenue"], terms=["Business.Revenue"])
    catalog.edit(["marts.orders.margin", "coffee_margins.margin"], terms=["Business.Margin"])
    catalog.edit("customer_value.lifetime_value", terms=["Business.LifetimeValue"])
    catalog.edit("marts.orders", owners=["u1042"])


def _manifest(brief: _Json, time: datetime, *, is_earlier: bool) -> _Json:
    nodes: _Json = {}
    relations: dict[str, tuple[str, str]] = {}
    """The unique id and the table of each node, by the arguments of its `ref` or `source`."""
    for table, given in brief["nodes"].items():
        schema, name = table.split(".")
        kind = "model" if "sql" in given else given.get("materialized", "source")
        key = f"{kind}.{_PROJECT}.{table if kind == 'source' else name}"
        relations[f"'{schema}', '{name}'" if kind == "source" else f"'{name}'"] = key, table
        sql = given.get("sql", "")
        for new, old in given.get("earlier", {}).items() if is_earlier else ():
            sql = sql.replace(new, old)
        nodes[key] = {
            "resource_type": kind,
            "package_name": _PROJECT,
            "database": _PROJECT,
            "schema": schema,
            "name": name,
            "description": given["description"],
            "config": {"materialized": given.get("materialized")},
            "meta": given.get("meta", {}) | {"catagraph_tags": _TIERS},
            "columns": {
                each: {"name": each, "data_type": type, "description": text}
                for each, type in given["columns"].items()
                for text in [brief["descriptions"].get(each)]
            },
            "raw_code": sql,
            "compiled_code": _CALL.sub(lambda call: f"{_PROJECT}.{relations[call[1]][1]}", sql),
            "depends_on": {"nodes": [relations[each][0] for each in _CALL.findall(sql)]},
        }
        nodes |= dict(_tests(key, name, given))
    metadata = {
        "dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json",
        "adapter_type": "snowflake",
        "project_name": _PROJECT,
        "generated_at": time.isoformat(),
    }
    sources = {key: nodes.pop(key) for key in [*nodes] if key.startswith("source.")}
    return {"metadata": metadata, "nodes": nodes, "sources": sources}


def _tests(tested: str, table: str, given: _Json) -> Iterator[tuple[str, _Json]]:
    for column, kinds in given.get("tests", {}).items():
        for kind in kinds:
            name = f"{kind}_{table}_{column}"
            test = {"resource_type": "test", "name": name, "test_metadata": {"name": kind}}
            test |= {"attached_node": tested, "column_name": column}
            failures = given.get("failures", {}).get(column, 0)
            yield f"test.{_PROJECT}.{name}", test | {"meta": {"failures": failures}}


def _results(manifest: _Json, *, is_earlier: bool) -> _Json:
    """Everything is built, and only today's run has failing tests."""
    results = []
    for key, node in manifest["nodes"].items():
        failures = None if is_earlier else node["meta"].get("failures")
        status = "fail" if failures else "pass" if key.startswith("test.") else "success"
        message = f"{failures} rows fail this test." if failures else None
        results.append(
            {"unique_id": key, "status": status, "failures": failures, "message": message}
        )
    version = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/run-results/v6.json"}
    return {"metadata": manifest["metadata"] | version, "results": results}


def _runs(now: datetime) -> Iterator[_Json]:
    """OpenLineage events of the job that loads the warehouse. It failed once."""
    for day in range(6, -1, -1):
        start = now - timedelta(days=day, hours=3)
        for state, minutes in (("START", 0), ("FAIL" if day == 4 else "COMPLETE", 11 + day)):
            yield {
                "eventTime": (start + timedelta(minutes=minutes)).isoformat(),
                "eventType": state,
                "run": {"runId": f"scheduled_{start:%Y-%m-%d}"},
                "job": {"namespace": "airflow", "name": "load_shop"},
            }


def _queries(brief: _Json, now: datetime) -> Iterator[_Json]:
    """A query log. Each query runs up to four times a day, and least at weekends."""
    asked = [(user, sql) for user, texts in brief["queries"].items() for sql in texts]
    for day in range(_DAYS_OF_QUERIES + 1):
        start = now - timedelta(days=day)
        for number, (user, sql) in enumerate(asked):
            for repeat in range(1 if start.weekday() > 4 else 2 + (day + number) % 3):
                time = start - timedelta(hours=4 * number + repeat)
                yield {"sql": sql, "time": time.isoformat(), "user": user}
