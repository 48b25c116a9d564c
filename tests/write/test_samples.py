"""Personal data in sample rows and messages."""

import io
import itertools
import json

import pytest

from kg import Catalog
from kg.formats.openmetadata.requests import with_json_messages
from kg.model.samples import MASK, WITHHELD
from tests.builders import counts, dataset, edge, entity, event, load, proposal, table, urn
from tests.ledgers import ledger_bytes

SECRET = "jo@shop.test"
RUNS = itertools.count()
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


def shown(catalog, name="kafka.t"):
    return catalog.get(name, secrets=True)["sampleData"]["messages"]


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
        (["id", personal("email")], {"id": 1, "mail": "x"}, {"id": 1, "mail": MASK}),
        (["labels", personal("email")], {"labels": {"a": "b"}}, {"labels": {"a": "b"}}),
        (["body", personal("email")], {"body": '{"a":1,"email":"x"}'}, {"body": f'{{"a":1,"email":"{MASK}"}}'}),
        (["body", "ids", personal("email")], {"body": "{'email': 'x'}", "ids": "{1,2}"}, {"body": MASK, "ids": "{1,2}"}),
        ([field("who", "id", personal("email"))], {"who": "(1,x)"}, {"who": MASK}),
        (["id", "to", field("Refund", "id", personal("to"))], {"id": 1, "to": "x"}, {"id": 1, "to": MASK}),
    ],
    ids=[
        *("flat", "inherited", "namesake", "map", "recursive", "named records", "spelling", "batch"),
        *("renamed before the schema", "keys of a map", "JSON as text", "no JSON", "a struct as text", "another message"),
    ],
)  # fmt: skip
def test_personal_fields_are_masked_and_the_others_stay(catalog, fields, message, expected):
    load(catalog, topic(*fields, messages=[json.dumps(message)]))
    printed = with_json_messages({"messages": [repr(message).strip("[]")]})
    load(catalog, topic(*fields, name="kafka.printed", **printed))
    as_json, as_python = (
        json.loads(*shown(catalog, name)) for name in ("kafka.t", "kafka.printed")
    )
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
def test_only_the_expected_tags_count_as_personal(catalog, ref, tag, is_personal):
    load(catalog, entity("tag", "PII.Passport"), topic("id", "email"))
    catalog.edit(ref, tags=[tag])
    assert (SECRET not in shown(catalog)[0]) == is_personal


def test_a_tag_that_arrives_by_lineage_masks(catalog):
    load(catalog, topic("id", "email"))
    load(catalog, table("users", "mail"), edge("users", "topic:kafka.t", {"email": ["mail"]}))
    catalog.edit("users.mail", tags=["PII.Sensitive"])
    assert json.loads(shown(catalog)[0]) == {"id": 1, "email": MASK}


def test_a_field_that_the_schema_has_lost_stays_masked(catalog):
    load(catalog, topic("id", "email"))
    catalog.edit("kafka.t.email", tags=["PII.Sensitive"])
    load(catalog, topic("id", messages=[MESSAGE, MESSAGE]))
    assert [*map(json.loads, shown(catalog))] == [{"id": 1, "email": MASK}] * 2


def rows_of(catalog, *columns):
    """The visible part of a sample row with these columns, which another source sends."""
    sample = {"columns": list(columns), "rows": [["value"] * len(columns)]}
    load(catalog, table("t", sampleData=sample), source="sampler")
    return catalog.get("t", secrets=True)["sampleData"]["rows"][0]


def test_a_tables_rows_are_masked(catalog):
    rows = [[1, SECRET, {"city": "Oslo", "street": "x"}], [SECRET], SECRET]
    sample = {"columns": ["id", "EMAIL", "home"], "rows": rows, "more": SECRET}
    home = field("home", "city", personal("street"))
    load(catalog, table("t", "id", personal("email"), home, sampleData=sample))
    masked = [[1, MASK, {"city": "Oslo", "street": MASK}], [MASK], WITHHELD]
    assert catalog.get("t", secrets=True)["sampleData"] == sample | {
        "rows": masked,
        "more": WITHHELD,
    }
    catalog.edit("t", tags=["PersonalData.Personal"])
    assert catalog.get("t", secrets=True)["sampleData"]["rows"][0] == [MASK] * 3


def by_file(catalog, *columns):
    load(catalog, table("t", *columns))


def by_one_of_two_files(catalog, *columns):
    load(catalog, table("t", "id", "email"), source="stale")
    load(catalog, table("t", *columns))


def by_datahub(catalog, *columns):
    schema = {"fields": [{"fieldPath": each} for each in columns]}
    told = json.dumps([proposal(urn("t"), "schemaMetadata", schema)])
    load(catalog, io.BytesIO(told.encode()), service="wh")


def by_openlineage(catalog, *columns):
    told = event("job", outputs=[dataset("t", *columns)], run=(n := str(next(RUNS))), at=int(n))
    load(catalog, io.BytesIO(json.dumps(told).encode()), service="wh")


@pytest.mark.parametrize("tell", [by_file, by_one_of_two_files, by_datahub, by_openlineage])
def test_a_field_that_comes_as_a_masked_one_goes_is_masked_until_a_person_says(catalog, tell):
    tell(catalog, "id", "email")
    catalog.edit("t.email", tags=["PII.Sensitive"])
    tell(catalog, "id", "mail", "plan")
    tell(catalog, "id", "mail", "plan", "later")
    assert rows_of(catalog, "id", "mail", "plan", "later") == ["value", MASK, MASK, "value"]
    got = catalog.get("t", secrets=True)
    assert got["maskedUntilTagged"] == ["mail", "plan"]
    load(catalog, table("t", field("mail", tag="PII.None")), source="classifier")
    catalog.edit("t.plan", tags=["PII.None"])
    assert rows_of(catalog, "mail", "plan", "email") == [MASK, "value", MASK]
    assert catalog.validate(got).conforms


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([["id", "mail"]], ["mail"]),
        ([["id"], ["id", "mail"], ["id", "mail", "plan"]], ["mail"]),
        ([["id", "mail"], ["id", "address"]], ["address"]),
        ([["id", field("who", "mail")]], ["who.mail"]),
        ([["id", personal("mail")]], None),
        ([["key", personal("email")]], None),
        ([["id", personal("EMAIL"), "plan"]], None),
        ([["id"], ["id", personal("email"), "plan"]], None),
        ([["id", "email"], ["id", "mail"]], None),
        ([["id", personal("email"), "plan"], ["id", personal("email"), "plan", "mail"], ["id", "plan", "mail"]], ["mail"]),
        ([["id", personal("email"), "mail"], [personal("email"), "mail"], ["mail"]], ["mail"]),
        ([["id", personal("email"), *"abcdef"], ["id", *"abcdef"]], None),
        ([["id", personal("email"), "plan", personal("phone")], ["id", personal("email"), "plan"]], None),
    ],
    ids=[
        *("at once", "dropped first", "twice", "nested", "tagged", "another goes"),
        *("letter case", "back again", "untagged first"),
        *("added first", "added long before", "listed in full", "came together"),
    ],
)  # fmt: skip
def test_only_the_expected_new_fields_are_masked(catalog, steps, expected):
    for fields in (["id", personal("email")], *steps):
        load(catalog, topic(*fields, messages=()))
    assert catalog.get("kafka.t", secrets=True).get("maskedUntilTagged") == expected


def test_a_known_rename_masks_the_old_name_and_the_new_and_no_other(catalog):
    by_file(catalog, "id", "email")
    catalog.edit("t.email", tags=["PII.Sensitive"])
    catalog.rename("t.email", "mail")
    by_file(catalog, "id", "mail", "plan")
    assert rows_of(catalog, "email", "mail", "plan") == [MASK, MASK, "value"]


def test_a_mask_without_a_tag_outlives_a_merge(catalog):
    load(catalog, table("t", "mail"), table("old", personal("email")))
    load(catalog, table("old", "mail"))
    catalog.merge("old", "t")
    assert rows_of(catalog, "mail") == [MASK]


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
        unmasking.setattr("kg.write.planning.masked", lambda draft, entity, statement: statement)
        unmasking.setattr("kg.write.merging.mask_statements", lambda draft, entity, merged: False)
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
