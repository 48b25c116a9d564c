"""Personal data in sample messages."""

import json

import pytest

from kg import Catalog
from kg.model.samples import MASK, WITHHELD
from tests.builders import counts, edge, entity, load, table
from tests.ledgers import ledger_bytes

SECRET = "jo@shop.test"
MESSAGE = json.dumps({"id": 1, "email": SECRET})


def field(name, *children, tag=None):
    parts = [{"name": each} if isinstance(each, str) else each for each in children]
    return {"name": name, "children": parts, "tags": [tag] if tag else []}


def personal(name, *children):
    return field(name, *children, tag="PII.Sensitive")


def topic(*fields, messages=(MESSAGE,), name="kafka.t", **more):
    schema = {"schemaFields": field("", *fields)["children"]}
    sample = {"messages": list(messages)} if messages else None
    return entity("topic", name, messageSchema=schema, sampleData=sample, **more)


def shown(catalog):
    return catalog.get("kafka.t", secrets=True)["sampleData"]["messages"]


@pytest.mark.parametrize(
    ("fields", "message", "expected"),
    [
        (["id", personal("email")], {"id": 2**70, "email": "x", "new": 1}, {"id": 2**70, "email": MASK, "new": 1}),
        (["id", personal("who", field("id", tag="PII.None"))], {"id": 1, "who": {"id": 2}}, {"id": 1, "who": MASK}),
        (["name", field("who", personal("name"))], {"name": "a", "who": [{"name": "b"}]}, {"name": "a", "who": [{"name": MASK}]}),
        ([field("by", personal("email"))], {"by": {"home": {"email": "x"}}}, {"by": {"home": {"email": MASK}}}),
        ([personal("email"), "boss"], {"boss": {"boss": {"email": "x"}}}, {"boss": {"boss": {"email": MASK}}}),
        ([field("Order", "id", personal("Who", "email"))], {"id": 1, "email": "x"}, {"id": 1, "email": MASK}),
        ([personal("first_name")], {"firstName": "x", "a.first_name": "y"}, {"firstName": MASK, "a.first_name": MASK}),
        ([personal("email")], [{"email": "x"}], [{"email": MASK}]),
    ],
    ids=["flat", "inherited", "namesake", "map", "recursive", "named records", "spelling", "batch"],
)  # fmt: skip
def test_personal_fields_are_masked_and_the_others_stay(catalog, fields, message, expected):
    load(catalog, topic(*fields, messages=[json.dumps(message), repr(message).strip("[]")]))
    as_json, as_python = map(json.loads, shown(catalog))
    assert as_json == expected and as_python in (expected, *expected)


@pytest.mark.parametrize(
    "message",
    [SECRET, f'"{SECRET}"', f'["{SECRET}"]', MESSAGE[:-1], "{'at': datetime(1)}", '{"a":' * 9999, 7],
    ids=range(7),
)  # fmt: skip
def test_what_has_no_fields_is_withheld_once_any_field_is_personal(catalog, message):
    load(catalog, topic("email", messages=[message]))
    assert shown(catalog) == [message]
    catalog.edit("kafka.t.email", tags=["PII.Sensitive"])
    assert shown(catalog) == [WITHHELD]


@pytest.mark.parametrize(
    ("tag", "is_personal"),
    [
        ("PII.NonSensitive", True),
        ("PII.Passport", True),
        ("PersonalData.Personal", True),
        ("PersonalData.SpecialCategory", True),
        ("PII.None", False),
        ("Tier.Tier1", False),
    ],
)
@pytest.mark.parametrize("ref", ["kafka.t", "kafka.t.email"])
def test_which_tags_mean_personal(catalog, ref, tag, is_personal):
    load(catalog, entity("tag", "PII.Passport"), topic("id", "email"))
    catalog.edit(ref, tags=[tag])
    assert (SECRET not in shown(catalog)[0]) == is_personal


def test_a_tag_that_arrives_by_lineage_masks(catalog):
    load(catalog, entity("classification", "PII", propagates=True), topic("id", "email"))
    load(catalog, table("users", "mail"), edge("users", "topic:kafka.t", {"email": ["mail"]}))
    catalog.edit("users.mail", tags=["PII.Sensitive"])
    assert json.loads(shown(catalog)[0]) == {"id": 1, "email": MASK}


def test_a_field_that_the_schema_has_lost_stays_masked(catalog):
    load(catalog, topic("id", "email"))
    catalog.edit("kafka.t.email", tags=["PII.Sensitive"])
    load(catalog, topic("id", messages=[MESSAGE, MESSAGE]))
    assert [*map(json.loads, shown(catalog))] == [{"id": 1, "email": MASK}] * 2


def test_what_is_known_to_be_personal_is_never_stored(tmp_path):
    record = topic("id", personal("email"))
    with Catalog.open(tmp_path) as catalog:
        load(catalog, record)
        load(catalog, topic(), source="other")
        catalog.delete("kafka.t")
        assert counts(catalog.ingest(record)) == (0, 0, 1, 0)
    stored = b"".join(each.read_bytes() for each in tmp_path.rglob("*") if each.is_file())
    stored += ledger_bytes(tmp_path)
    assert MASK.encode() in stored and SECRET.encode() not in stored


def test_a_sample_that_was_stored_unmasked_is_masked_as_it_is_read(catalog, monkeypatch):
    with monkeypatch.context() as unmasking:
        unmasking.setattr("kg.gate.planning.masked", lambda draft, entity, statement: statement)
        unmasking.setattr("kg.gate.derivation.mask_statements", lambda draft, entity: None)
        load(catalog, topic("id", personal("email")))
    assert json.loads(shown(catalog)[0]) == {"id": 1, "email": MASK}


@pytest.mark.full
def test_no_route_shows_what_was_tagged_after_it_came_by_openmetadatas(server):
    http = server.owner()
    with Catalog.open(server.folder) as catalog:
        load(catalog, topic("id", "email", messages=()))
        path = f"/api/v1/topics/{catalog.get('kafka.t')['id']}"
        http.ok("PUT", f"{path}/sampleData", {"messages": [MESSAGE]})
        assert SECRET in http.get(f"{path}/sampleData").text
        catalog.edit("kafka.t.email", tags=["PII.Sensitive"])
        assert MASK in shown(catalog)[0] and MASK in http.get(f"{path}/sampleData").text
        routes = ("/sampleData", "?fields=*", "/versions", "/versions/0.2")
        answers = [http.ok("GET", path + each) for each in routes]
        answers += [http.ok("PUT", f"{path}/sampleData", {"messages": [MESSAGE]})]
        assert SECRET not in str([answers, catalog.history("kafka.t"), catalog.events()])
