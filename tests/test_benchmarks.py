"""The benchmark keeps working, and its baselines do the same job. Nothing here is timed."""

import pytest

from benchmarks import __main__ as benchmark
from benchmarks import catalogs, cluster, dbt, past, plain_pipeline, registry, report, waits
from kg import Catalog


@pytest.mark.full
def test_the_benchmark_prints_its_tables_and_draws_its_plot(capsys, tmp_path):
    benchmark.main(["--tables", "10", "20", "--calls", "10", "--plot", str(tmp_path / "plot.svg")])
    printed = capsys.readouterr().out
    assert all(f"| {case} |" in printed for rows in report.ROWS.values() for case in rows.values())
    assert "Peak memory" in (tmp_path / "plot.svg").read_text()


def test_the_registrys_benchmark_prints_its_ratio(capsys):
    registry.main(["--schemas", "3", "--calls", "20"])
    assert "times the bare route" in capsys.readouterr().out


def test_the_benchmark_of_the_past_prints_its_ratio(capsys):
    past.main(["--tables", "30", "--changes", "10"])
    assert "of a rebuild" in capsys.readouterr().out


def test_the_benchmark_of_dbt_ingests_and_checks_its_project(capsys):
    dbt.main(["--models", "6"])
    printed = capsys.readouterr().out
    assert (printed.count("| `ingest`"), printed.count("| `check`")) == (3, 2)


def test_the_benchmark_on_postgresql_prints_its_ratios(capsys):
    cluster.main(["--tables", "10", "--calls", "10"])
    printed = capsys.readouterr().out
    assert printed.count("times the bare route") == 4
    assert "| Patch, on each of two nodes in turn |" in printed


@pytest.mark.full
def test_the_benchmark_of_waits_times_each_kind_of_work_on_both_databases(capsys):
    waits.main(["--tables", "12"])
    printed = capsys.readouterr().out
    assert all(printed.count(f"| {name} |") == 2 for name, _, _ in waits.long_work(0))


def test_the_baseline_stores_the_triples_that_the_catalog_does(tmp_path):
    stored = plain_pipeline.ingest(
        plain_pipeline.prepared(tmp_path / "ours", 12), tmp_path / "plain"
    )
    kinds = "om:Table om:Column om:LineageDetails om:ColumnLineage"
    with Catalog.open(tmp_path / "ours") as catalog:
        typed = catalog.sparql(f"SELECT ?s {{ VALUES ?kind {{ {kinds} }} ?s a ?kind }}").rows
        # Any other pattern would also give the inferred triples.
        triples = catalog.sparql("SELECT * { ?s ?p ?o }").rows
    subjects = {row["s"] for row in typed}
    assert stored == sum(row["s"] in subjects for row in triples)


def test_the_catalog_has_the_shape_that_the_manual_states():
    records = list(catalogs.records(range(100, 300)))
    columns = [len(each["columns"]) for each in records if "columns" in each]
    edges = [each for each in records if each["entityType"] == "lineage"]
    assert (columns.count(7), columns.count(500)) == (198, 2)
    assert (len(edges), sum("lineageDetails" in each for each in edges)) == (2000, 20)
