"""One email address is one user, and two addresses are never one."""

import io
import json
from itertools import permutations

import pytest

from kg import MetadataWarning, RefusedError
from tests.builders import dataset, entity, event, live, load, project, proposal, table, urn

ADDRESS = "cfo@shop.example"


def dbt(*owners, name="shop"):
    """A model for each owner: a string is a `meta.owner`, and a dict is an exposure's owner."""
    manifest = json.load(
        project("postgres", *(f"{name}{n}" for n in range(len(owners))), name=name)
    )
    for node, owner in zip(manifest["nodes"].values(), owners, strict=True):
        node["meta"] = {"owner": owner}
    return io.BytesIO(json.dumps(manifest).encode())


def users(catalog):
    return [name.strip('"') for name in live(catalog, "om:User")]


def owned(catalog, owner):
    query = f"SELECT ?a {{ ?a om:hasOwner <urn:uuid:{catalog.get(owner)['id']}> }}"
    return len(catalog.sparql(query).rows)


def carla(email=ADDRESS):
    return {"name": "Carla", "email": email}


MENTIONS = {
    "meta.owner": lambda: dbt("CFO@shop.example", name="a"),
    "exposure": lambda: dbt(carla("cfo@Shop.example"), name="b"),
    "openlineage": lambda: event(
        "job", outputs=[dataset("out", ownership={"owners": [{"name": f"user:{ADDRESS.upper()}"}]})]
    ),
    "datahub": lambda: proposal(
        urn("hub"),
        "ownership",
        {"owners": [{"owner": "urn:li:corpuser:Cfo@shop.example", "type": "DATAOWNER"}]},
    ),
    "odcs": lambda: {
        "apiVersion": "v3.0.2",
        "kind": "DataContract",
        "id": "deal",
        "version": "1",
        "status": "active",
        "team": [{"username": "cFo@shop.example"}],
    },
    "record": lambda: [entity("user", "cc", email=ADDRESS), table("own", owners=["cc"])],
}


@pytest.mark.parametrize("pair", [*permutations(MENTIONS, 2)], ids=" then ".join)
def test_address_is_one_user_whoever_names_it_first(catalog, pair):
    for each in pair:
        load(catalog, MENTIONS[each]())
    assert (len(users(catalog)), owned(catalog, ADDRESS)) == (1, 2)
    for each in pair:
        report = load(catalog, MENTIONS[each]())
        assert (report.created, report.updated, len(users(catalog))) == (0, 0, 1)


@pytest.mark.parametrize(
    "owners", [*permutations([ADDRESS.upper(), carla()]), ("Carla", carla(), ADDRESS)]
)
def test_address_is_one_user_within_a_write(catalog, owners):
    load(catalog, dbt(*owners))
    before = catalog.get(ADDRESS)
    assert "Carla" in (before["name"], before.get("displayName"))
    load(catalog, dbt(*owners), force=True)
    assert (catalog.get(ADDRESS), owned(catalog, ADDRESS)) == (before, len(owners))


def test_namesakes_with_two_addresses_are_two_users(catalog):
    load(catalog, dbt(carla(), carla("carla@other.example")))
    report = load(catalog, entity("user", "Carla", email="third@shop.example"))
    assert "another address had this name" in report.warnings[0].message
    load(catalog, dbt(carla(), carla("carla@other.example")), force=True)
    assert len(users(catalog)) == 3
    assert [owned(catalog, each) for each in ("user:Carla", "carla@other.example", ADDRESS)] == [
        0,
        1,
        1,
    ]


def test_only_the_case_of_plain_letters_is_ignored(catalog):
    load(catalog, dbt("kim@shop.example", "\N{KELVIN SIGN}im@shop.example", "kim+x@shop.example"))
    assert len(users(catalog)) == 3


def test_second_record_of_an_address_is_refused_and_a_swap_is_not(catalog):
    report = catalog.ingest([entity("user", name, email=ADDRESS) for name in "ab"])
    [refusal] = report.refused
    assert (refusal.entity, "address of the user a" in refusal.message) == ("b", True)
    load(catalog, entity("user", "b", email="b@shop.example"))
    assert catalog.ingest(entity("user", "b", email=ADDRESS.upper())).refused
    with pytest.raises(RefusedError, match="one address is one user"):
        catalog.rename("user:b", ADDRESS)
    load(catalog, entity("user", "a", email="b@shop.example"), entity("user", "b", email=ADDRESS))
    assert catalog.get(ADDRESS)["name"] == "b"
    assert catalog.rename("user:b", ADDRESS)["name"] == ADDRESS


def test_many_users_are_found_by_their_addresses(catalog):
    load(catalog, [entity("user", f"u{n}", email=f"u{n}@shop.example") for n in range(30)])
    load(catalog, dbt(*(f"U{n}@shop.example" for n in range(30))))
    assert len(users(catalog)) == 30


def test_undeleted_user_takes_over_the_placeholder_of_their_address(catalog):
    load(catalog, entity("user", "cc", email=ADDRESS))
    catalog.delete("user:cc")
    load(catalog, dbt(ADDRESS))
    with pytest.warns(MetadataWarning, match="now part of that user"):
        catalog.undelete("user:cc")
    assert (users(catalog), owned(catalog, "user:cc")) == (["cc"], 1)


@pytest.mark.parametrize("batch", [2, 1000])
def test_stored_placeholders_are_joined_and_stored_records_are_left(catalog, monkeypatch, batch):
    monkeypatch.setattr("kg.write.ingestion.BATCH_RECORDS", batch)
    records = [entity("user", name, email="two@shop.example") for name in "ab"]
    with monkeypatch.context() as earlier:  # Mimic format 1, which did not match users by address.
        earlier.setattr("kg.model.names.is_address", lambda _: False)
        load(catalog, dbt(ADDRESS, carla()), records)
    assert len(users(catalog)) == 4
    report = load(catalog, dbt(ADDRESS, carla()), records, force=True)
    assert (users(catalog), owned(catalog, ADDRESS)) == (["Carla", "a", "b"], 2)
    assert any("catagraph merge" in each.message for each in report.warnings)
