"""Edits of several assets, of domains, terms and members, and what people create."""

import pytest

from kg import RefusedError, UsageError
from tests.builders import entity, load, names, table


@pytest.fixture
def catalog(catalog):
    load(
        catalog,
        [entity("domain", name) for name in ("sales", "finance")],
        entity("glossaryTerm", "Words.Net"),
        [entity("user", name) for name in ("ann", "bo")],
        entity("team", "core", users=["ann"]),
        entity("dataProduct", "orders360"),
        table("a", "x", "y", tags=["Tier.Tier2", "PII.None"], domains=["sales"]),
        table("b", "x"),
    )
    return catalog


def test_several_assets_get_a_domain_a_term_and_another_tier_in_one_version_each(catalog):
    before = catalog.get("a")["version"]
    catalog.edit(["a", "b", "a"], tags="Tier1", terms="net", domains="finance", replace=True)
    load(catalog, table("a", "x", "y", tags=["Tier.Tier2", "PII.None"], domains=["sales"]))
    a, b = map(catalog.get, "ab")
    assert (a["version"], names(a["domains"]), names(b["domains"])) == (
        before + 1,
        *[["finance"]] * 2,
    )
    assert sorted(names(a["tags"])) == ["PII.None", "Tier.Tier1", "Words.Net"]
    catalog.edit(["a", "b"], remove_domains="finance", remove_terms="net")
    assert names(catalog.get("b")["tags"]) == ["Tier.Tier1"]
    assert "domains" not in catalog.get("a")
    assert names(catalog.edit("a", reset="domains")["domains"]) == ["sales"]


def test_several_columns_of_one_table_are_all_tagged(catalog):
    columns = catalog.edit(["a.x", "a.y"], tags="PII.Sensitive")["columns"]
    assert [names(each["tags"]) for each in columns] == [["PII.Sensitive"]] * 2


@pytest.mark.parametrize(
    ("refs", "change", "cause"),
    [
        (["b", "a"], {"tags": "Tier1"}, "in the place of Tier.Tier2, give --replace"),
        (["b", "a"], {"tags": ["Tier1", "Tier3"], "replace": True}, "exclude each other"),
        (["b", "nothing"], {"tags": "Tier1"}, "No entity named"),
        (["b", "a.x"], {"domains": "sales"}, "is a column, which has no domains"),
        (["b"], {"terms": "Tier1"}, "No glossary term named"),
        (["b"], {"domains": "sails"}, 'Did you mean "sales"'),
        (["b"], {"members": "ann"}, "is a table, which has no members"),
        ([], {"tags": "Tier1"}, "Name an entity"),
    ],
)
def test_one_fault_changes_none_of_them(catalog, refs, change, cause):
    before = catalog.get("b")
    with pytest.raises((RefusedError, UsageError), match=cause):
        catalog.edit(refs, **change)
    assert catalog.get("b") == before


def test_members_join_and_leave_whichever_side_names_the_other(catalog):
    catalog.edit("core", members="bo")
    assert names(catalog.get("bo")["teams"]) == ["core"]
    assert "users" not in catalog.edit("core", remove_members=["ann", "bo"])
    assert "teams" not in catalog.get("bo")
    catalog.edit("orders360", members=["a", "b"])
    assert names(catalog.get("b")["dataProducts"]) == ["orders360"]
