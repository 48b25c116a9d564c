"""A catalog behind a server gives what one in this process gives."""

import io
import json
import re
import shutil
import socket

import pytest

from kg import (
    AmbiguousError,
    Catalog,
    DeniedError,
    LimitError,
    NotFoundError,
    QueryLimits,
    RefusedError,
    UnavailableError,
    UnreadableError,
    UsageError,
)
from tests.builders import FIXTURES, ROOT, SHOP, entity, load, table
from tests.servers import as_process

VARYING = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}|\b1\d{12}\b|\d{4}-\d\d-\d\d[ T][\d:]{8}|_:\w+")
TOUR = """
ingest shop/metadata
ingest shop/mistakes.json
ingest dbt --service wh --json
ingest linked --dry-run
ingest nothing.json
validate shop/metadata --shapes rules.ttl --json
get fact_orders
get fact_orders.amount --json
get fact_order
edit fact_orders --description 订单 --tag PII.None --remove-owner analytics
edit fact_orders --owner nobody
rename daily_revenue a/b?c
history a/b?c
lineage bi.sales --direction both
lineage fact_orders.amount --direction both --format svg
impact fact_orders.amount --json
impact fact_orders --owner finance --format mermaid
search customer
sparql shop/personal_data.rq
sparql CONSTRUCT{<urn:a><urn:b>1}{}
sparql DROP
delete warehouse.shop.marts
delete warehouse.shop.marts --recursive
undelete warehouse.shop.marts
events --type table --kind updated --within warehouse.shop.marts.fact_orders
sources
sources remove files
export -o out.ttl
export --format dcat --lineage fact_orders --type table --type topic -o out.json
export --service warehous
verify
rebuild
"""
RULES = """@prefix sh: <http://www.w3.org/ns/shacl#> .
[] sh:targetClass <https://open-metadata.org/ontology/Topic> ; sh:path <urn:absent> ; sh:minCount 1 ; sh:message "No." ."""


@as_process
def test_every_command_gives_the_same_through_a_server(cli, server, tmp_path):
    shutil.copytree(ROOT / "examples" / "shop", tmp_path / "shop")
    shutil.copytree(FIXTURES / "dbt", tmp_path / "dbt")
    (tmp_path / "rules.ttl").write_text(RULES)
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked" / "notes.txt").write_text("")
    (tmp_path / "context.jsonld").write_text(
        '{"@context": {"om": "https://open-metadata.org/ontology/"}}'
    )
    linked = {
        "@context": "../context.jsonld",
        "@id": "urn:t",
        "@type": "om:Table",
        "om:fullyQualifiedName": "a.b.c.d",
    }
    (tmp_path / "linked" / "table.jsonld").write_text(json.dumps(linked))
    codes = set()
    for line in TOUR.strip().splitlines():
        here, there = (
            cli("--data", folder, *line.split(), code=None) for folder in ("here", server.folder)
        )
        assert VARYING.sub("", there.out + there.err) == VARYING.sub("", here.out + here.err), line
        assert there.code == here.code, line
        codes.add(here.code)
    assert codes == {0, 1, 2}
    assert len(server.log) > 25


def test_the_environment_points_commands_at_a_server(cli, server, monkeypatch, tmp_path):
    monkeypatch.setenv("CATAGRAPH_URL", server.url)
    token = cli("token", "create", "nightly", "--role", "editor").out.strip()
    assert "bearer token" in cli("sources", code=2).err
    monkeypatch.setenv("CATAGRAPH_TOKEN", token)
    cli("ingest", SHOP)
    assert [source["name"] for source in cli("sources", "--json").json] == ["nightly"]
    assert cli("edit", "fact_orders", "--description", "x", "--json").json["updatedBy"] == "nightly"
    assert "role admin" in cli("token", "list", code=2).err
    assert not (tmp_path / ".catagraph").exists()


def test_errors_keep_their_classes_and_attributes(server):
    with Catalog.connect(server.url) as catalog:
        load(
            catalog,
            table("t"),
            entity("table", "a.b.c.t"),
            io.BytesIO(b"entityType: team\nname: core"),
        )
        assert catalog.get({"type": "team", "name": "core"})["name"] == "core"
        with pytest.raises(AmbiguousError) as ambiguous:
            catalog.get("t")
        assert ambiguous.value.candidates == ["table:a.b.c.t", "table:wh.db.public.t"]
        with pytest.raises(RefusedError) as refused:
            catalog.edit("a.b.c.t", tags=["Tier.Tier1", "Tier.Tier2"])
        assert "exclude each other" in refused.value.findings[0].message
        for kind, call in [
            (NotFoundError, lambda: catalog.get("nothing")),
            (UnreadableError, lambda: catalog.ingest(io.BytesIO(b"[{"))),
            (UsageError, lambda: catalog.ingest({"entityType": object()})),
            (UsageError, lambda: catalog.get("\ud800")),
            (
                LimitError,
                lambda: catalog.sparql("SELECT * { ?s ?p ?o }", limits=QueryLimits(rows=1)),
            ),
        ]:
            with pytest.raises(kind):
                call()
        catalog.create_token("first", "reader")
        with pytest.raises(DeniedError):
            catalog.sources()


def test_a_server_that_is_not_there_is_unavailable():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with (
            Catalog.connect(f"http://127.0.0.1:{unheard.getsockname()[1]}") as catalog,
            pytest.raises(UnavailableError, match="Cannot use the server"),
        ):
            catalog.sources()
    with pytest.raises(UsageError, match="is a URL"):
        Catalog.connect("localhost:8585")
