import pytest

from kg import Catalog, UsageError
from kg.model.search_syntax import filter_for
from tests.builders import entity, load, shared, short, table


def dbt(kind, project):
    return {"modelType": "DBT", "resourceType": kind, "dbtSourceProject": project}


@pytest.fixture(scope="module")
def filled():
    with Catalog.open(None) as catalog:
        load(
            catalog,
            entity("team", "wh", displayName="Warehouse team"),
            entity("domain", "Retail"),
            entity("domain", "Retail.Returns"),
            entity("databaseSchema", "wh.db.public", owners=["wh"]),
            table("a", dataModel=dbt("model", "shop"), tableType="View", domains=["Retail"]),
            table("b", dataModel=dbt("seed", "shop"), domains=["Retail.Returns"]),
            table("c", {"name": "email", "tags": ["PII.Sensitive"]}, tags=["Tier.Tier1"]),
            entity("table", "wh.other.public.d", dataModel=dbt("source", "Ads")),
            entity("pipeline", "wh.nightly"),
        )
        yield catalog


def found(catalog, text="", *filters):
    return [short(hit.full_name) for hit in catalog.search(text, filters=filters).hits]


def test_a_count_is_what_its_filter_gives(filled):
    facets = filled.search("").facets
    assert all(facets.values())
    for facet, counts in facets.items():
        for value, count in counts.items():
            term = filter_for(facet, value)
            assert filled.search(term).total == filled.search("", filters=[term]).total == count


def test_namesakes_are_told_apart(filled):
    result = filled.search("")
    assert result.labels["service"] == {
        "databaseService:wh": "wh (database service)",
        "pipelineService:wh": "wh (pipeline service)",
    }
    assert sorted(result.labels["schema"].values()) == ["public (wh / db)", "public (wh / other)"]
    assert result.labels["owner"] == {"wh": "Warehouse team"}


def test_any_value_of_a_facet_matches_and_the_others_stay_on_offer(filled):
    assert found(filled, "", "kind:view", "kind:seed") == ["a", "b"]
    assert found(filled, "", "kind:view", "kind:source", "project:ads") == ["wh.other.public.d"]
    assert found(filled, "name:a) OR name:c", "project:shop") == ["a"]
    result = filled.search("", filters=["kind:seed", "kind:snapshot", "project:shop"])
    assert result.facets["kind"] == {"model": 1, "view": 1, "seed": 1, "table": 1, "snapshot": 0}
    assert result.facets["project"] == {"shop": 1}


def test_counts_are_exact_among_very_many_values(catalog):
    """Each search commits a segment, in which the schema that leads overall is the rarest."""
    for part in range(3):
        names = [f"wh.db.s{part}_{n}.t{m}" for n in range(210) for m in range(2)]
        load(catalog, [entity("table", name) for name in (*names, f"wh.db.z.t{part}")])
        facets = catalog.search("").facets
    assert next(iter(facets["schema"].items())) == ("wh.db.z", 3)


@pytest.mark.parametrize(
    ("text", "says"),
    [("kind:veiw", '"view"?'), ("project:shp", '"shop"?'), ("schema:wh.db.pubic", "wh.db.public")],
)
def test_an_unknown_value_is_an_error(filled, text, says):
    with pytest.raises(UsageError) as error:
        filled.search(text)
    assert says in str(error.value)


def test_a_hit_has_its_name_path_owners_and_tags(filled):
    [hit] = filled.search("email").hits
    assert (hit.name, hit.kinds, hit.path) == ("c", ("table",), ("wh", "db", "public"))
    assert hit.notes == ["owned by Warehouse team", "tagged Tier.Tier1, PII.Sensitive"]


def test_a_hit_has_the_health_that_its_asset_has(catalog, monkeypatch):
    catalog.ingest(shared("openlineage/marquez_food_delivery.json"))
    hits = catalog.search("type:table", health=True).hits
    assert [hit.health or "unknown" for hit in hits] == [catalog.health(h.id).status for h in hits]
    assert any(hit.health for hit in hits)
    monkeypatch.setattr("kg.operations.health._FEW_UPSTREAM", 0)
    assert not any(hit.health for hit in catalog.search("type:table", health=True).hits)


def test_a_search_without_facets_counts_none_and_has_the_same_hits(filled, monkeypatch):
    counted = filled.search("type:table")
    monkeypatch.delattr("kg.search.facets.commonest")
    plain = filled.search("type:table", facets=False)
    assert counted.facets["kind"]
    assert plain == counted.replace(facets={}, labels={})


def test_a_filter_takes_a_display_name_that_only_one_has(catalog):
    shown = {"t1": "Growth team", "t2": "Data", "t3": "Data"}
    load(catalog, [entity("team", name, displayName=each) for name, each in shown.items()])
    load(catalog, [table("a", owners=["t1"]), table("b", displayName="Nobody", owners=["t2"])])
    assert [hit.name for hit in catalog.search('owner:"growth team"').hits] == ["a"]
    with pytest.raises(UsageError, match="Use one of: team:t2, team:t3"):
        catalog.search("owner:Data")
    with pytest.raises(UsageError, match='No team or user named "Nobody"'):
        catalog.search("owner:Nobody")
