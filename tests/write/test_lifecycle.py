import pytest

from kg import Catalog, NotFoundError, RefusedError, UsageError
from tests.builders import counts, edge, entity, load, names, reached, table, triples
from tests.ledgers import ledger_bytes

RECORDS = [
    entity("team", "core"),
    table("a", "x", owners=["core"], tags=["Tier.Tier1"]),
    table("b", "x"),
    table("wh.db.marts.c"),
    edge("a", "b", {"x": ["wh.db.public.a.x"]}),
    edge("b", "wh.db.marts.c"),
]


@pytest.fixture
def loaded(catalog):
    load(catalog, RECORDS)
    return catalog


@pytest.mark.parametrize(
    ("ref", "name", "becomes"),
    [
        ("a", "z", "wh.db.public.z"),
        ("a", "wh.db.public.z", "wh.db.public.z"),
        ("a", "a.v2", 'wh.db.public."a.v2"'),
        ("a", '"a.v2"', 'wh.db.public."a.v2"'),
        ("a", "A", "wh.db.public.A"),
        ("wh.db.public", "core", "wh.db.core.a"),
        ("wh", "lake", "lake.db.public.a"),
    ],
)
def test_a_rename_keeps_everything_and_outlives_the_old_name(loaded, ref, name, becomes):
    before = loaded.get("a")
    loaded.rename(ref, name)
    assert counts(load(loaded, RECORDS, source="files", sync=True)) == (0, 0, len(RECORDS), 0)
    after = loaded.get("wh.db.public.a")
    assert (after["id"], after["fullyQualifiedName"], after["tags"]) == (
        before["id"],
        becomes,
        before["tags"],
    )
    assert [v.document["fullyQualifiedName"] for v in loaded.history(becomes)] == [
        becomes,
        "wh.db.public.a",
    ]
    assert [node.full_name for node in loaded.lineage("b.x").nodes] == [f"{becomes}.x"]
    assert len(loaded.impact(becomes).nodes) == 2


def test_a_new_child_under_the_old_name_joins_the_renamed_parent(loaded):
    loaded.rename("a", "z")
    loaded.rename("wh.db.public", "core")
    load(loaded, table("new"), table("wh.db.core.a", description="Half renamed."), source="other")
    assert loaded.get("new")["fullyQualifiedName"] == "wh.db.core.new"
    assert loaded.get("z")["description"] == "Half renamed."


@pytest.mark.parametrize(("ref", "new"), [("a", "wh.db.public.z"), ("wh.db.public", "wh.db.z.a")])
def test_a_write_that_lists_both_names_frees_the_old_one(loaded, ref, new):
    entity_id = loaded.get("a")["id"]
    loaded.rename(ref, "z")
    load(loaded, table("a", "fresh"), table(new, "x"))
    assert loaded.get(new)["id"] == entity_id != loaded.get("wh.db.public.a")["id"]


def test_names_can_be_taken_back_and_swapped(loaded):
    a, b = loaded.get("a")["id"], loaded.get("b")["id"]
    for old, new in (("a", "spare"), ("b", "a"), ("spare", "b")):
        loaded.rename(old, new)
    assert [loaded.get(f"wh.db.public.{name}")["id"] for name in ("a", "b", "spare")] == [b, a, a]


@pytest.mark.parametrize(
    ("ref", "name", "error", "says"),
    [
        ("a", "b", RefusedError, "has that name"),
        ("a", "", RefusedError, "must not be empty"),
        ("a", "wh.db.marts.a", UsageError, "cannot move"),
        ("a.x", "", RefusedError, "must not be empty"),
        ("Tier", "Rank", UsageError, "built in"),
    ],
)
def test_a_rename_that_cannot_be_made_says_why(loaded, ref, name, error, says):
    with pytest.raises(error, match=says):
        loaded.rename(ref, name)


@pytest.mark.parametrize("ref", ["b", "core", "wh.db.public", "wh"])
def test_a_deleted_entity_leaves_the_graph_and_comes_back_whole(loaded, ref):
    before, entity_id = triples(loaded), loaded.get(ref)["id"]
    loaded.delete(ref, recursive=True)
    assert not any(entity_id.encode() in line for line in triples(loaded))
    loaded.undelete(ref)
    assert triples(loaded) == before
    assert [version.kind for version in loaded.history(ref)] == ["restored", "deleted", "created"]


def test_only_a_changed_statement_revives_what_a_person_deleted(loaded):
    loaded.delete("wh.db.public", recursive=True)
    report = load(loaded, RECORDS)
    assert counts(report) == (0, 0, len(RECORDS), 0)
    assert [warning.entity for warning in report.warnings] == ["wh.db.public.a", "wh.db.public.b"]
    load(loaded, table("b", "x", "y"))
    assert reached(loaded.lineage("c")) == {"b": 1}
    assert not loaded.get("wh.db.public")["deleted"]


def test_undelete_leaves_what_was_deleted_on_its_own(loaded):
    loaded.delete("a")
    assert loaded.delete("wh.db.public", recursive=True) == 2
    loaded.undelete("wh.db.public")
    assert [loaded.get(name, deleted=True)["deleted"] for name in "ab"] == [True, False]


def test_undelete_brings_back_what_a_sync_retired(loaded):
    load(loaded, RECORDS[:3], source="files", sync=True)
    assert loaded.undelete("c")["databaseSchema"]["name"] == "marts"


def test_a_container_is_not_deleted_by_accident(loaded):
    with pytest.raises(UsageError, match="--recursive"):
        loaded.delete("wh.db")


def test_a_hard_delete_leaves_nothing_in_the_ledger(tmp_path):
    with Catalog.open(tmp_path) as catalog:
        load(catalog, RECORDS, edge("a", "wh.db.marts.c", sqlQuery="erase-me"))
        load(catalog, RECORDS, source="files", sync=True)
        catalog.edit("a", description="erase-me")
        catalog.rename("a", "erase-me")
        catalog.rename("erase-me", "z")
        catalog.delete("z", hard=True)
        assert reached(catalog.lineage("c")) == {"b": 1}
        with pytest.raises(NotFoundError):
            catalog.history("wh.db.public.a")
        assert catalog.verify().consistent
    assert b"erase-me" not in ledger_bytes(tmp_path)


def test_history_tells_what_changed_and_who_changed_it(loaded):
    load(
        loaded,
        table(
            "a", {"name": "x", "dataType": "INT"}, {"name": "y", "dataType": "INT"}, owners=["core"]
        ),
    )
    latest = loaded.history("a")[0]
    assert (latest.document["version"], latest.document["updatedBy"]) == (2, "files")
    changes = {change.field: (change.old, change.new) for change in latest.changes}
    assert names(changes.pop("tags")[0]) == ["Tier.Tier1"]
    assert changes == {"columns": (["x"], ["x", "y"]), "columns.x.dataType": (None, "INT")}


def test_freeing_a_former_name_is_a_warning(catalog):
    load(catalog, table("a"))
    catalog.rename("a", "b")
    [warning] = load(catalog, table("a"), table("b")).warnings
    assert "a former name of the table wh.db.public.b" in warning.message
