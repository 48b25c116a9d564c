import pytest

from kg.model.captions import caption
from tests.builders import entity, load, table


def caption_of(catalog, ref):
    ledger = catalog._backend.store.ledger  # noqa: SLF001
    return caption(ledger.entity(catalog.get(ref)["id"]), ledger.entity)


@pytest.mark.parametrize(
    ("fields", "kinds"),
    [
        ({}, ("table",)),
        ({"tableType": "SecureView"}, ("view",)),
        ({"tableType": "View", "dbtSourceOf": "ads"}, ("source", "view")),
        ({"dbtSourceOf": "ads", "dataModel": {"resourceType": "model"}}, ("model", "table")),
        ({"dataModel": {"modelType": "DBT", "resourceType": "seed"}}, ("seed", "table")),
        (
            {"tableType": "View", "dataModel": {"modelType": "DBT", "resourceType": "model"}},
            ("model", "view"),
        ),
    ],
)
def test_a_table_says_what_it_is(catalog, fields, kinds):
    load(catalog, table("orders", **fields))
    assert caption_of(catalog, "orders").kinds == kinds


def test_a_caption_has_display_names_and_the_platform(catalog):
    load(
        catalog,
        entity("dashboardService", "bi", displayName="Reports", serviceType="Tableau"),
        entity("dashboard", "bi.8f3a", displayName="Sales"),
    )
    found = caption_of(catalog, "bi.8f3a")
    assert (found.name, found.path, found.platform) == ("Sales", ("Reports",), "Tableau")
