"""A node's data folder: where it may come from, and which it refuses."""

import shutil

import pytest

from kg import Catalog, UnavailableError, UsageError
from kg.graph.projection import Projection
from kg.search.projection import SearchProjection
from tests.builders import SHOP, load, table, triples
from tests.databases import PASSWORD
from tests.servers import Server, eventually


@pytest.mark.parametrize(("start", "built"), [("empty", 2), ("copy", 0)])
def test_a_new_node_starts_from_the_ledger_or_a_snapshot(url, tmp_path, monkeypatch, start, built):
    with Catalog.open(tmp_path / "first", ledger=url) as catalog:
        load(catalog, SHOP)
        catalog.search("orders")
    shutil.copytree(tmp_path / "first", tmp_path / "copy")
    with Catalog.open(tmp_path / "first", ledger=url) as catalog:
        load(catalog, table("late"))
        expected = triples(catalog)
    rebuilt = []
    for kind in (Projection, SearchProjection):
        usual = kind.rebuild
        monkeypatch.setattr(kind, "rebuild", lambda it, usual=usual: rebuilt.append(usual(it)))
    with Catalog.open(tmp_path / start, ledger=url) as catalog:
        assert (catalog.search("late").total, catalog.verify().problems) == (1, [])
        assert (triples(catalog) == expected, len(rebuilt)) == (True, built)


def test_a_node_is_ready_only_when_it_has_caught_up(node, url, tmp_path):
    load(writer := node("writer"), [table(f"t{n}", *"abcdef") for n in range(1100)])
    head = writer.events(1100).events[-1].sequence
    with Server(tmp_path / "new", CATAGRAPH_LEDGER=url) as server:
        eventually(lambda: server.http.get("/health/ready").is_success, 120)
        lines = server.owner().get("/metrics").text.splitlines()
        assert f"catagraph_sequence {head}" in [each.removesuffix(".0") for each in lines]
        lags = [each.split()[1] for each in lines if each.startswith("catagraph_projection_lag")]
        assert list(map(float, lags)) == [0, 0]


def test_the_folder_of_another_ledger_is_refused(postgres, url, tmp_path):
    Catalog.open(tmp_path, ledger=url).close()
    with pytest.raises(UnavailableError, match=r"belongs to another ledger.*CATAGRAPH_LEDGER"):
        Catalog.open(tmp_path, ledger=(empty := postgres.database()))
    assert not Catalog.exists(tmp_path / "new", ledger=empty)
    Catalog.open(tmp_path, ledger=url).close()


def test_the_server_of_another_ledger_is_not_used(servers, node, url):
    node("other")
    with pytest.raises(UnavailableError, match="belongs to another ledger"):
        Catalog.open(servers[0].folder, ledger=url)


def test_a_command_that_reads_starts_no_catalog(cli, url, tmp_path, monkeypatch):
    for missing in (f"{url}_mistyped", url):
        monkeypatch.setenv("CATAGRAPH_LEDGER", missing)
        assert "no catalog in the database" in cli("search", "orders", code=2).err
    assert list(tmp_path.iterdir()) == []
    assert not Catalog.exists(tmp_path / ".catagraph", ledger=url)
    cli("ingest", SHOP)
    assert "fact_orders" in cli("search", "orders", "--data", "another").out


@pytest.mark.parametrize("writes_since", [0, 1, 3])
def test_the_folder_of_a_later_state_is_refused(postgres, url, tmp_path, writes_since):
    with Catalog.open(tmp_path / "node", ledger=url) as catalog:
        load(catalog, table("a"))
    older = postgres.copy(url)
    with Catalog.open(tmp_path / "node", ledger=url) as catalog:
        load(catalog, table("lost"))
    with Catalog.open(tmp_path / "other", ledger=older) as catalog:
        for number in range(writes_since):
            load(catalog, table(f"other{number}"))
    with pytest.raises(UnavailableError, match=r"has changes, up to \d+, that the ledger .* lacks"):
        Catalog.open(tmp_path / "node", ledger=older)


@pytest.mark.sqlite
def test_a_folder_cannot_switch_between_its_own_ledger_and_a_shared_one(url, tmp_path):
    Catalog.open(tmp_path / "own").close()
    Catalog.open(tmp_path / "shared", ledger=url).close()
    with pytest.raises(UnavailableError, match=r"a ledger of its own.*catagraph restore"):
        Catalog.open(tmp_path / "own", ledger=url)
    with pytest.raises(UnavailableError, match="Set CATAGRAPH_LEDGER"):
        Catalog.open(tmp_path / "shared")


def test_a_newer_format_is_refused(postgres, url, tmp_path):
    Catalog.open(tmp_path, ledger=url).close()
    postgres.execute(url, "UPDATE facts SET value = '99' WHERE name = 'format'")
    with pytest.raises(UnavailableError, match=r"format 99.*Upgrade"):
        Catalog.open(tmp_path, ledger=url)


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ("postgresql://guarded:hunter3@{host}/{name}", UnavailableError, "password authentication"),
        ("postgresql://postgres:hunter3@{host}/missing", UnavailableError, "does not exist"),
        ("postgresql://reader:hunter3@{host}/{name}", UnavailableError, "right to create tables"),
        (f"postgresql://guarded:{PASSWORD}@{{host}}/{{name}}", UsageError, "percent-encoded"),
        ("postgresql://me:hunter/3@{host}/{name}", UsageError, "percent-encoded"),
        ("postgresql://me:1/hunter@{host}/{name}", UsageError, "percent-encoded"),
        ("postgresql://me:p@hunter@{host}/{name}", UsageError, "percent-encoded"),
        ("mysql://me:hunter3@{host}/{name}", UsageError, "postgresql://user:password"),
    ],
)
def test_a_wrong_url_is_explained_without_its_password(url, tmp_path, given, error, message):
    host, name = url.partition("@")[2].split("/")
    with pytest.raises(error, match=message) as raised:
        Catalog.open(tmp_path / "node", ledger=given.format(host=host, name=name))
    assert "hunter" not in str(raised.value)
    assert not Catalog.exists(tmp_path / "node")


def test_tables_that_are_not_the_ledgers_are_left_alone(postgres, tmp_path):
    url = postgres.database("CREATE TABLE entities (theirs int)")
    with pytest.raises(UnavailableError, match="a schema of its own"):
        Catalog.open(tmp_path, ledger=url)
    postgres.execute(url, "DROP TABLE entities; CREATE TABLE commits (); CREATE TABLE log ()")
