"""An ingestion records its run in a second commit, which can fail on its own."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from kg import Catalog, UnavailableError
from kg.ledger.sources import StoredSources
from tests.faults.proxy import Proxy, Trap


def test_an_ingestion_that_is_stored_but_whose_run_is_not_recorded_says_so(
    postgres, tmp_path, monkeypatch
):
    url, trap, note_run = postgres.database(), Trap(), StoredSources.note_run
    (file := tmp_path / "team.json").write_text('{"entityType": "team", "name": "payments"}')

    def lose_this_commit(*arguments):
        trap.arm()
        threads.submit(lambda: trap.caught(60).cut())
        note_run(*arguments)

    with closing(Proxy(postgres.port, trap)) as proxy, ThreadPoolExecutor() as threads:
        url = url.replace(f":{postgres.port}/", f":{proxy.port}/")
        with Catalog.open(
            tmp_path / "data", ledger=f"{url}?sslmode=disable&gssencmode=disable"
        ) as catalog:
            monkeypatch.setattr(StoredSources, "note_run", lose_this_commit)
            with pytest.raises(UnavailableError, match=r"^The records were stored, but noting"):
                catalog.ingest(file, atomic=True)
            assert catalog.get("team:payments")["name"] == "payments"
