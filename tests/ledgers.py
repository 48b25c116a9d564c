"""`pytest --ledger postgres`: each catalog that a test opens gets a schema of a real PostgreSQL."""

import itertools
import os
from pathlib import Path

import psycopg
import pytest

import kg.runtime.store
from kg.ledger.ledger import Ledger
from kg.runtime.folder import LEDGER_FILE, has_catalog

KEY = "a key for tests that protects nothing"

_shared = None


class _Schemas:
    def __init__(self, postgres):
        self._postgres, self._url = postgres, postgres.database()
        self._numbers, self._of_folders = itertools.count(), {}

    def of(self, folder):
        key = folder and Path(os.path.realpath(folder))
        if key is None or key not in self._of_folders:
            self._postgres.execute(self._url, f"CREATE SCHEMA s{(number := next(self._numbers))}")
            self._of_folders[key] = f"{self._url}?options=-csearch_path%3Ds{number}"
        return self._of_folders[key]

    def is_known(self, folder):
        return Path(os.path.realpath(folder)) in self._of_folders


def url_of(folder):
    """The ledger's URL, or `None` on SQLite and for a folder with a ledger of its own."""
    if _shared is None or (folder and has_catalog(Path(folder)) and not _shared.is_known(folder)):
        return None
    return _shared.of(folder)


def environment_of(folder):
    """The environment for a process that opens the folder."""
    return {"CATAGRAPH_LEDGER": url} if (url := url_of(folder)) else {}


def opening(folder, **options):
    """Python code that opens the catalog, for a process that has imported `kg`."""
    return f"kg.Catalog.open({str(folder)!r}, ledger={url_of(folder)!r}, **{options})"


def ledger_in(folder):
    return Ledger(url_of(folder) or folder / LEDGER_FILE)


def ledger_bytes(folder):
    """All of SQLite's files, or every row in PostgreSQL."""
    if not url_of(folder):
        files = list(folder.glob(f"{LEDGER_FILE}*"))
        assert files
        return b"".join(path.read_bytes() for path in files)
    with psycopg.connect(url_of(folder)) as database:
        tables = database.execute(
            "SELECT tablename FROM pg_tables WHERE schemaname = current_schema"
        )
        rows = (row for (name,) in tables.fetchall() for row in database.execute(f"TABLE {name}"))
        return b" ".join(v if isinstance(v, bytes) else str(v).encode() for r in rows for v in r)


def pytest_addoption(parser):
    parser.addoption("--ledger", choices=["sqlite", "postgres"], default="sqlite")


def pytest_collection_modifyitems(config, items):
    if config.getoption("ledger") == "postgres":
        left_out = [each for each in items if each.get_closest_marker("sqlite")]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [each for each in items if not each.get_closest_marker("sqlite")]


@pytest.fixture(scope="session", autouse=True)
def _ledgers(request):
    global _shared
    if request.config.getoption("ledger") == "sqlite":
        yield
        return
    _shared, usual = _Schemas(request.getfixturevalue("postgres")), kg.runtime.store.Store.__init__

    def on_postgres(store, folder, progress, *, url=None, **more):
        usual(store, folder, progress, url=url or url_of(folder), **more)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CATAGRAPH_KEY", KEY)
        patch.setattr(kg.runtime.store.Store, "__init__", on_postgres)
        yield
