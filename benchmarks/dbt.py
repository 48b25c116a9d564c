"""A generated dbt project: its first ingestion, the next ones, and the check of a change."""

import argparse
import json
import random
import tempfile
from pathlib import Path

from benchmarks.processes import CATAGRAPH, run

TARGET = 0.25
SOURCE_EVERY = 10
"""There is one source for this many models."""
_TYPES = {"id": "bigint", "parent_id": "bigint", "code": "text", "email": "text"} | {
    "day": "date",
    "state": "text",
    **{f"amount_{n}": "numeric(12,2)" for n in range(6)},
}
_QUERY = """with own as (select * from {0}), other as (select * from {1}),
totals as (
    select parent_id, max(day) as last_day, {sums}
    from other where state <> 'void' group by parent_id
),
final as (
    select own.id, own.parent_id, upper(trim(own.code)) as code, lower(own.email) as email,
        coalesce(totals.last_day, own.day) as day,
        case when row_number() over (partition by own.code order by own.day desc) = 1
            then 'current' else own.state end as state,
        {amounts}
    from own left join totals on totals.parent_id = own.id
)
select * from final"""


def _sql(relations: list[str]) -> str:
    columns = [name for name in _TYPES if name.startswith("amount")]
    sums = ", ".join(f"sum({name}) as {name}" for name in columns)
    amounts = ", ".join(f"own.{name} + coalesce(totals.{name}, 0) as {name}" for name in columns)
    return _QUERY.format(*relations, sums=sums, amounts=amounts)


def _nodes(models: int, schema: str) -> dict[str, dict]:
    """Each model has twelve columns and a test, and joins two sources or earlier models."""
    chance, nodes, tables = random.Random(1), {}, []

    def add(key: str, **fields) -> None:
        kind, *_, name = key.split(".")
        place = {"database": "db", "schema": "raw" if kind == "source" else schema, "name": name}
        nodes[key] = {"resource_type": kind, "package_name": "shop"} | place | fields

    for number in range(max(2, models // SOURCE_EVERY)):
        tables.append(f"source.shop.app.raw_{number}")
        add(tables[-1])
    for number in range(models):
        # The second model reads the first, so that a change of the first can break something.
        parents = [tables[-1], tables[0]] if number == 1 else chance.sample(tables, 2)
        read = [nodes[each] for each in parents]
        tables.append(f"model.shop.model_{number}")
        add(
            tables[-1],
            description=f"Model {number} of the benchmark.",
            raw_code=_sql([f"{{{{ ref('{each['name']}') }}}}" for each in read]),
            compiled_code=_sql([f"db.{each['schema']}.{each['name']}" for each in read]),
            depends_on={"nodes": parents},
        )
        add(
            f"test.shop.unique_{number}",
            test_metadata={"name": "unique", "kwargs": {"column_name": "id"}},
            column_name="id",
            attached_node=tables[-1],
            depends_on={"nodes": tables[-1:]},
        )
    return nodes


def write_project(folder: Path, models: int, schema: str, edit: tuple[str, str] = ("", "")) -> Path:
    """Writes `manifest.json` and `catalog.json`. `edit` replaces text in the first model."""
    nodes = _nodes(models, schema)
    for code in ("raw_code", "compiled_code"):
        nodes["model.shop.model_0"][code] = nodes["model.shop.model_0"][code].replace(*edit)
    columns = {c: {"name": c, "type": t, "index": n} for n, (c, t) in enumerate(_TYPES.items())}
    entries = {
        key: {"metadata": {k: node[k] for k in ("database", "schema", "name")}, "columns": columns}
        for key, node in nodes.items()
        if not key.startswith("test.")
    }
    folder.mkdir()
    for kind, content in (("manifest", nodes), ("catalog", entries)):
        metadata = {"dbt_schema_version": f"dbt/{kind}/v12.json", "adapter_type": "postgres"}
        metadata |= {"project_name": "shop", "generated_at": "2025-01-01T00:00:00Z"}
        sources = {key: each for key, each in content.items() if key.startswith("source.")}
        others = {key: each for key, each in content.items() if key not in sources}
        artifact = {"metadata": metadata, "nodes": others, "sources": sources}
        (folder / f"{kind}.json").write_text(json.dumps(artifact))
    return folder


def measure(folder: Path, models: int) -> dict[str, tuple[float, float]]:
    """Seconds and MiB by case. The last check must fail, and every other command succeed."""
    data, filtered = ("--data", folder / "data"), ("'void'", "'open'")
    built = write_project(folder / "built", models, "prod")
    changed = write_project(folder / "changed", models, "prod", filtered)
    harmless = write_project(folder / "harmless", models, "ci")
    breaking = write_project(folder / "breaking", models, "ci", ("as email", "as address"))
    return {
        "`ingest`, at first": run(CATAGRAPH, "ingest", built, *data),
        "`ingest`, unchanged": run(CATAGRAPH, "ingest", built, *data),
        "`ingest`, with one model changed": run(CATAGRAPH, "ingest", changed, *data),
        "`check` of a changed filter": run(CATAGRAPH, "check", harmless, *data),
        "`check` of a renamed column": run(CATAGRAPH, "check", breaking, *data, status=1),
    }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dbt", description=__doc__)
    parser.add_argument("--models", type=int, default=5000)
    models = parser.parse_args(arguments).models
    with tempfile.TemporaryDirectory() as folder:
        figures = measure(Path(folder), models)
    first, *later = (seconds for seconds, _ in figures.values())
    print(f"| {models:,} dbt models | Seconds | Times the first | MiB |\n|---|---:|---:|---:|")
    for case, (seconds, memory) in figures.items():
        print(f"| {case} | {seconds:.1f} | {seconds / first:.2f} | {memory:.0f} |")
    ratio = max(later[:2]) / first
    print(f"\nA later ingestion takes {ratio:.2f} of the first, and the target is {TARGET}.")


if __name__ == "__main__":
    main()
