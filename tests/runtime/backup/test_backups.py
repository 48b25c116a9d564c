"""Making backups, and restoring catalogs from them."""

import gzip
import json
import os
import random
import re
import resource
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import psycopg
import pytest

from kg import Catalog, DeniedError, MetadataWarning, UnavailableError, UnreadableError, UsageError
from kg.ledger.audit import Audit
from kg.ledger.dump import LEFT_OUT, rows_of
from kg.ledger.ledger import Ledger
from kg.model.actors import Actor
from kg.operations.administration import MakeBackup
from kg.operations.base import Session
from kg.progress import silent
from kg.runtime import archive
from kg.runtime.folder import BusyError
from kg.runtime.opening import open_store
from tests.builders import ROOT, SHOP, exported, load, table
from tests.runtime.test_store import command
from tests.runtime.test_webhooks import LOOPBACK, names_in, receiver
from tests.servers import CATAGRAPH, Server, eventually
from tests.stores.recording import TODAYS

pytestmark = pytest.mark.sqlite  # Each test chooses its databases itself.

STORED = TODAYS / "catalog.backup"


def rows_in(file):
    found = {}
    for line in gzip.decompress(file.read_bytes()).splitlines()[1:-1]:
        if line.startswith(b"{"):
            rows = found[json.loads(line)["table"]] = set()
        else:
            rows.add(line)
    return found


def tables_in(url):
    with psycopg.connect(url) as connection:
        sql = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
        return [name for (name,) in connection.execute(sql)]


def at_stage(wanted, act):
    """A progress callback that runs an action once, at that stage."""
    left = [act]
    return lambda stage, *_: stage == wanted and left and left.pop()()


def test_every_row_comes_back_from_postgresql_as_sqlite_gave_it(postgres, tmp_path):
    Catalog.restore(STORED, tmp_path / "node", ledger=(url := postgres.database()))
    with Catalog.open(tmp_path / "node", ledger=url) as catalog:
        catalog.backup(tmp_path / "there")
    Catalog.restore(tmp_path / "there", tmp_path / "single")
    with Catalog.open(tmp_path / "single") as catalog:
        catalog.backup(tmp_path / "back")
    first, last = rows_in(STORED), rows_in(tmp_path / "back")
    assert set(last) == set(tables_in(url)) - LEFT_OUT
    assert [name for name in first if first[name] != last[name]] == ["facts", "audit"]
    assert [json.loads(row)[0] for row in first["facts"] - last["facts"]] == ["id"]
    assert first["audit"] < last["audit"]
    added = [row[4] for row in sorted(map(json.loads, last["audit"] - first["audit"]))]
    assert added == ["backup.restored", "backup.started"] * 2


def test_any_text_crosses_between_the_databases(postgres, tmp_path):
    """PostgreSQL's own text has no NUL."""
    text, ledger = "\0 \1\2 \\x00 \u2028 订单 \r\n", Ledger(None)
    with closing(ledger), ledger.transaction(), (tmp_path / "file").open("wb") as file:
        ledger.audit.note(Actor("a", "api"), "attempt.denied", None, text)
        archive.write(file, 0, 0, partial(rows_of, ledger.database))
    Catalog.restore(tmp_path / "file", tmp_path / "new", ledger=(url := postgres.database()))
    with Catalog.open(tmp_path / "new", ledger=url) as restored:
        assert next(restored.audit(action="denied")).detail == text
        restored.backup(tmp_path / "back")
    assert rows_in(tmp_path / "file")["audit"] < rows_in(tmp_path / "back")["audit"]


def test_a_name_that_postgresql_cannot_index_ends_a_move_with_nothing_made(postgres, tmp_path):
    name = "".join(map(chr, random.Random(1).sample(range(0x4E00, 0x9FA5), 1000)))
    ledger = Ledger(None)
    with closing(ledger), ledger.transaction(), (tmp_path / "file").open("wb") as file:
        ledger.audit.note(Actor("a", "api"), name, None)
        archive.write(file, 0, 0, partial(rows_of, ledger.database))
    with pytest.raises(UnavailableError, match=r"audit_by_action.*too long for PostgreSQL"):
        Catalog.restore(tmp_path / "file", tmp_path / "new", ledger=(url := postgres.database()))
    assert tables_in(url) == []


def test_the_manuals_moves_keep_the_catalog(cli, postgres, tmp_path):
    cli("ingest", SHOP)
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs" / "backup.md").read_text()))
    script = re.sub(r"postgresql://\S+", url := postgres.database(), script)
    path = f"{CATAGRAPH.parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["sh", "-ec", script], env=os.environ | {"PATH": path}, check=True)
    for folder, ledger in (("node", url), ("single", None)):
        with Catalog.open(folder, ledger=ledger) as moved, Catalog.open(".catagraph") as first:
            assert exported(moved) == exported(first)


def test_a_backup_is_of_one_moment_and_holds_up_no_writer(new_ledger, tmp_path):
    def write():
        with ThreadPoolExecutor(1) as other:
            other.submit(load, catalog, table("late"), table("early", "id")).result(30)

    progress = at_stage("Backing up log", write)
    with Catalog.open(tmp_path / "old", ledger=new_ledger(), progress=progress) as catalog:
        load(catalog, table("early"))
        before, sequence = exported(catalog), catalog.events().cursor
        assert catalog.backup(tmp_path / "file").sequence == sequence
        assert catalog.get("late")
    assert b"public.late" not in gzip.decompress((tmp_path / "file").read_bytes())
    Catalog.restore(tmp_path / "file", tmp_path / "new", ledger=(url := new_ledger()))
    with Catalog.open(tmp_path / "new", ledger=url) as catalog:
        assert (exported(catalog), catalog.verify().problems) == (before, [])


def test_the_commands_agree_and_keep_secrets_private(cli, tmp_path):
    cli("ingest", SHOP)
    made = cli("backup", "file", "--json").json
    assert cli("restore", "file", "--data", "new", "--json").json == made
    assert [*made] == ["time", "sequence", "rows", "checksum"]
    for private in ("file", "new"):
        assert stat.S_IMODE((tmp_path / private).stat().st_mode) & 0o077 == 0
    entries = cli("audit", "--action", "backup", "--data", "new", "--format", "jsonl").out
    restored, started = map(json.loads, entries.splitlines())
    assert (started["action"], made["checksum"] in restored["detail"]) == ("backup.started", True)
    dcat = [cli("export", "--format", "dcat", *data).out for data in ((), ("--data", "new"))]
    assert dcat[0] == dcat[1]


def test_a_backup_replaces_only_a_backup_and_is_only_of_a_catalog(cli, tmp_path):
    assert "There is no catalog" in cli("backup", "file", code=2).err
    cli("ingest", SHOP)
    (tmp_path / "notes").write_text("Mine.")
    for name in ("notes", ".catagraph"):
        assert "is not a backup" in cli("backup", name, code=2).err
    assert "Cannot write nowhere/file: No such" in cli("backup", "nowhere/file", code=2).err
    assert cli("backup", "file", "--json").json != cli("backup", "file", "--json").json
    assert {each.name for each in tmp_path.iterdir()} == {".catagraph", "notes", "file"}
    assert (tmp_path / "notes").read_text() == "Mine."


def test_an_empty_database_is_not_backed_up(cli, postgres, monkeypatch, tmp_path):
    monkeypatch.setenv("CATAGRAPH_LEDGER", url := postgres.database())
    assert "There is no catalog" in cli("backup", "file", code=2).err
    assert (tables_in(url), [*tmp_path.iterdir()]) == ([], [])
    cli("restore", STORED)
    cli("backup", "file")


def test_a_server_gives_a_backup_to_admins_alone(server, cli, monkeypatch, tmp_path):
    cli("ingest", SHOP, "--data", server.folder)
    tokens = {role: server.token(role, role) for role in ("admin", "editor")}
    with Catalog.connect(server.url, tokens["editor"]) as editor, pytest.raises(DeniedError):
        editor.backup(tmp_path / "denied")
    assert [*tmp_path.glob("*denied*")] == []
    cli("backup", "near", "--data", server.folder)
    monkeypatch.setenv("CATAGRAPH_URL", server.url)
    monkeypatch.setenv("CATAGRAPH_TOKEN", tokens["admin"])
    cli("backup", "far")
    assert "not restored through a server" in cli("restore", "far", code=2).err
    assert rows_in(tmp_path / "near")["entities"] == rows_in(tmp_path / "far")["entities"]
    Catalog.restore("far", "new")
    with Catalog.open("new") as catalog:
        assert catalog.get("fact_orders") == cli("get", "fact_orders", "--json").json
        assert next(catalog.audit(action="backup.started")).actor == "admin"


@contextmanager
def proxy_that_sends(content):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + content)

    with HTTPServer((LOOPBACK, 0), Handler) as listening:
        threading.Thread(target=listening.handle_request, daemon=True).start()
        yield f"http://{LOOPBACK}:{listening.server_port}"


def test_a_download_that_is_cut_leaves_the_earlier_backup(tmp_path):
    (file := tmp_path / "file").write_bytes(earlier := STORED.read_bytes())
    with (
        proxy_that_sends(earlier[:-100]) as url,
        Catalog.connect(url) as catalog,
        pytest.raises(UnavailableError, match="cut short"),
    ):
        catalog.backup(file)
    assert ([*tmp_path.iterdir()], file.read_bytes()) == ([file], earlier)


def test_a_restore_replaces_nothing(new_ledger, tmp_path):
    with Catalog.open(tmp_path / "old", ledger=(url := new_ledger())) as catalog:
        load(catalog, table("mine"))
    with pytest.raises(UsageError, match="holds a catalog"):
        Catalog.restore(STORED, tmp_path / ("other" if url else "old"), ledger=url)
    with pytest.raises(UsageError, match="old holds a catalog"):
        Catalog.restore(STORED, tmp_path / "old", ledger=new_ledger())
    with Catalog.open(tmp_path / "old", ledger=url) as catalog:
        assert catalog.get("mine")


def test_a_leftover_journal_file_blocks_a_restore(tmp_path):
    (tmp_path / "ledger.sqlite-wal").write_text("Of another.")
    with pytest.raises(UsageError, match=r"holds ledger\.sqlite-wal"):
        Catalog.restore(STORED, tmp_path)


def test_a_restore_that_fails_at_its_end_leaves_nothing(new_ledger, tmp_path):
    """The file is checked again as it is read."""
    (file := tmp_path / "file").write_bytes(whole := STORED.read_bytes())
    url, cut = new_ledger(), at_stage("Restoring", lambda: os.truncate(file, len(whole) - 4))
    with pytest.raises(UnreadableError, match="cut short"):
        Catalog.restore(file, tmp_path / "new" / "data", ledger=url, progress=cut)
    assert [*tmp_path.iterdir()] == [file]
    assert not url or tables_in(url) == []


def test_a_restore_that_was_killed_can_be_run_again(new_ledger, tmp_path):
    url = new_ledger()
    program = """import os, sys, kg
die = lambda _, done, total: total and done > 600 and os._exit(9)
kg.Catalog.restore(*sys.argv[1:3], ledger=sys.argv[3], progress=die)"""
    arguments = [sys.executable, "-c", program, STORED, tmp_path / "new", url or ""]
    assert subprocess.run(arguments, cwd=ROOT).returncode == 9
    assert not Catalog.exists(tmp_path / "new") and (not url or tables_in(url) == [])
    Catalog.restore(STORED, tmp_path / "new", ledger=url)
    with Catalog.open(tmp_path / "new", ledger=url) as catalog:
        assert catalog.get("fact_orders")


def room_for(size):
    """A limit on the size of files fails writes as a full disk does."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("room", [0, 400_000])
def test_a_full_disk_ends_a_restore_with_nothing_made(room, tmp_path):
    result = command(tmp_path / "new", "restore", STORED, preexec_fn=room_for(room))
    assert (result.returncode, "disk" in result.stderr) == (3, True), result.stderr
    assert [*tmp_path.iterdir()] == []


def test_a_ledger_that_takes_no_write_is_still_backed_up(catalog, monkeypatch, tmp_path):
    def full(*_):
        raise UnavailableError("The disk is full.")

    monkeypatch.setattr(Audit, "note", full)
    with pytest.warns(MetadataWarning, match="not in the audit log. The disk is full"):
        assert catalog.backup(tmp_path / "file").sequence == catalog.events().cursor
    with closing(open_store(None, silent)) as store, pytest.raises(UnavailableError):
        Session(store, Actor("admin", "api", is_admin=True)).run(MakeBackup(pytest.fail))


def test_a_folder_is_locked_while_it_is_restored(tmp_path):
    def start():
        with pytest.raises(BusyError):
            Catalog.open(tmp_path, wait=0)
        tried.append(True)

    tried = []
    Catalog.restore(STORED, tmp_path, progress=at_stage("Restoring", start))
    assert tried


def test_a_node_that_starts_during_a_restore_waits_for_it(postgres, tmp_path):
    def node():
        with Catalog.open(tmp_path / "node", ledger=url) as catalog:
            return catalog.get("fact_orders")

    def is_waiting():
        with psycopg.connect(url) as connection:
            return connection.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchall()

    def start():
        started.append(threads.submit(node))
        eventually(is_waiting)

    url, started = postgres.database(), []
    with ThreadPoolExecutor(1) as threads:
        Catalog.restore(STORED, tmp_path / "new", ledger=url, progress=at_stage("Restoring", start))
        assert started[0].result(60)["name"] == "fact_orders"


def test_a_former_nodes_folder_is_refused(postgres, tmp_path):
    with Catalog.open(tmp_path / "former", ledger=postgres.database()) as catalog:
        catalog.backup(tmp_path / "file")
    Catalog.restore(tmp_path / "file", tmp_path / "new", ledger=(url := postgres.database()))
    with pytest.raises(UnavailableError, match="another ledger"):
        Catalog.open(tmp_path / "former", ledger=url)


def test_a_repeated_event_keeps_its_id_and_a_new_one_has_its_own(tmp_path, key):
    def deliver(folder, name):
        requests.clear()
        with Server(folder), Catalog.open(folder) as catalog:
            load(catalog, table(name))
            eventually(lambda: len(requests) == 2)
        assert names_in(requests) == ["before", name]
        return [headers["webhook-id"] for headers, _ in requests]

    with receiver() as (url, requests):
        with Catalog.open(tmp_path / "old") as catalog:
            catalog.add_webhook("hook", url, types="table", allow=LOOPBACK)
            load(catalog, table("before"))
            catalog.backup(tmp_path / "file")
        Catalog.restore(tmp_path / "file", tmp_path / "between")
        with Catalog.open(tmp_path / "between") as catalog:
            catalog.backup(tmp_path / "file")
        Catalog.restore(tmp_path / "file", tmp_path / "new")
        old, new = deliver(tmp_path / "old", "undone"), deliver(tmp_path / "new", "after")
    assert old[0] == new[0] and old[1] != new[1]
