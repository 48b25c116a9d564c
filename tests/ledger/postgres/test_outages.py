"""A database that is away, that refuses a transaction, or whose answer is lost."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from kg import Catalog, UnavailableError
from kg.ledger.ledger import open_database
from kg.ledger.postgres import commits, connection, transaction
from tests.builders import load, table
from tests.faults.replication import Member
from tests.protocols.registry.calls import record
from tests.servers import Server, eventually

CONFLICTS = """
CREATE SEQUENCE tries;
CREATE FUNCTION conflict() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF nextval('tries') <= {times} THEN RAISE 'restart transaction' USING ERRCODE = '40001'; END IF;
    RETURN NEW;
END $$;
CREATE CONSTRAINT TRIGGER conflict AFTER INSERT ON {table} {when}
    FOR EACH ROW EXECUTE FUNCTION conflict();
"""


def descriptions(catalog):
    return [each.document.get("description") for each in catalog.history("a")]


def test_while_the_database_is_away_only_schemas_by_id_are_served(postgres, proxy, tmp_path):
    server = Server(tmp_path / "node", CATAGRAPH_LEDGER=proxy.url)
    try:
        caller, schema = server.client(server.token("job", "editor")), {"schema": record("id:int")}
        revoked = server.client(server.token("gone", "editor"))
        with Catalog.open(server.folder) as owner:
            owner.revoke_token("gone")
        caller.ok("POST", "/registry/subjects/s/versions", schema)
        eventually(lambda: caller.get("/health/ready").is_success)

        proxy.lead_to(None)
        for answer in (
            caller.post("/api/kg/ingest", json=table("a")),
            caller.put("/api/v1/teams", json={"name": "t"}),
            caller.post("/registry/subjects/t/versions", json=schema),
            caller.get("/api/kg/search?q=a"),
            server.client("cg_made_elsewhere").get("/registry/schemas/ids/1"),
        ):
            assert (answer.status_code, "retry-after" in answer.headers) == (503, True), answer.url
        assert caller.ok("GET", "/registry/schemas/ids/1")["schema"] == schema["schema"]
        assert caller.get("/registry/schemas/ids/2").status_code == 503
        assert revoked.get("/registry/schemas/ids/1").status_code == 401
        assert caller.get("/health/ready").is_success
        eventually(lambda: "catagraph_ledger_up 0" in server.owner().get("/metrics").text)

        proxy.lead_to(postgres.port)
        assert caller.ok("POST", "/api/kg/ingest", table("a"))["created"] == 1
        assert caller.ok("GET", "/api/kg/search", q="type:table")["total"] == 1
        eventually(lambda: "catagraph_ledger_up 1" in server.owner().get("/metrics").text)
    finally:
        assert server.stop() == 0
    assert "Traceback" not in server.log_text


def test_a_ledger_that_has_lost_commits_is_not_served(postgres, url, proxy, tmp_path):
    server = Server(tmp_path / "node", CATAGRAPH_LEDGER=proxy.url)
    try:
        caller = server.owner()
        caller.ok("POST", "/registry/subjects/s/versions", {"schema": record("id:int")})
        eventually(
            lambda: caller.get("/health/ready").is_success and "lease taken" in server.log_text
        )
        postgres.execute(
            url, "DELETE FROM commits WHERE number = (SELECT max(number) FROM commits)"
        )
        assert "has lost commits" in caller.fails(503, "GET", "/api/kg/sources")
        assert caller.get("/registry/schemas/ids/1").status_code == 503
        eventually(lambda: caller.get("/health/ready").status_code == 503)
        held = "SELECT name FROM leases WHERE expires > extract(epoch FROM now()) * 1000"
        with psycopg.connect(url, autocommit=True) as database:
            eventually(lambda: not database.execute(held).fetchall())
    finally:
        server.stop()


@pytest.mark.parametrize(
    ("table_name", "when"), [("log", ""), ("commits", "DEFERRABLE INITIALLY DEFERRED")]
)
def test_a_transaction_that_must_restart_is_stored_once(postgres, url, pair, table_name, when):
    load(pair[0], table("a"))
    postgres.execute(url, CONFLICTS.format(times=3, table=table_name, when=when))
    assert pair[0].edit("a", description="Once.")["version"] == 2
    assert descriptions(pair[1]) == ["Once.", None]
    postgres.execute(url, "SELECT 1 / (last_value = 4)::int FROM tries")


def test_a_transaction_that_never_gets_through_stores_nothing(postgres, url, pair):
    load(pair[0], table("a"))
    postgres.execute(url, CONFLICTS.format(times=999, table="commits", when=""))
    with pytest.raises(UnavailableError, match="not stored"):
        pair[0].edit("a", description="Never.")
    postgres.execute(url, "DROP TRIGGER conflict ON commits")
    assert descriptions(pair[0]) == descriptions(pair[1]) == [None]


@pytest.fixture
def caught(node, proxy):
    """A catalog, an edit of it that is under way, and the connection, held at its COMMIT."""
    load(catalog := node("one", proxy.url), table("a"))
    with ThreadPoolExecutor(2) as threads:
        catching = threads.submit(proxy.trap.catch, 60)
        eventually(catching.running)
        editing = threads.submit(
            lambda: catalog.search("a") and catalog.edit("a", description="Sent.")
        )
        yield catalog, editing, catching.result()


def test_a_commit_whose_answer_is_lost_is_found_and_not_repeated(caught):
    catalog, editing, held = caught
    assert held.deliver(60)
    held.cut()
    assert editing.result()["version"] == 2
    assert descriptions(catalog) == ["Sent.", None]


def test_a_commit_that_was_reported_lost_cannot_arrive_later(caught):
    catalog, editing, held = caught
    held.hang_up()
    with pytest.raises(UnavailableError, match="not stored"):
        editing.result()
    assert not held.deliver(60)
    held.cut()
    assert descriptions(catalog) == [None]


def test_an_outcome_that_cannot_be_learnt_is_said_to_be_unknown(
    caught, proxy, postgres, monkeypatch
):
    catalog, editing, held = caught
    monkeypatch.setattr(commits, "OUTCOME_TIMEOUT", 0.2)
    assert held.deliver(60)
    proxy.lead_to(None)
    with pytest.raises(UnavailableError, match="outcome is unknown"):
        editing.result()
    proxy.lead_to(postgres.port)
    assert descriptions(catalog) == ["Sent.", None]
    assert catalog.verify().problems == []


def test_a_revocation_that_failed_does_not_look_done(postgres, url, pair):
    pair[0].create_token("job", "editor")
    postgres.execute(url, CONFLICTS.format(times=999, table="commits", when=""))
    with pytest.raises(UnavailableError):
        pair[0].revoke_token("job")
    postgres.execute(url, "DROP TRIGGER conflict ON commits")
    assert [each.tokens()[0].state for each in pair] == ["valid", "valid"]


def test_without_its_standby_writes_fail_and_leave_nothing_waiting(node, monkeypatch, request):
    monkeypatch.setattr(transaction, "LONGEST_COMMIT", 1.0)
    monkeypatch.setattr(transaction, "_WRITING", (commits.BEGIN, connection.waiting_at_most(0.1)))
    monkeypatch.setattr(commits, "OUTCOME_TIMEOUT", 1.0)
    monkeypatch.setattr(commits, "ANSWER_TIMEOUT", 1.0)
    request.addfinalizer((primary := Member()).kill)
    primary.create("")
    url, waiting = primary.database(), "SELECT count(*) FROM pg_stat_activity WHERE "

    def require_standby(name):
        primary.execute(url, f"ALTER SYSTEM SET synchronous_standby_names = '{name}'")
        primary.ask("SELECT pg_reload_conf()")
        eventually(lambda: primary.ask("SHOW synchronous_standby_names") == name)

    load(catalog := node("one", url), table("a"))
    require_standby("gone")
    time.sleep(0.5)  # The checkpointer tells the others.
    with pytest.raises(UnavailableError, match="outcome is unknown"):
        catalog.edit("a", description="Waiting.")
    with pytest.raises(UnavailableError, match="waiting for a standby"):
        catalog.edit("a", description="Behind it.")
    with closing(open_database(url)) as database:
        for _ in range(3):
            with pytest.raises(UnavailableError):
                database.rows_autocommitted("INSERT INTO leases VALUES ('work', 'me', 0)")
    assert descriptions(catalog) == [None]
    assert primary.ask(f"{waiting} wait_event_type = 'Lock'") == 0
    require_standby("")
    eventually(lambda: descriptions(catalog) == ["Waiting.", None])
    assert catalog.edit("a", description="Back.")["version"] == 3
