"""A real database, a dbt project, OpenLineage events and a DataHub file about the same tables."""

import itertools
import json

import pytest

from kg import Catalog
from tests.builders import dataset, event, json_lines, live, proposal, urn

DATABASE = """
create table customers (id int primary key, email text, note text);
create view contacts as select id, lower(email) as address from customers;
create table audience (address text);
create table mailing (recipient text);
"""


def manifest(folder, database):
    place = {"database": database, "schema": "public"}
    source = place | {"resource_type": "source", "name": "contacts"}
    model = place | {
        "resource_type": "model",
        "name": "audience",
        "depends_on": {"nodes": ["source.shop.contacts"]},
    }
    model["compiled_code"] = f'select address from "{database}"."public"."contacts"'
    metadata = {
        "dbt_schema_version": "dbt/manifest/v12.json",
        "adapter_type": "postgres",
        "project_name": "shop",
    }
    content = {
        "metadata": metadata,
        "nodes": {"model.shop.audience": model},
        "sources": {"source.shop.contacts": source},
    }
    (path := folder / "manifest.json").write_text(json.dumps(content))
    return path


def events(folder, database):
    """The job knows the server by another name than the crawl does."""
    start, end = (f"{database}.public.{name}" for name in ("audience", "mailing"))
    read = {"namespace": "postgres://db:5432", "name": start, "field": "address"}
    lineage = {"fields": {"recipient": {"inputFields": [read]}}}
    return json_lines(
        folder / "events.jsonl", [event("mail", [start], [dataset(end, columnLineage=lineage)])]
    )


def proposals(folder, database):
    chart = "urn:li:chart:(looker,reach)"
    (path := folder / "datahub.json").write_text(
        json.dumps(
            [
                proposal(
                    chart, "chartInfo", {"inputs": [{"string": urn(f"{database}.public.mailing")}]}
                ),
                proposal(
                    "urn:li:dashboard:(looker,campaigns)", "dashboardInfo", {"charts": [chart]}
                ),
            ]
        )
    )
    return path


ORDERS = list(itertools.permutations(range(4)))


@pytest.mark.parametrize(
    "order",
    [
        each if n % 8 == 0 or n == 23 else pytest.param(each, marks=pytest.mark.full)
        for n, each in enumerate(ORDERS)
    ],
    ids=str,
)
def test_impact_on_a_source_column_reaches_the_dashboard(cli, postgres, tmp_path, order):
    url = postgres.database(DATABASE)
    database = url.rpartition("/")[2]
    commands = [
        ("crawl", url, "--service", "warehouse"),
        *(("ingest", make(tmp_path, database)) for make in (manifest, events, proposals)),
    ]
    for position in order:
        cli(*commands[position])

    nodes = cli("impact", "customers.email", "--json").json["nodes"]
    found = {
        n["fullyQualifiedName"].removeprefix(f"warehouse.{database}.public."): n["certainty"]
        for n in nodes
    }
    assert found.pop("etl.mail")
    assert found == {
        **dict.fromkeys(("contacts.address", "audience.address", "mailing.recipient"), "certain"),
        **dict.fromkeys(("mailing", "looker.reach", "looker.campaigns"), "possible"),
    }
    assert cli("impact", "customers.note", "--json").json["nodes"] == []
    with Catalog.open(tmp_path / ".catagraph") as catalog:
        assert (len(live(catalog)), live(catalog, "om:DatabaseService")) == (4, ["warehouse"])
        assert catalog.verify().problems == []
