"""The benchmark keeps working, and its baseline does the same job. Nothing here is timed."""

from benchmarks import ingest, plain_pipeline, server


def test_the_benchmark_prints_its_table(capsys):
    ingest.main(["--tables", "3", "--runs", "1"])
    assert capsys.readouterr().out.count("| Catagraph") == 2


def test_the_server_benchmark_prints_its_table(capsys):
    server.main(tables=8, calls=10)
    assert capsys.readouterr().out.count("\n| ") == 9


def test_the_baseline_makes_as_many_triples_as_the_catalog(catalog, tmp_path):
    tables = ingest.write_tables(tmp_path / "tables.jsonl", 3)
    catalog.ingest(tables)
    query = "SELECT * { ?table a om:Table ; om:hasColumn? ?s . ?s ?p ?o }"
    assert plain_pipeline.ingest(tables, tmp_path / "plain") == len(catalog.sparql(query).rows)
