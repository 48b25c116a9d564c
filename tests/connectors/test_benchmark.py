import pytest

from benchmarks import crawl


@pytest.mark.full
def test_both_connectors_store_the_benchmarks_database(capsys):
    crawl.main(["--tables", "10"])
    assert "times as fast" in capsys.readouterr().out
