"""`check` on entity files."""

import sqlite3
from contextlib import closing

import pytest

from kg import UnreadableError
from kg.check.changes import is_narrowed
from kg.model.data_types import type_fields
from tests.builders import edge, entity, load, table
from tests.check.projects import breaks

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
def test_a_change_breaks_dependants_that_still_use_what_it_drops(stored, changes, expected):
    assert breaks(check(stored, changes, source="files", sync=True)) == expected


def test_only_a_sync_drops_what_is_left_out(stored):
    assert breaks(check(stored, {"orders": None})) == {}
    assert check(stored, NO_TOTAL | {"edge": None}).passed is False


def test_files_do_not_drop_what_another_source_states(stored):
    load(stored, table("orders", "id", "total", ADDRESS, "crawled"), FILES["edge"], source="crawl")
    assert breaks(check(stored, {})) == {}
    assert not check(stored, NO_TOTAL | {"edge": edge("orders", "sales", {"id": ["id"]})}).passed


def test_a_record_that_cannot_be_read_is_not_checked_and_drops_nothing(stored):
    report = check(stored, {"orders": {"entityType": "tabel"}}, source="files", sync=True)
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


def test_new_dependants_of_what_is_deprecated_get_a_warning(catalog):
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


def test_a_new_use_and_a_misspelt_field_do_not_hide_a_break(stored):
    adds = {
        "orders": table("orders", "id", "total"),
        "more": edge("orders", "new", {"x": ["address"]}),
    }
    assert breaks(check(stored, adds)) == {"orders.address": ("dropped", ["public.new"])}
    assert not check(stored, {"orders": NO_TOTAL["orders"] | {"descripton": "x"}}).passed
    with pytest.raises(UnreadableError, match="nothing to check"):
        stored.check([])


@pytest.mark.parametrize("board", [FILES["board"], None])
def test_a_renamed_table_breaks_the_dashboard_whatever_its_edge_says(stored, board):
    renamed = {
        "sales": table("revenue", "id", "total"),
        "edge": edge("orders", "revenue"),
        "board": board,
        "shown": board and edge("revenue", "dashboard:bi.board"),
    }
    found = breaks(check(stored, renamed, source="files", sync=True))
    assert found["public.sales"] == ("dropped", ["bi.board"])


NINE = [f"c{n}" for n in range(9)]


def described(*columns, **more):
    return [{"name": each, "description": "Told."} | more for each in columns]


@pytest.fixture
def crawled(catalog, tmp_path):
    with closing(sqlite3.connect(tmp_path / "db.sqlite")) as database:
        database.execute(f"CREATE TABLE wide ({' TEXT, '.join(NINE)} TEXT)")
        database.execute("CREATE VIEW report AS SELECT c8 FROM wide")
    assert catalog.crawl(f"sqlite:///{tmp_path / 'db.sqlite'}").refused == []
    return catalog


def wide(catalog, columns):
    return table(catalog.get("wide")["fullyQualifiedName"], *columns)


@pytest.mark.parametrize("has_annotated", [False, True])
@pytest.mark.parametrize(
    ("columns", "drops"),
    [
        (described("c0", "c1"), False),
        (described("c0", "c1", "c2", dataType="TEXT"), False),
        (described(*NINE[:8]), False),
        (NINE[:8], True),
        ([*described("c0", "c1"), *NINE[2:8]], True),
        (described(*NINE[:8], dataType="TEXT"), True),
    ],
    ids=range(6),
)
def test_a_record_annotates_some_columns_or_lists_all(crawled, has_annotated, columns, drops):
    if has_annotated:
        load(crawled, wide(crawled, described("c0")))
    report = crawled.check(wide(crawled, columns), strict=True)
    assert breaks(report) == ({"wide.c8": ("dropped", ["report.c8"])} if drops else {})
    assumed = report.breaking[0].details[0] if drops else report.warnings[0].message
    assert (report.passed, "record was taken to" in assumed) == (not drops, True)


def test_a_file_drops_the_column_that_it_listed_and_no_longer_does(crawled):
    load(crawled, wide(crawled, described("c0", "c8")))
    unchanged = crawled.check(wide(crawled, described("c0", "c8")))
    assert (unchanged.breaking, unchanged.warnings) == ([], [])
    report = crawled.check(wide(crawled, described("c0")))
    assert breaks(report) == {"wide.c8": ("dropped", ["report.c8"])}


def test_an_annotating_source_neither_drops_an_asset_nor_keeps_it(stored):
    load(stored, table("orders", *described("id")), table("notes"), source="steward")
    assert stored.check(table("notes"), source="steward", sync=True).breaking == []
    assert "public.orders" in breaks(check(stored, {"orders": None}, source="files", sync=True))


def test_a_column_that_is_only_read_has_a_dependant(catalog):
    reading = edge("orders", "sales", {"id": ["id"]}, readColumns=["total"])
    load(catalog, FILES["orders"], FILES["sales"], reading)
    for change in ([], [reading]):
        report = catalog.check(NO_TOTAL["orders"], change)
        assert breaks(report) == {"orders.total": ("dropped", ["public.sales"])}
    assert catalog.check(NO_TOTAL["orders"], edge("orders", "sales", {"id": ["id"]})).passed


def test_a_table_with_a_foreign_key_is_a_dependant_until_the_key_goes(catalog):
    key = {"constraintType": "FOREIGN_KEY", "columns": ["id"]}
    key["referredColumns"] = ["wh.db.public.orders.total"]
    lines = table("lines", "id", tableConstraints=[key])
    load(catalog, FILES["orders"], lines, table("beyond"), edge("lines", "beyond"))
    for change in ([], [lines]):
        report = catalog.check(NO_TOTAL["orders"], change)
        assert breaks(report) == {"orders.total": ("dropped", ["public.lines"])}
    assert catalog.check(NO_TOTAL["orders"], table("lines", "id")).passed


def test_names_that_the_catalog_lacks_do_not_pass(stored):
    mistyped = table("ordrs", "id")
    assert not stored.check(mistyped).passed
    assert not stored.check(table("orders"), source="other").passed
    assert stored.check(mistyped, waive=["wh.db.public.ordrs"]).passed
    assert check(stored, {"new": table("new", "id")}, strict=True).passed
    report = check(stored, {"orders": None}, source="fils", sync=True)
    assert [each.entity for each in report.unchecked] == ["fils"]


@pytest.mark.parametrize("options", [{}, {"source": "files", "sync": True}], ids=str)
@pytest.mark.parametrize(
    "files",
    [{}, {"a.json": "[]"}, {"a.yaml": "# Later."}, {"a.ttl": "<urn:a> <urn:b> 1 ."}],
    ids=str,
)
def test_files_without_records_do_not_pass(stored, tmp_path, files, options):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(UnreadableError, match="nothing to check"):
        stored.check(tmp_path, **options)
