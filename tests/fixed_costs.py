"""Spares the tests work that would be the same in each. Processes that they start do it all."""

import gc
import os
import sqlite3
import ssl
from contextlib import closing
from functools import cache

import certifi
import pytest

from kg.governance import linting
from kg.ledger.migrations import FORMAT_VERSION
from kg.ledger.sqlite import SqliteDatabase
from kg.model import identity


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Modules and tests stay to the end, so the garbage collector is kept from scanning them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(50_000, 50, 1000)  # As the command line does.
        gc.enable()


@pytest.fixture(scope="session")
def _patch():
    with pytest.MonkeyPatch.context() as patch:
        yield patch


@pytest.fixture(scope="session", autouse=True)
def _new_ledgers_are_copies(_patch):
    """Copies the tables of a new SQLite ledger from one that went through the migrations."""
    empty, migrate = sqlite3.connect(":memory:", check_same_thread=False), SqliteDatabase.migrate
    with closing(SqliteDatabase(None)) as migrated:
        migrated._writer.backup(empty)  # noqa: SLF001

    def copy_or_migrate(database, wanted_format=FORMAT_VERSION):
        if wanted_format != FORMAT_VERSION or database.rows("SELECT 1 FROM sqlite_master"):
            return migrate(database, wanted_format)
        empty.backup(database._writer)  # noqa: SLF001
        return database.rows("UPDATE facts SET value = ? WHERE name = 'id'", identity.new_id())

    _patch.setattr(SqliteDatabase, "migrate", copy_or_migrate)
    with closing(empty):
        yield


@pytest.fixture(scope="session", autouse=True)
def _public_authorities_are_not_loaded(_patch):
    """Every HTTP client would parse their certificates, and none has signed a test's server."""
    public, usual = (certifi.where(), os.environ.get("SSL_CERT_FILE")), ssl.create_default_context

    def create(*purpose, cafile=None, **more):
        if cafile and cafile in public and not (purpose or more):
            return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return usual(*purpose, cafile=cafile, **more)

    _patch.setattr(ssl, "create_default_context", create)


@pytest.fixture(scope="session", autouse=True)
def _each_policy_is_linted_once(_patch):
    """The outcome depends on the text alone. A text that is refused is checked each time."""
    _patch.setattr(linting, "check", cache(linting.check))
