"""What each released format has stored is still read whole."""

import gzip
import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from kg import Catalog
from kg.ledger.dump import LEFT_OUT, tables
from tests.builders import ROOT, entity, load, refusals, table
from tests.servers import Server
from tests.stores.recording import ERASED, STORES, TODAYS, answers

pytestmark = pytest.mark.sqlite  # Each test chooses its databases itself.

FORMATS = sorted(STORES.glob("format-*"))


@pytest.fixture(params=FORMATS, ids=lambda each: each.name)
def store(request):
    return request.param


@pytest.fixture
def recorded(store):
    return json.loads((store / "answers.json").read_text())


@pytest.fixture(
    params=["copied", pytest.param("restored", marks=pytest.mark.full), "restored on PostgreSQL"]
)
def ledger(request, store, tmp_path):
    """The URL, if any, of the store as a catalog in the folder `data`."""
    url = request.getfixturevalue("postgres").database() if "Postgre" in request.param else None
    if request.param == "copied":
        (tmp_path / "data").mkdir()
        shutil.copy(store / "ledger.sqlite", tmp_path / "data")
    else:
        Catalog.restore(store / "catalog.backup", tmp_path / "data", ledger=url)
    return url


def test_a_stored_catalog_answers_as_it_did_and_goes_on(ledger, recorded, tmp_path):
    with Catalog.open(tmp_path / "data", ledger=ledger) as catalog:
        found = answers(catalog, recorded["moment"])
        for subject, answer in recorded["answers"].items():
            assert found[subject] == answer, subject
        assert catalog.verify().problems == []

        assert load(catalog, table(ERASED, "id")).created == 1
        uncosted = ROOT / "examples" / "reporting" / "uncosted.yaml"
        assert "costed-reports" in " ".join(refusals(catalog, uncosted))
        load(catalog, entity("table", "warehouse.shop.marts.daily_revenue"), source="late")
        assert catalog.get("warehouse.shop.marts.daily_revenue")["name"] == "revenue_by_day"
        [waiting] = catalog.proposals()
        assert catalog.approve_proposal(waiting.number).state == "approved"
        assert catalog.get("wh.db.public.orders")["description"] == "Proposed."
        catalog.remove_webhook("tables")

    tokens, path = recorded["tokens"], "/registry/subjects/new/versions"
    with Server(tmp_path / "data", CATAGRAPH_LEDGER=ledger or "") as server:
        server.client(tokens["revoked"]).fails(401, "GET", "/api/kg/sources")
        editor = server.client(tokens["editor"])
        editor.fails(403, "GET", "/api/kg/tokens")
        for number, schema in recorded["schemas"].items():
            assert editor.ok("GET", f"/registry/schemas/ids/{number}") == schema
        erased = max(map(int, recorded["schemas"])) + 1
        assert editor.ok("POST", path, {"schema": '"int"'})["id"] == erased + 1


def test_no_stored_file_has_a_path_of_the_machine_that_made_it(store):
    for file in store.iterdir():
        content = file.read_bytes()
        content = gzip.decompress(content) if file.suffix == ".backup" else content
        assert not re.findall(rb'(?<![\w/.])/(?:home|Users|root|tmp|var|work)/[^"]*', content)


def _todays_ledger():
    return closing(sqlite3.connect(f"{(TODAYS / 'ledger.sqlite').as_uri()}?immutable=1", uri=True))


def _schema_of(connection):
    found = connection.execute("SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL")
    return {name: re.findall(r"\w+|\S", re.sub("--.*", "", sql)) for name, sql in found}


def test_the_schema_changes_only_with_the_formats_number():
    """If this fails: raise FORMAT_VERSION, read the older stores and backups, and record anew."""
    with _todays_ledger() as stored, closing(sqlite3.connect(":memory:")) as new:
        new.executescript((ROOT / "kg" / "ledger" / "schema.sql").read_text())
        assert _schema_of(new) == _schema_of(stored)


def test_each_table_is_left_out_on_purpose_or_has_rows_in_the_stored_backup():
    """So the first test here sees every table cross to both databases."""
    schema = (ROOT / "kg" / "ledger" / "schema.sql").read_text()
    with _todays_ledger() as stored:
        filled = {t.name for t in tables() if stored.execute(f"SELECT 1 FROM {t.name}").fetchone()}
    assert set(re.findall(r"CREATE TABLE (\w+)", schema)) - filled <= LEFT_OUT
