"""The ledger and a crawl behind a real PgBouncer."""

from contextlib import ExitStack, closing

import psycopg
import pytest

from kg import Catalog
from kg.errors import UnavailableError
from kg.ledger.postgres.pool import ConnectionPool
from kg.ledger.postgres.sql import statement
from tests.builders import edge, load, reached, table, triples
from tests.databases import pgbouncer
from tests.ledger.postgres.test_nodes import at_once

SESSIONS = 8
LEFT_BEHIND = """SELECT name FROM pg_settings WHERE source = 'session'
    AND name NOT IN ('application_name', 'client_encoding')
    UNION ALL SELECT statement FROM pg_prepared_statements UNION ALL SELECT statement FROM pg_cursors
    WHERE name <> ''"""
"""PgBouncer sets those two itself, for each client."""


@pytest.fixture
def pooled(postgres, url):
    """Starts a PgBouncer in that mode, and gives the URL of the same database through it."""
    with ExitStack() as stack:

        def start(mode, size=SESSIONS):
            settings = {"pool_mode": mode, "default_pool_size": size, "server_round_robin": 1}
            port = stack.enter_context(pgbouncer(postgres, **settings))
            return url.replace(f":{postgres.port}/", f":{port}/")

        yield start


def left_behind(url):
    """What is left in the pool's sessions. Open transactions hold all of them at once."""
    with ExitStack() as stack:
        clients = [stack.enter_context(psycopg.connect(url)) for _ in range(SESSIONS)]
        return [row for each in clients for row in each.execute(LEFT_BEHIND)]


@pytest.mark.parametrize("mode", ["transaction", "session"])
def test_two_nodes_work_through_pgbouncer(pooled, node, mode):
    through = pooled(mode, size=30)
    one, two = node("one", through), node("two", through)
    load(one, *(table(f"t{n}", "id") for n in range(300)), edge("t0", "t1"))

    def editing(catalog, name):
        return lambda: [catalog.edit("t0", description=f"{name} {n}")["version"] for n in range(8)]

    here, there = at_once(editing(one, "one"), editing(two, "two"))
    assert sorted(here + there) == list(range(2, 18))
    assert "t1" in reached(two.impact("t0"))
    assert triples(one) == triples(two)
    assert two.verify().problems == []


def test_no_state_is_left_in_pooled_sessions(pooled, postgres, url, tmp_path):
    through = pooled("transaction")
    with Catalog.open(tmp_path, ledger=through) as catalog:
        load(catalog, table("a", "id"))
        postgres.execute(url, "CREATE SCHEMA shop; CREATE TABLE shop.orders (id int)")
        catalog.crawl(through, service="pooled", include=["shop.*"])
        assert catalog.get("orders")["columns"]
    assert left_behind(through) == []


@pytest.mark.parametrize("mode", ["transaction", None])
@pytest.mark.parametrize("beginning", [[], ["BEGIN ISOLATION LEVEL SERIALIZABLE"]])
def test_the_settings_hold_with_pgbouncer_as_without(pooled, postgres, url, mode, beginning):
    postgres.execute(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET synchronous_commit = off")
    names = "synchronous_commit", "idle_in_transaction_session_timeout", "enable_seqscan"
    asking = "SELECT " + ", ".join(f"current_setting('{name}')" for name in names)
    with closing(ConnectionPool(pooled(mode) if mode else url)) as pool:
        assert pool.execute(*map(statement, [*beginning, asking])) == [("on", "10s", "off")]


def test_statement_mode_is_refused_with_the_fix(pooled, tmp_path):
    with pytest.raises(UnavailableError, match="needs transaction or session mode"):
        Catalog.open(tmp_path, ledger=pooled("statement"))
