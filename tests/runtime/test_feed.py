import json

import pytest

from kg import UsageError
from tests.builders import SCHEMA, edge, entity, load, table


@pytest.fixture
def start(catalog):
    load(catalog, table("a"), table("b"))
    return catalog.events().cursor


def events_after(catalog, after, **filters):
    return [
        (e.kind, e.full_name and e.full_name.replace(f"{SCHEMA}.", ""))
        for e in catalog.events(after, **filters).events
    ]


def test_events_say_in_order_what_changed_and_who_changed_it(catalog, start):
    load(catalog, table("a", description="One."), source="crawler")
    load(catalog, table("a", description="One."), source="crawler")
    load(catalog, table("a", description="Two."), edge("a", "b"), source="crawler")
    catalog.delete("b")
    catalog.undelete("b")
    events = catalog.events(start).events
    assert [event.sequence for event in events] == list(range(start + 1, start + 8))
    assert events_after(catalog, start) == [
        ("updated", "a"),
        ("updated", "a"),
        ("created", "a -> b"),
        ("deleted", "b"),
        ("deleted", "a -> b"),
        ("restored", "b"),
        ("restored", "a -> b"),
    ]
    assert [
        (e.author, e.version, e.entity["description"], [c.as_json() for c in e.changes])
        for e in events[:2]
    ] == [
        ("crawler", 2, "One.", [{"field": "description", "old": None, "new": "One."}]),
        ("crawler", 3, "Two.", [{"field": "description", "old": "One.", "new": "Two."}]),
    ]


def test_paging_and_filters_lose_nothing(catalog, start):
    load(catalog, table("a", description="x"), table("ab"), entity("team", "t"), edge("b", "a"))
    assert events_after(catalog, start, types="team") == [("created", "t")]
    assert events_after(catalog, start, kinds="created", within=f"{SCHEMA}.a") == [
        ("created", "b -> a")
    ]
    pages = [catalog.events(0, limit=1, types="table")]
    while pages[-1].more:
        pages.append(catalog.events(pages[-1].cursor, limit=1, types="table"))
    assert [event for page in pages for event in page.events] == catalog.events(
        types="table"
    ).events
    with pytest.raises(UsageError, match='Did you mean "table"'):
        catalog.events(types="tabel")


def test_an_erased_entity_leaves_only_its_id_and_type(catalog, start):
    made = table("secret_project", id="0b7c7f0e-5d1c-4d0a-9a54-0f3a6f6f2a11")
    load(catalog, made)
    catalog.delete("secret_project", hard=True)
    events = catalog.events(start).events
    assert [(e.kind, e.type, e.id, e.author is None) for e in events] == [
        ("created", "table", made["id"], True),
        ("erased", "table", made["id"], False),
    ]
    assert "secret" not in json.dumps([event.as_json() for event in events])
    load(catalog, made | {"fullyQualifiedName": f"{SCHEMA}.again"})
    assert events_after(catalog, start) == [
        ("created", None),
        ("erased", None),
        ("created", "again"),
    ]


@pytest.mark.parametrize(
    ("erased", "within", "types"),
    [
        ("other.db.public.x", "other.db", ["lineage", "table"]),
        ("other.db.public.x", f"{SCHEMA}.a", ["lineage"]),
        ("other.db.public.x", f"{SCHEMA}.b", []),
        ("other.db", "other", ["database", "databaseSchema", "lineage", "table"]),
        ("other.db", SCHEMA, ["lineage"]),
        ("other.db", f"{SCHEMA}.b", []),
    ],
)
def test_an_erasure_is_reported_only_to_those_who_follow_its_place(
    catalog, start, erased, within, types
):
    load(catalog, table("other.db.public.x"), edge("a", "other.db.public.x"))
    catalog.delete(erased, hard=True, recursive=True)
    events = catalog.events(start, within=within).events
    for kind in ("created", "erased"):
        assert sorted(e.type for e in events if e.kind == kind and not e.full_name) == types


def test_an_erasure_is_reported_to_the_schema_that_its_own_was_merged_into(catalog, start):
    load(catalog, table("other.db.public.x"), table("third.db.public.y"))
    catalog.delete("x", hard=True)
    catalog.merge("other.db.public", "third.db.public")
    assert events_after(catalog, start, kinds="erased", within="third.db") == [("erased", None)]
    assert events_after(catalog, start, kinds="erased", within=SCHEMA) == []


def test_a_stream_waits_for_events_and_resumes(server):
    def next_event(lines):
        return json.loads(next(line for line in lines if line.startswith("data:"))[5:])

    token = server.token("listener", "reader")
    owner, listener = server.owner(), server.client(token)
    with listener.stream("GET", "/api/kg/events/stream?type=table") as stream:
        owner.ok("POST", "/api/kg/ingest", [table("a"), table("b")])
        first = next_event(stream.iter_lines())
    with listener.stream(
        "GET", "/api/kg/events/stream?type=table", headers={"last-event-id": str(first["sequence"])}
    ) as stream:
        lines = stream.iter_lines()
        assert [first["entity"]["name"], next_event(lines)["entity"]["name"]] == ["a", "b"]
        owner.ok("DELETE", "/api/kg/tokens/listener")
        owner.ok("POST", "/api/kg/ingest", [table("c")])
        assert not any(line.startswith("data:") for line in lines)
