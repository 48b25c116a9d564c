import pytest

from kg import Catalog
from tests.builders import entity, load, short, table


@pytest.fixture(scope="module")
def filled():
    with Catalog.open(None) as catalog:
        load(
            catalog,
            table("bill_line_data", "amount"),
            table("bill_line_date"),
            table("books__general_ledger", "account_id", "charttime"),
            table("customers", "time"),
            table("orders", "customer", "count", description="Each date of a sale."),
            table("border_crossings", "recorder_model", "page"),
            table("labevents"),
            table("events", "age"),
            table("data"),
            entity("dashboard", "bi.d1", displayName="Weekly Sales Review"),
        )
        yield catalog


@pytest.mark.parametrize(
    ("text", "expected", "taken"),
    [
        ("bill_lne_data", "bill_line_data", "bill_line_data"),
        ("bill_lien_data", "bill_line_data", "bill_line_data"),
        ("bill lne data", "bill_line_data", "bill_line_data"),
        ("name:bill_linee_data", "bill_line_data", "bill_line_data"),
        ("custmer", "customers orders", "customer"),
        ("acount_id", "books__general_ledger", "account_id"),
        ("weekly sals review", "bi.d1", "Weekly Sales Review"),
        ("ledgr books", "books__general_ledger", "ledger"),
        ("generalledger", "books__general_ledger", None),
        ("oks__general_le", "books__general_ledger", None),
        ("kly Sales Rev", "bi.d1", None),
        ("column:ccount_i", "books__general_ledger", None),
        ("name:ccount_i", "", None),
        # An exact name comes first, and a word that is run together with another comes last.
        ("bill_line_date", "bill_line_date", None),
        ("events", "events labevents", None),
        ("time", "customers books__general_ledger", None),
        # An ordinary word gets no lookalikes.
        ("order", "orders", None),
        ("count", "orders", None),
        ("age", "events", None),
        ("date", "bill_line_date orders", None),
        ('"bill_lne_data"', "", None),
        ("amount -bill_lne_data", "bill_line_data", None),
    ],
)
def test_a_text_finds_these_in_order_and_says_what_was_taken(filled, text, expected, taken):
    result = filled.search(text)
    assert [short(hit.full_name) for hit in result.hits] == expected.split()
    assert [each.taken for each in result.corrections] == ([[taken]] if taken else [])
    assert result.warnings == [f'Took "{taken}" for "{c.typed}".' for c in result.corrections]


def test_a_hit_lists_the_column_that_was_taken(filled):
    assert filled.search("acount_id").hits[0].columns == ["account_id"]


def test_an_index_of_an_older_layout_is_rebuilt(tmp_path, monkeypatch):
    with monkeypatch.context() as older, Catalog.open(tmp_path) as catalog:
        older.setattr("kg.search.index.LAYOUT", 3)
        older.setattr("kg.search.index._spaced_trigrams", lambda letters: "")
        load(catalog, table("general_ledger"))
        assert catalog.search("ralledg").total == 0
    with Catalog.open(tmp_path) as catalog:
        assert catalog.search("ralledg").total == 1


def test_a_name_with_a_slip_is_corrected_whole_after_its_schema(catalog):
    load(catalog, [entity("table", "wh.db.public.bill_line_data"), table("places", "lng")])
    found = catalog.search("public.bill_lne_data")
    assert [hit.name for hit in found.hits] == ["bill_line_data"]
    assert found.warnings == ['Took "bill_line_data" for "bill_lne_data".']
