import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kg import Catalog, UsageError
from kg.model.search_syntax import FILTERS
from kg.search.index import Index
from tests.builders import entity, load, short, table

RECORDS = [
    entity("team", "payments"),
    entity("domain", "Retail"),
    entity("domain", "Retail.Returns"),
    entity("glossaryTerm", "Words.Churn", synonyms=["attrition"], description="Leaving for good."),
    table("orders", "id", "customer_id", owners=["payments"], description="One row per order."),
    table("order", "id"),
    table(
        "orders_orders_archive",
        "orders",
        description="Old orders, and more orders.",
        domains=["Retail.Returns"],
    ),
    table(
        "customers", "CustomerID", {"name": "email", "tags": ["PII.Sensitive"]}, owners=["payments"]
    ),
    table(
        "visits",
        "customerid",
        {"name": "page", "children": [{"name": "referrerURL"}]},
        tags=["Words.Churn"],
    ),
    table("notes", description="The id that a customer gave. Café addresses, per row."),
    table("zh", description="客户订单明细表"),
    table("ja", description="顧客の注文データ"),
    entity("topic", 'kafka."orders.v2"', displayName="Purchase feed"),
]


@pytest.fixture(scope="module")
def filled():
    with Catalog.open(None) as catalog:
        load(catalog, RECORDS)
        yield catalog


def found(catalog, text, **options):
    return [short(hit.full_name) for hit in catalog.search(text, **options).hits]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("customer_id", "customers orders visits"),
        ("customerId", "customers orders visits"),
        ("CUSTOMERID", "customers orders visits"),
        ("customer id", "customers notes orders visits"),
        ("referrer url", "visits"),
        ("archi", "orders_orders_archive"),
        ("archvie", "orders_orders_archive"),
        ("custmer_id", "customers orders visits"),
        ("cafe address", "notes"),
        ("订单", "zh"),
        ("单订", ""),
        ("注文", "ja"),
        ("ﾃﾞｰﾀ", "ja"),
        ("purchase", 'kafka."orders.v2"'),
        ("attrition", "Words.Churn visits"),
        ("leaving", "Words.Churn"),
        ("sensitive type:table", "customers"),
        ('"row per"', "orders"),
        ("row per", "notes orders"),
        ("type:table owner:payments -tag:PII.Sensitive", "orders"),
        ("tag:PII", "customers"),
        ("domain:Retail", "orders_orders_archive"),
        ("service:kafka -type:messagingService", 'kafka."orders.v2"'),
        ("in:wh.db type:databaseSchema", "wh.db.public"),
        ("column:email OR name:visits", "customers visits"),
        ("(email OR page) AND NOT owner:payments", "visits"),
        ("type:table -(id OR orders OR in:kafka) -customerid", "ja zh"),
        ("type:(topic OR domain) -name:(returns OR zh)", 'Retail kafka."orders.v2"'),
        ("type: team", "payments"),
        ("???", ""),
        ("email (((", "customers"),
        ('email)) " - : * \\ OR', "customers"),
        ("email: AND", "customers"),
    ],
)
def test_each_query_finds_the_expected_entities(filled, text, expected):
    assert sorted(found(filled, text)) == expected.split()


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("orders", "orders"),
        ("ORDER", "order"),
        ("ordres", "orders"),
        ("orders archive", "orders_orders_archive"),
        ("wh.db.public.order", "order"),
        ("orders.v2", 'kafka."orders.v2"'),
        ('kafka."orders.v2"', 'kafka."orders.v2"'),
        ("cust", "customers"),
    ],
)
def test_the_exact_name_comes_first(filled, text, first):
    assert found(filled, text)[0] == first


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("cache", "caches"),
        ("movie", "movies"),
        ("status", "statuses"),
        ("policy", "policies"),
        ("sales2024", "2024 sale"),
    ],
)
def test_forms_of_a_word_find_each_other(catalog, one, other):
    load(catalog, table("a", one), table("b", other))
    assert sorted(found(catalog, f'column:"{one}" OR column:"{other}"')) == ["a", "b"]
    assert "a" in found(catalog, " ".join(f'column:"{word}"' for word in other.split()))


def test_facets_count_all_the_hits_and_pages_lose_none(filled):
    result = filled.search("type:table", limit=3)
    assert (result.total, result.facets["owner"], result.facets["service"]) == (
        8,
        {"payments": 2},
        {"wh": 8},
    )
    assert result.facets["tag"] == {"PII.Sensitive": 1, "Words.Churn": 1}
    pages = [
        name for offset in (0, 3, 6) for name in found(filled, "type:table", limit=3, offset=offset)
    ]
    assert pages == sorted(
        short(r["fullyQualifiedName"]) for r in RECORDS if r["entityType"] == "table"
    )


def test_a_hit_names_its_matching_columns(filled):
    assert filled.search("referrer url").hits[0].columns == ["page.referrerURL"]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("owner:paymnts", 'Did you mean "payments"?'),
        ("type:tabel", 'Did you mean "table"?'),
        ("-tag:Sensitiv", 'Did you mean "PII.Sensitive"?'),
        ("in:nowhere OR id", 'No entity named "nowhere"'),
    ],
)
def test_a_filter_that_names_nothing_is_an_error(filled, text, says):
    with pytest.raises(UsageError) as error:
        filled.search(text)
    assert says in str(error.value)


def test_a_misspelt_filter_is_looked_for_with_a_warning(filled):
    result = filled.search("typ:zzz")
    assert result.total == 0 and 'Did you mean "type"?' in result.warnings[0]


@given(
    st.lists(
        st.sampled_from(
            ["(", ")", '"', "-", ":", "OR", "AND", "NOT", " ", "type:", "tag:", "name:", "id"]
        )
        | st.text(max_size=3),
        max_size=12,
    )
)
def test_any_text_is_a_query(filled, pieces):
    text = "".join(pieces)
    try:
        result = filled.search(text, limit=1000)
    except UsageError:
        assert any(f"{name}:" in text for name in FILTERS)
    else:
        assert result.total == len(result.hits)


@pytest.mark.parametrize("text", ["(" * 50 + "a", "a" * 1001])
def test_a_search_has_limits(filled, text):
    with pytest.raises(UsageError):
        filled.search(text)


def test_the_index_follows_every_kind_of_change(catalog):
    load(catalog, RECORDS)
    assert found(catalog, "name:visits") == ["visits"]
    catalog.rename("Words.Churn", "Defection")
    catalog.rename("payments", "billing")
    catalog.rename("visits", "sessions")
    catalog.delete("customers")
    assert sorted(found(catalog, "defection")) == ["Words.Defection", "sessions"]
    assert catalog.search("owner:billing").facets["owner"] == {"billing": 1}
    assert found(catalog, "name:visits") == found(catalog, "email") == []
    catalog.undelete("customers")
    assert found(catalog, "email") == ["customers"]


@pytest.mark.parametrize("damage", ["missing", "broken", "foreign"])
def test_an_unusable_index_is_rebuilt(tmp_path, damage):
    for folder, name in (("mine", "apples"), ("other", "pears")):
        with Catalog.open(tmp_path / folder) as catalog:
            load(catalog, table(name))
            catalog.search(name)
    index = tmp_path / "mine" / "search"
    if damage == "broken":
        (index / "meta.json").write_text("{")
    else:
        shutil.rmtree(index)
    if damage == "foreign":
        shutil.copytree(tmp_path / "other" / "search", index)
    with Catalog.open(tmp_path / "mine") as catalog:
        assert found(catalog, "type:table") == ["apples"]


def test_verify_sees_a_wrong_index_and_rebuild_repairs_it(tmp_path):
    with Catalog.open(tmp_path) as catalog:
        load(catalog, table("t"))
        [hit] = catalog.search("type:table").hits
    index = Index(tmp_path / "search")
    index.replace([hit.id], [], None, index.mark)
    index.close()
    with Catalog.open(tmp_path) as catalog:
        assert catalog.verify().problems == [
            "search: the table wh.db.public.t is missing or out of date"
        ]
        assert catalog.rebuild().consistent


def test_a_hit_is_bounded_and_says_how_much_it_leaves_out(catalog):
    wide = table("wide", *(f"price_{n}" for n in range(70)), description="word " * 999 + "ended")
    load(catalog, wide, table("narrow", "price", description="Short."))
    hits = {hit.full_name.rpartition(".")[2]: hit for hit in catalog.search("price").hits}
    long, short = hits["wide"].as_json(), hits["narrow"].as_json()
    assert (long["description"], long["moreCharacters"]) == ("word " * 200, 4000)
    assert (len(long["columns"]), long["moreColumns"]) == (50, 20)
    assert (short["description"], short["moreCharacters"], short["moreColumns"]) == ("Short.", 0, 0)
    assert catalog.search("ended").total == 1


def test_a_word_finds_the_assets_of_every_tag_that_it_matches(catalog, monkeypatch):
    monkeypatch.setattr("kg.search.matching._USUAL_TAGS", 2)
    tags = [f"Tier.metal_{n}" for n in range(4)]
    tables = [table(f"t{n}", tags=[tag]) for n, tag in enumerate(tags)]
    load(catalog, [entity("tag", tag) for tag in tags], tables)
    assert catalog.search("metal type:table").total == 4
