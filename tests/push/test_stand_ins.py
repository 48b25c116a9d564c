"""A push deletes, erases and renames at the target only what a source here defines."""

import pytest

from tests.builders import PG, entity, event, live, load, table

SCHEMA = "postgres.db.public"
ORDERS = f"{SCHEMA}.orders"
SERVICE = entity("databaseService", "postgres", serviceType="Postgres")
THEIRS = ("databaseService:postgres", "database:postgres.db", f"databaseSchema:{SCHEMA}", ORDERS)


def merge_by_alias(catalog):
    warehouse = entity("databaseService", "warehouse", serviceType="Postgres")
    load(catalog, warehouse, table("warehouse.db.public.orders", "id"))
    catalog.alias(PG, "warehouse")


def merge_by_hand(catalog):
    load(catalog, table(f"{SCHEMA}.sales", "id"))
    catalog.merge(ORDERS, f"{SCHEMA}.sales")


CHANGES = {
    "source removed": lambda catalog: catalog.remove_source("ol"),
    "deleted": lambda catalog: catalog.delete(THEIRS[0], recursive=True),
    "erased": lambda catalog: catalog.delete(THEIRS[0], hard=True, recursive=True),
    "table renamed": lambda catalog: catalog.rename(ORDERS, "sales"),
    "schema renamed": lambda catalog: catalog.rename(THEIRS[2], "sales"),
    "moved by alias": lambda catalog: catalog.alias(PG, "warehouse"),
    "merged by alias": merge_by_alias,
    "merged by hand": merge_by_hand,
}


def kept(there):
    found = (there.get(each, deleted=True) for each in THEIRS)
    return [(each["id"], each["fullyQualifiedName"], bool(each.get("deleted"))) for each in found]


def assert_survives(link, change):
    before = kept(link.there)
    change(link.catalog)
    link.push()
    assert kept(link.there) == before
    assert (link.push(), link.writes) == ((0, 0, 0), [])


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_what_is_only_referred_to_here_stays_there(catalog, link, change):
    load(link.there, SERVICE, table(ORDERS, "id"))
    load(catalog, event("report", ["orders"]), source="ol")
    link.push()
    assert_survives(link, change)


def test_a_placeholder_that_the_target_has_since_defined_stays_there(catalog, link):
    load(catalog, event("report", ["orders"]), source="ol")
    link.push()
    load(link.there, SERVICE, table(ORDERS, "id"))
    assert_survives(link, CHANGES["source removed"])


def test_a_merged_placeholder_is_not_erased_although_it_was_once_defined(catalog, link):
    load(link.there, SERVICE, table(ORDERS, "id"))
    load(catalog, SERVICE, table(ORDERS, "id"), source="old")
    link.push()
    catalog.remove_source("old")
    load(catalog, event("report", ["orders"]), source="ol")
    before = link.there.get(ORDERS)["id"]
    merge_by_alias(catalog)
    link.push()
    assert link.there.get(ORDERS, deleted=True)["id"] == before


@pytest.mark.parametrize("to", ["openmetadata", "catagraph"])
@pytest.mark.parametrize("from_target", [False, True])
def test_only_our_tables_leave_a_renamed_schema_that_is_not_ours(catalog, link, from_target):
    load(link.there, SERVICE, table(ORDERS, "id"))
    if from_target:
        load(catalog, SERVICE, entity("databaseSchema", SCHEMA), source="from-there")
    load(catalog, table(f"{SCHEMA}.ours", "id"))
    link.push(sources=["from-there"])
    catalog.rename(THEIRS[2], "sales")
    link.push(sources=["from-there"])
    assert live(link.there) == [ORDERS, "postgres.db.sales.ours"]
    catalog.delete("ours")
    link.push(sources=["from-there"])
    assert live(link.there) == [ORDERS]


@pytest.mark.parametrize("to", ["openmetadata", "catagraph"])
def test_a_container_that_holds_more_there_stays_with_one_warning(catalog, link):
    load(link.there, SERVICE, table(ORDERS, "id"))
    load(catalog, SERVICE, table(f"{SCHEMA}.ours", "id"))
    link.push()
    CHANGES["erased"](catalog)
    report = link.try_push()
    assert (report.refused, len(report.warnings), live(link.there)) == ([], 1, [ORDERS])
    assert (link.push(), link.writes) == ((0, 0, 0), [])


@pytest.mark.parametrize("to", ["openmetadata"])
def test_a_placeholder_does_not_replace_the_columns_of_the_targets_table(catalog, link):
    load(link.there, SERVICE, table(ORDERS, "id"))
    load(catalog, event("report", ["orders"]), source="ol")
    catalog.edit(ORDERS, description="Ours.")
    link.push()
    assert [each for each in link.writes if each.url.path == "/api/v1/tables"] == []
    assert link.there.get(ORDERS)["description"] == "Ours."
