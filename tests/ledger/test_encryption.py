"""Passwords and keys are in no file of the ledger and in no backup."""

import gzip
import json
import shutil
import sqlite3
from base64 import b64encode
from contextlib import closing

import psycopg
import pytest

from kg import Catalog, MetadataWarning, ProposedError, UnavailableError, UsageError
from kg.ledger.sqlite import SqliteDatabase
from kg.model import connections
from tests.builders import counts, entity, load, refusals, table
from tests.ledgers import KEY, ledger_bytes
from tests.runtime.test_webhooks import LOOPBACK, names_in, receiver
from tests.servers import Server, eventually
from tests.stores.recording import STORES, content_of, postgres_dump_of

pytestmark = pytest.mark.sqlite  # Each test chooses its databases itself.

MARK = "qzxjvk"
OTHER = "another key of at least 32 characters"
HOOK = f"http://127.0.0.1/{MARK}"
FIRST, FIRST_PASSWORD = STORES / "format-1", b'"password":"top-secret"'


def settings(password=f"{MARK}-new"):
    return {"config": {"type": "Postgres", "hostPort": "db:5432", "password": password}}


def service(password=f"{MARK}-new", **more):
    return entity("databaseService", "pg", connection=settings(password), **more)


def shown(catalog, name="pg"):
    return catalog.get(f"databaseService:{name}", secrets=True)["connection"]


def add_hook(catalog, name="mine"):
    return catalog.add_webhook(name, HOOK, allow="127.0.0.1/32")


def rows_of(url):
    with psycopg.connect(url) as database:
        names = database.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        return repr(
            [database.execute(f"TABLE {n}").fetchall() for (n,) in names.fetchall()]
        ).encode()


@pytest.fixture
def backup(tmp_path):
    """A backup of the folder `data`, which has made its own key."""
    with Catalog.open(tmp_path / "data") as catalog:
        load(catalog, service(f"{MARK}-old"), table("pg.db.s.t"))
        load(catalog, service())
        add_hook(catalog)
        catalog.backup(tmp_path / "backup")
    return tmp_path / "backup"


@pytest.fixture
def locked(backup, tmp_path):
    """A folder that was restored without the key."""
    with pytest.warns(MetadataWarning, match="databaseService pg, the webhook mine are locked"):
        Catalog.restore(backup, tmp_path / "restored")
    return tmp_path / "restored"


@pytest.mark.parametrize(
    ("given", "secrets"),
    [
        ({"hostPort": "db:5432", "username": "me", "port": 1, "ssl": True, "password": ""}, []),
        ({"authType": {"password": 1234}, "privateKey": "a", "unheardOf": ["b"]}, [1234, "a", "b"]),
        ({"hostPort": "me:pw@db", "database": "x;pwd=y"}, ["me:pw@db", "x;pwd=y"]),
        ({"url": "https://hooks/T0/B0", "host": "https://db/"}, ["https://hooks/T0/B0"]),
    ],
)
def test_every_connection_field_is_secret_except_the_location(given, secrets):
    assert connections.secrets_in({"connection": {"config": given}}) == secrets


def test_no_version_statement_or_backup_has_a_secret(tmp_path):
    with Catalog.open(tmp_path / "data") as catalog:
        load(catalog, service(f"{MARK}-old"))
        assert counts(load(catalog, service())) == (0, 1, 0, 0)
        assert counts(load(catalog, service())) == (0, 0, 1, 0)
        load(catalog, entity("databaseService", "pg", connection={"pin": 1234}), source="other")
        assert shown(catalog) == {"pin": 1234}
        secret = add_hook(catalog).secret
        assert [each.url for each in catalog.webhooks()] == [HOOK]
        assert catalog.backup(tmp_path / "backup").key
        held = ledger_bytes(tmp_path / "data") + gzip.decompress((tmp_path / "backup").read_bytes())
    key = tmp_path / "data" / "key"
    assert [each for each in (MARK, secret, key.read_text().strip()) if each.encode() in held] == []
    assert key.stat().st_mode & 0o777 == 0o600


def test_no_key_file_is_made_when_the_environment_has_a_key(tmp_path, monkeypatch):
    monkeypatch.setenv("CATAGRAPH_KEY", KEY)
    with Catalog.open(tmp_path) as catalog:
        load(catalog, service())
        assert shown(catalog) == settings()
    assert not (tmp_path / "key").exists()
    monkeypatch.setenv("CATAGRAPH_KEY", "short")
    with pytest.raises(UsageError, match="CATAGRAPH_KEY is shorter than 32"):
        Catalog.open(tmp_path)


def test_ciphertext_in_another_field_is_not_decrypted(locked, tmp_path):
    with Catalog.open(locked) as catalog, pytest.warns(MetadataWarning):
        ciphertext = shown(catalog)["config"]["password"]
    with Catalog.open(tmp_path / "data") as catalog:
        load(catalog, service(description=ciphertext))
        assert catalog.get("pg", secrets=True)["description"] == ciphertext


def test_without_the_key_all_else_works_and_nothing_is_lost(locked, tmp_path):
    with Catalog.open(locked) as catalog:
        with pytest.warns(
            MetadataWarning, match="databaseService pg are locked.*Set CATAGRAPH_KEY"
        ):
            record = catalog.get("pg", secrets=True)
        assert record["connection"]["config"]["hostPort"] == "db:5432"
        assert counts(load(catalog, record)) == (0, 0, 1, 0)
        catalog.edit("pg", description="Edited.")
        [refusal] = refusals(catalog, service("third"), table("pg.db.s.new"))
        assert "/connection" in refusal and "Set CATAGRAPH_KEY" in refusal
        assert catalog.get("new") and catalog.verify().problems == []
        assert "locked" in catalog.webhooks()[0].last_error
        with pytest.raises(UsageError, match="Set CATAGRAPH_KEY"):
            add_hook(catalog, "second")
    assert not (locked / "key").exists()
    shutil.copy(tmp_path / "data" / "key", locked)
    with Catalog.open(locked) as catalog:
        assert shown(catalog) == settings()
        assert [(each.url, each.last_error) for each in catalog.webhooks()] == [(HOOK, None)]


@pytest.mark.filterwarnings("error::kg.MetadataWarning")
def test_a_backup_is_restored_beside_its_key(backup, tmp_path):
    (folder := tmp_path / "restored").mkdir()
    shutil.copy(tmp_path / "data" / "key", folder)
    Catalog.restore(backup, folder)
    with Catalog.open(folder) as catalog:
        assert shown(catalog) == settings()


def test_a_wrong_key_is_named_and_encrypts_nothing(backup, tmp_path, monkeypatch):
    monkeypatch.setenv("CATAGRAPH_KEY", OTHER)
    with Catalog.open(tmp_path / "data") as catalog:
        with pytest.warns(MetadataWarning, match="CATAGRAPH_KEY holds another"):
            shown(catalog)
        assert "CATAGRAPH_KEY holds another" in refusals(catalog, service("third"))[0]
    monkeypatch.delenv("CATAGRAPH_KEY")
    with Catalog.open(tmp_path / "data") as catalog:
        assert shown(catalog) == settings()


def test_the_key_is_changed_by_listing_the_former_after_it(backup, tmp_path, monkeypatch):
    folder = tmp_path / "data"
    with Catalog.open(folder) as catalog:
        former, events = catalog.backup(backup).key, catalog.events()
    monkeypatch.setenv("CATAGRAPH_KEY", f"{OTHER},{(folder / 'key').read_text()}")
    Catalog.open(folder).close()
    monkeypatch.setenv("CATAGRAPH_KEY", OTHER)
    with Catalog.open(folder) as catalog:
        assert (shown(catalog), catalog.webhooks()[0].url) == (settings(), HOOK)
        assert counts(load(catalog, service())) == (0, 0, 1, 0)
        assert catalog.events() == events
    assert f"encrypted:{former}".encode() not in ledger_bytes(folder)


@pytest.mark.filterwarnings("error::kg.MetadataWarning")
def test_after_a_lost_key_the_secrets_can_be_sent_again(locked, monkeypatch):
    monkeypatch.setenv("CATAGRAPH_KEY", f"{OTHER},lost")
    with Catalog.open(locked) as catalog:
        load(catalog, service("third"))
        catalog.remove_webhook("mine")
        assert shown(catalog) == settings("third")
        catalog.backup(locked.parent / "later")


def test_a_ledger_of_format_1_is_left_with_no_plain_text(tmp_path, monkeypatch):
    file = shutil.copyfile(FIRST / "ledger.sqlite", tmp_path / "ledger.sqlite")
    operation = {"files": {"a": b64encode(f"password: {MARK}".encode("utf-16")).decode()}}
    with closing(sqlite3.connect(file, isolation_level=None)) as old:
        [(secret,)] = old.execute("SELECT secret FROM webhooks")
        old.execute(
            "UPDATE proposals SET operation = ? WHERE state = 'open'",
            [json.dumps(operation).encode()],
        )
        old.execute("""INSERT INTO versions SELECT id, type, full_name, parent_id, deleted, 0, 0, '',
            0, document FROM entities WHERE full_name = 'wh'""")
        old.execute("PRAGMA secure_delete=OFF")
        old.execute("CREATE TABLE stray AS SELECT ? AS copy", [FIRST_PASSWORD * 5000])
        old.execute("DROP TABLE stray")
        [(head,)] = old.execute("SELECT max(sequence) FROM log")

    def full_disk(_):
        raise UnavailableError("The disk is full.")

    with monkeypatch.context() as patch, pytest.warns(MetadataWarning, match="plain text"):
        patch.setattr(SqliteDatabase, "vacuum", full_disk)
        Catalog.open(tmp_path).close()
    with Catalog.open(tmp_path) as catalog:
        held = ledger_bytes(tmp_path)
        plain = (FIRST_PASSWORD, secret.encode(), operation["files"]["a"].encode())
        assert [each for each in plain if each in held] == []
        assert shown(catalog, "wh") == {"password": "top-secret"}
        assert catalog.events(after=head).events == []


def test_a_backup_of_format_1_is_encrypted_as_it_is_restored(tmp_path):
    Catalog.restore(FIRST / "catalog.backup", tmp_path)
    assert FIRST_PASSWORD not in ledger_bytes(tmp_path)
    with Catalog.open(tmp_path) as catalog:
        assert shown(catalog, "wh") == {"password": "top-secret"}


def test_on_postgres_old_secrets_wait_for_a_key_and_new_ones_are_refused(
    postgres, tmp_path, monkeypatch
):
    url = postgres.database(content_of(postgres_dump_of(FIRST)))
    same = entity("databaseService", "wh", connection={"password": "top-secret"})
    with Catalog.open(tmp_path / "one", ledger=url) as keyless:
        load(keyless, same, source="again")
        load(keyless, entity("databaseService", "open", connection={"hostPort": "db:5432"}))
        assert "On PostgreSQL that needs CATAGRAPH_KEY" in refusals(keyless, service())[0]
        with pytest.warns(MetadataWarning, match="databaseService wh.* are not encrypted yet"):
            keyless.backup(tmp_path / "backup")
        assert FIRST_PASSWORD in rows_of(url)

        monkeypatch.setenv("CATAGRAPH_KEY", KEY)
        with Catalog.open(tmp_path / "two", ledger=url) as keyed:
            assert FIRST_PASSWORD not in rows_of(url)
            assert counts(load(keyed, same, source="again")) == (0, 0, 1, 0)
            load(keyed, service())
            assert shown(keyed) == settings()
        with pytest.warns(MetadataWarning, match="locked"):
            shown(keyless)
        assert "none is given" in refusals(keyless, same, source="again")[0]
    assert MARK.encode() not in rows_of(url)
    assert list(tmp_path.glob("*/key")) == []


def test_patches_and_proposals_hold_no_secret(tmp_path):
    folder, path = tmp_path / "data", "/api/v1/services/databaseServices"
    with Server(folder) as server, Catalog.open(folder) as catalog:
        load(catalog, entity("domain", "d"), service(f"{MARK}-old", domains=["d"]))
        admin, eve = server.owner(), server.token("eve", "editor")
        place = {"path": "/connection/config/password"}
        patch = [{"op": "test", "value": f"{MARK}-old"}, {"op": "replace", "value": f"{MARK}-2"}]
        admin.ok("PATCH", f"{path}/name/pg", [each | place for each in patch])
        assert admin.ok("GET", f"{path}/name/pg")["connection"] == settings(f"{MARK}-2")
        assert admin.ok("GET", path, fields="*")["data"][0]["connection"] == settings(f"{MARK}-2")
        catalog.require_approval("domain:d")
        with Catalog.connect(server.url, eve) as editor:
            for record in (service(domains=["d"]), service(domains=["d"]), table("pg.db.s.t")):
                with pytest.raises(ProposedError):
                    editor.ingest(record)
        body = {"name": "pg", "serviceType": "Postgres", "connection": settings(f"{MARK}-3")}
        server.client(eve).put(path, json=body)
        assert len(catalog.proposals()) == 3
        catalog.backup(tmp_path / "backup")
        held = ledger_bytes(folder)
        in_base64 = [b64encode(f"{'.' * n}{MARK}-new".encode())[4:-4] for n in range(3)]
        assert [each for each in (MARK.encode(), *in_base64) if each in held] == []
        catalog.approve_proposal(1)
        assert shown(catalog) == settings()

    with pytest.warns(MetadataWarning, match="proposal 1, proposal 3 are locked"):
        Catalog.restore(tmp_path / "backup", folder := tmp_path / "restored")
    with Server(folder) as server, Catalog.open(folder) as catalog:
        assert "are locked" in server.log_text
        answer = server.owner().get(f"{path}/name/pg")
        assert "connection" not in answer.json() and "locked" in answer.headers["catagraph-warning"]
        with pytest.raises(UsageError, match="Proposal 1 is locked"):
            catalog.approve_proposal(1)
        assert catalog.approve_proposal(2).state == "approved"


def test_a_webhook_from_before_the_first_key_is_encrypted_with_it(postgres, tmp_path, monkeypatch):
    monkeypatch.delenv("CATAGRAPH_KEY", raising=False)
    with Catalog.open(tmp_path, ledger=(url := postgres.database())) as keyless:
        secret = keyless.add_webhook("mine", HOOK, allow=LOOPBACK).secret
    monkeypatch.setenv("CATAGRAPH_KEY", KEY)
    with Catalog.open(tmp_path, ledger=url) as keyed:
        assert [each.url for each in keyed.webhooks()] == [HOOK]
    assert secret.encode() not in rows_of(url)
    monkeypatch.delenv("CATAGRAPH_KEY")
    with Catalog.open(tmp_path, ledger=url) as keyless, pytest.raises(UsageError, match="none is"):
        keyless.add_webhook("other", HOOK, allow=LOOPBACK)


def test_a_node_without_the_key_leaves_webhooks_to_one_that_has_it(postgres, tmp_path):
    shared = {"CATAGRAPH_LEDGER": postgres.database()}
    with receiver() as (url, requests), Server(tmp_path / "keyless", **shared) as keyless:
        eventually(lambda: any(line.get("lease") == "webhooks" for line in keyless.log))
        with Server(tmp_path / "keyed", CATAGRAPH_KEY=KEY, **shared) as keyed:
            with Catalog.open(keyed.folder) as catalog:
                catalog.add_webhook("hook", url, types="table", allow=LOOPBACK)
                load(catalog, table("a"))
            eventually(lambda: names_in(requests) == ["a"], 60)
