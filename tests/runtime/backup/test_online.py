"""Backups of a running server, while its clients write."""

import itertools
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from kg import Catalog
from tests.builders import edge, full, load, table
from tests.servers import Server, eventually

pytestmark = pytest.mark.sqlite  # The test chooses its own databases.

WRITERS = ("a", "b", "c")


def write(url, writer, acknowledged, stop):
    """Each commit has two tables and an edge, and a new version of a third table."""
    with Catalog.connect(url) as catalog:
        for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            ends = f"{writer}{number}_from", f"{writer}{number}_to"
            counter = table(writer, description=str(number))
            load(catalog, *map(table, ends), edge(*ends), counter, source=writer, atomic=True)
            acknowledged[writer] = number


def require_one_moment(folder, sequence, acknowledged):
    """Reads the ledger's tables, since the graph would hide a row that is too new."""
    with closing(sqlite3.connect(folder / "ledger.sqlite")) as ledger:

        def column(sql):
            return [value for (value,) in ledger.execute(sql)]

        whole = [*range(1, sequence + 1)]
        assert column("SELECT sequence FROM log ORDER BY 1") == whole
        sql = "SELECT sequence FROM entities UNION ALL SELECT sequence FROM versions ORDER BY 1"
        assert column(sql) == whole
        assert column("SELECT id FROM statements EXCEPT SELECT id FROM entities") == []
        assert column("SELECT max(last) FROM audit") == [sequence]
        names = set(column("SELECT full_name FROM entities"))
    with Catalog.open(folder) as catalog:
        assert catalog.verify().problems == []
        for writer in WRITERS:
            assert (last := int(catalog.get(full(writer))["description"])) >= acknowledged[writer]
            assert {full(f"{writer}{number}_to") for number in range(last + 1)} <= names
            assert full(f"{writer}{last + 1}_from") not in names
            assert len(catalog.lineage(full(f"{writer}{last}_to")).edges) == 1


@pytest.mark.parametrize("times", [3, pytest.param(25, marks=pytest.mark.full)])
def test_a_backup_has_each_acknowledged_commit_and_no_part_of_one(times, new_ledger, tmp_path):
    acknowledged, stop, made = dict.fromkeys(WRITERS, -1), threading.Event(), []

    def has_gone_on(since):
        for each in writers:
            assert not each.done(), each.result()
        return all(acknowledged[writer] > since[writer] for writer in WRITERS)

    with (
        Server(tmp_path / "data", CATAGRAPH_LEDGER=new_ledger() or "") as server,
        Catalog.connect(server.url) as catalog,
        ThreadPoolExecutor(len(WRITERS)) as threads,
    ):
        load(catalog, *(table(f"ballast{number}", "id") for number in range(300)))
        before = dict(acknowledged)
        writers = [threads.submit(write, server.url, w, acknowledged, stop) for w in WRITERS]
        try:
            for number in range(times):
                eventually(lambda since=before: has_gone_on(since))
                before = dict(acknowledged)
                made.append((catalog.backup(tmp_path / f"{number}.backup"), before))
        finally:
            stop.set()
        for each in writers:
            each.result()
    for number, (backup, before) in enumerate(made):
        assert Catalog.restore(tmp_path / f"{number}.backup", tmp_path / str(number)) == backup
        require_one_moment(tmp_path / str(number), backup.sequence, before)
