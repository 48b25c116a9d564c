"""`check` on entity files."""

import pytest

from kg import UnreadableError
from kg.checking.narrowing import is_narrowed
from kg.formats.sql_types import type_fields
from tests.builders import edge, entity, load, table
from tests.checking.projects import breaks

ADDRESS = {"name": "address", "children": [{"name": "city"}, {"name": "zip"}]}
FILES = {
    "orders": table("orders", {"name": "id", "dataType": "BIGINT"}, "total", ADDRESS),
    "sales": table("sales", "id", "total"),
    "edge": edge("orders", "sales", {"id": ["id"], "total": ["wh.db.public.orders.total"]}),
    "board": entity("dashboard", "bi.board"),
    "shown": edge("sales", "dashboard:bi.board"),
    "topic": entity(
        "topic",
        "bus.events",
        consumers=["mailer"],
        messageSchema={"schemaFields": [{"name": "a"}, {"name": "b"}]},
    ),
}
NO_TOTAL = {"orders": table("orders", "id", ADDRESS)}
NO_B = {"messageSchema": {"schemaFields": [{"name": "a"}]}}


def check(catalog, changes, **options):
    return catalog.check([*filter(None, (FILES | changes).values())], **options)


@pytest.fixture
def stored(catalog):
    load(catalog, [*FILES.values()])
    return catalog


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, {}),
        ({"orders": table("orders", "ID", "total", ADDRESS, "more")}, {}),
        (NO_TOTAL, {"orders.total": ("dropped", ["bi.board", "sales.total"])}),
        (NO_TOTAL | {"edge": edge("orders", "sales", {"id": ["id"]})}, {"orders.total": ("dropped", [])}),
        (NO_TOTAL | {"edge": edge("orders", "sales", {"id": ["id"]}, partial=True)}, {"orders.total": ("dropped", ["bi.board", "sales.total"])}),
        (NO_TOTAL | {"shown": None}, {"orders.total": ("dropped", ["sales.total"])}),
        ({"orders": table("orders", {"name": "id", "dataType": "INT"}, "total", ADDRESS)}, {"orders.id": ("narrowed", ["bi.board", "sales.id"])}),
        ({"orders": table("orders", "id", "total", ADDRESS | {"children": [{"name": "city"}]})}, {"address.zip": ("dropped", [])}),
        ({"orders": table("orders", "id", "total")}, {"orders.address": ("dropped", [])}),
        ({"orders": None}, {"public.orders": ("dropped", ["bi.board", "public.sales"])}),
        ({"orders": None, "edge": None}, {"public.orders": ("dropped", [])}),
        ({"topic": FILES["topic"] | NO_B}, {"events.b": ("dropped", ["mailer"])}),
        ({"topic": entity("topic", "bus.events", **NO_B)}, {"events.b": ("dropped", [])}),
    ],
    ids=range(13),
)  # fmt: skip
def test_a_change_breaks_those_that_go_on_using_what_it_drops(stored, changes, expected):
    assert breaks(check(stored, changes, source="files", sync=True)) == expected


def test_only_a_sync_drops_what_is_left_out(stored):
    assert breaks(check(stored, {"orders": None})) == {}
    assert check(stored, NO_TOTAL | {"edge": None}).passed is False


def test_what_another_source_says_is_not_the_files_to_end_or_to_drop(stored):
    load(stored, table("orders", "id", "total", ADDRESS, "crawled"), FILES["edge"], source="crawl")
    assert breaks(check(stored, {})) == {}
    assert not check(stored, NO_TOTAL | {"edge": edge("orders", "sales", {"id": ["id"]})}).passed


def test_a_record_that_cannot_be_read_is_not_checked_and_drops_nothing(stored):
    report = check(
        stored, {"orders": {"entityType": "tabel"}}, source="files", sync=True, strict=True
    )
    assert (report.breaking, len(report.unchecked), report.passed) == ([], 2, False)


@pytest.mark.parametrize(
    ("waiver", "passed"),
    [
        ("orders.total", True),
        ("orders", True),
        ("orders.id", False),
        ("wh", False),
        ("nothing", False),
    ],
)
def test_a_break_is_waived_by_its_name_or_its_tables(stored, waiver, passed):
    report = check(stored, NO_TOTAL, waive=waiver)
    assert (report.passed, len(report.waived), len(report.warnings)) == (
        passed,
        int(passed),
        int(not passed),
    )


def test_new_dependants_of_what_is_deprecated_are_warned_of(catalog):
    old = table("old", "id", {"name": "fax", "deprecated": True, "deprecationNote": "Use email."})
    gone = entity("topic", "bus.gone", deprecated=True, consumers=["known"])
    load(catalog, old, gone, table("report", "x"), edge("old", "report", {"x": ["id"]}))
    report = catalog.check(
        edge("old", "report", {"x": ["fax"]}), gone | {"consumers": ["known", "new"]}
    )
    assert [(each.entity, each.message) for each in report.warnings] == [
        ("new", "it would depend on bus.gone, which is deprecated."),
        (
            "wh.db.public.report",
            "it would depend on wh.db.public.old.fax, which is deprecated. Use email.",
        ),
    ]


WIDER = [
    ("smallint", "int"),
    ("int", "numeric(12,2)"),
    ("int", "double"),
    ("numeric(10,2)", "numeric(12,4)"),
    ("numeric(10,2)", "numeric"),
    ("float", "double"),
    ("varchar(10)", "varchar(20)"),
    ("char(2)", "text"),
    ("date", "timestamp"),
    ("timestamp", "timestamptz"),
]
ALIKE = [
    ("varchar(16777216)", "text"),
    ("number(38,0)", "number"),
    ("int", "no_such_type"),
    ("jsonb", "variant"),
]
OTHER = [
    ("int", "text"),
    ("bigint", "double"),
    ("numeric(10,2)", "numeric(10,4)"),
    ("boolean", "int"),
]


@pytest.mark.parametrize(
    ("pair", "narrowed"),
    [
        *((p, [False, True]) for p in WIDER),
        *((p, [False, False]) for p in ALIKE),
        *((p, [True, True]) for p in OTHER),
    ],
    ids=str,
)
def test_a_type_is_narrowed_if_it_loses_values(pair, narrowed):
    first, second = map(type_fields, pair)
    assert [is_narrowed(first, second), is_narrowed(second, first)] == narrowed


def test_a_use_that_the_change_adds_and_a_misspelt_field_hide_nothing(stored):
    adds = {
        "orders": table("orders", "id", "total"),
        "more": edge("orders", "new", {"x": ["address"]}),
    }
    assert breaks(check(stored, adds)) == {"orders.address": ("dropped", ["public.new"])}
    assert not check(stored, {"orders": NO_TOTAL["orders"] | {"descripton": "x"}}).passed
    with pytest.raises(UnreadableError, match="nothing to check"):
        stored.check([])
