import pytest
from hypothesis import given
from hypothesis import strategies as st

from kg import AmbiguousError, NotFoundError
from kg.model import identity, names
from tests.builders import entity, load, table

PARTS = st.lists(st.text('ab."\\ #/%订', min_size=1), min_size=1, max_size=4)


@given(PARTS)
def test_a_full_name_splits_into_the_parts_that_made_it(parts):
    assert names.split(names.join(parts)) == parts


@given(PARTS)
def test_a_columns_iri_gives_back_its_path(parts):
    assert identity.path_of(identity.iri(identity.new_id(), parts)) == parts


@pytest.fixture
def named(catalog):
    load(
        catalog,
        table("Orders", "Id", "id"),
        table("orders", "email", {"name": "a.b"}),
        table("wh.db.marts.revenue"),
        table("wh.db.staging.revenue"),
        table('wh.db.public."sales.v2"'),
        entity("user", "first.user"),
        entity("dashboard", "bi.sales"),
        entity("chart", "bi.sales"),
        entity("application", "table:x"),
    )
    return catalog


@pytest.mark.parametrize(
    ("ref", "expected"),
    [
        ("orders", "wh.db.public.orders"),
        ("Orders", "wh.db.public.Orders"),
        ("marts.REVENUE", "wh.db.marts.revenue"),
        ("table:marts.revenue", "wh.db.marts.revenue"),
        ("wh.db.public.sales.v2", 'wh.db.public."sales.v2"'),
        ("sales.v2", 'wh.db.public."sales.v2"'),
        ('"wh".db."public".orders', "wh.db.public.orders"),
        ("first.user", '"first.user"'),
        ("chart:bi.sales", "bi.sales"),
        ("table:x", "table:x"),
        ("orders.EMAIL", "wh.db.public.orders.email"),
        ("orders.a.b", 'wh.db.public.orders."a.b"'),
        ("Orders.Id", "wh.db.public.Orders.Id"),
        ({"type": "user", "name": "first.user"}, '"first.user"'),
    ],
)
def test_a_read_takes_a_loose_reference(named, ref, expected):
    assert named.get(ref)["fullyQualifiedName"] == expected


def test_ids_and_iris_are_references(named):
    entity_id = named.get("orders")["id"]
    for ref in (entity_id, entity_id.upper(), f"urn:uuid:{entity_id}", {"id": entity_id}):
        assert named.get(ref)["name"] == "orders"
    assert named.get(f"urn:uuid:{entity_id}#a.b")["name"] == "a.b"


@pytest.mark.parametrize(
    ("ref", "candidates"),
    [
        ("revenue", ["table:wh.db.marts.revenue", "table:wh.db.staging.revenue"]),
        ("ORDERS", ["table:wh.db.public.Orders", "table:wh.db.public.orders"]),
        ("bi.sales", ["chart:bi.sales", "dashboard:bi.sales"]),
    ],
)
def test_an_ambiguous_reference_lists_candidates_that_work(named, ref, candidates):
    with pytest.raises(AmbiguousError) as error:
        named.get(ref)
    assert error.value.candidates == candidates
    assert len({named.get(each)["id"] for each in candidates}) == 2


@pytest.mark.parametrize(
    ("ref", "hint"),
    [
        ("wh.db.marts.revenu", 'Did you mean "wh.db.marts.revenue"'),
        ("wh.db.mart.revenue", 'Did you mean "wh.db.marts.revenue"'),
        ("revenu", 'Did you mean "wh.db.marts.revenue"'),
        ("orders.emial", 'has no "emial". Did you mean "email"'),
        ("", 'named ""'),
    ],
)
def test_an_unknown_reference_offers_a_near_one(named, ref, hint):
    with pytest.raises(NotFoundError, match=hint):
        named.get(ref)


def test_a_deleted_entitys_exact_name_does_not_fall_to_its_namesake(named):
    named.delete("wh.db.public.orders")
    for ref in ("wh.db.public.orders", "orders"):
        with pytest.raises(NotFoundError, match="is deleted"):
            named.get(ref)


def test_built_in_tags_have_fixed_ids(catalog):
    assert catalog.get("PII.Sensitive")["id"] == "ed25f8be-a0f3-55ec-86e3-bd9a72834c22"
