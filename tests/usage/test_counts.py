"""How counts add up, what they follow, and where they are shown."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kg import Catalog, NotFoundError, UsageError
from kg.model import usage
from kg.model.records import Record
from kg.model.usage import DAY, EVERY_COLUMN, date_of, today
from kg.usage.window import Window
from tests.builders import entity, full, json_lines, load, table
from tests.ledgers import ledger_bytes
from tests.usage.logs import at, count, covering, use

pytestmark = pytest.mark.usefixtures("clock")


@pytest.fixture
def catalog(catalog):
    load(catalog, table("orders", "id", "email", "note"), table("other", "id"))
    return catalog


def reads(parts):
    return {each.name: each.reads for each in parts}


def test_counts_are_kept_by_day_user_and_column_without_versions_or_events(catalog):
    events = catalog.events().cursor
    count(
        catalog,
        use("orders", "ID", times=[at(2), at(1), at(1, 13)]),
        use("orders", columns=EVERY_COLUMN, user="bob"),
        use("orders", "note", kind="write", user="etl"),
        use("orders", "id", times=[at(31)]),
    )
    found = catalog.usage("orders")
    assert (found.reads, found.writes, found.last_read) == (4, 1, date_of(today() - 1))
    assert [(day.reads, day.writes) for day in found.days] == [(1, 0), (3, 1)]
    assert reads(found.users) == {"ann": 3, "bob": 1, "etl": 0}
    assert reads(found.columns) == {"id": 4, "email": 1, "note": 1}
    assert reads(catalog.usage("orders.email").users) == {"bob": 1}
    assert (catalog.usage("orders.note").writes, catalog.usage("orders", days=31).reads) == (1, 5)
    assert reads(catalog.usage("wh.db").assets) == {full("orders"): 4, full("other"): None}
    assert (catalog.get("orders")["version"], catalog.events().cursor) == (1, events)


def test_no_reads_is_zero_only_where_a_log_covers_every_day(catalog):
    count(catalog, covering(days=29))
    assert (catalog.usage("other").reads, catalog.usage("other", days=29).reads) == (None, 0)


@given(
    st.lists(st.integers(0, 60), min_size=1, max_size=30),
    st.lists(st.tuples(st.integers(0, 60), st.integers(0, 20)), max_size=8),
)
def test_pieces_of_a_log_in_any_order_never_count_a_query_twice(times, pieces):
    tally, seen = usage.Tally(), set()
    for start, length in pieces:
        if piece := sorted(t for t in times if start <= t <= start + length):
            tally = tally.with_queries([(use("orders"), piece)])
            seen.update(piece)
        assert tally.counts["read"] == sum(t in seen for t in times)


def test_files_that_split_the_same_hours_or_second_add_up_in_separate_commands(catalog, tmp_path):
    def ingest(*queries):
        lines = [{"sql": f"select {c} from orders", "time": at(1, hour)} for c, hour in queries]
        catalog.ingest(json_lines(tmp_path / "log.jsonl", lines), dialect="postgres", service="wh")
        return catalog.usage("orders").reads

    one, other = [("id", 1), ("id", 3), ("id", 5)], [("id", 2), ("id", 4), ("email", 5)]
    assert [ingest(*each) for each in (one, other, one, other, one + other)] == [3, 6, 6, 6, 6]


def every(minutes, days, hours=range(24)):
    return [at(day, h) + m * 60_000 for day in days for h in hours for m in range(1, 60, minutes)]


WEEK, OFFICE = range(8), range(9, 18)


@pytest.mark.parametrize(
    ("files", "days"),
    [
        ([every(20, WEEK)], 7),
        ([every(20, [day]) for day in WEEK], 7),
        ([every(1, [1], [9])], 0),
        ([every(1, WEEK, [9])], 0),
        ([every(1, [day], [9]) for day in WEEK], 0),
        ([every(20, [7, 6, 5, 3, 2, 1])], 6),
        ([every(20, [3], range(15)), every(20, [2, 1])], 2),
        ([every(20, [7, 6, 5, 2, 1], OFFICE)], 7),
        ([every(20, [7, 1], OFFICE)], 0),
    ],
    ids=["whole", "daily", "an hour", "a sample", "samples", "a hole", "cut", "a weekend", "ends"],
)
def test_a_file_covers_only_the_days_that_it_has_whole(catalog, tmp_path, files, days):
    for times in files:
        lines = [{"sql": "select id from orders", "time": time} for time in times]
        catalog.ingest(json_lines(tmp_path / "log.jsonl", lines), dialect="postgres", service="wh")
    assert catalog.usage("other", days=7).covered_days == days


def test_a_day_is_covered_when_its_pieces_meet_and_never_ahead_of_time(catalog, clock):
    for start, end, days in (0, 9, 0), (10, 24, 0), (9, 10, 1), (24, 72, 1):
        count(catalog, usage.Coverage("wh", "log", at(1, start), at(1, end)))
        assert catalog.usage("other").covered_days == days
    clock.now += 3 * DAY
    assert catalog.usage("other").covered_days == 1


def test_a_repeat_changes_nothing_an_increment_adds_and_sources_are_not_summed(catalog):
    for hours, expected in ([1, 2], 2), ([1, 2], 2), ([2, 3], 3), ([9], 4), ([1, 1, 2, 3, 9], 5):
        count(catalog, use("orders", "id", times=[at(1, hour) for hour in hours]))
        assert catalog.usage("orders").reads == expected
    count(catalog, use("orders", columns=None, source="hub", each=3, times=[at(1), at(2)]))
    found = catalog.usage("orders")
    assert (found.reads, reads(found.users), found.sources) == (8, {"ann": 8}, ["hub", "log"])
    catalog.remove_source("log")
    assert catalog.usage("orders").reads == 6


def test_what_cannot_be_counted_is_reported(catalog):
    report = count(catalog, use("absent"), use("orders", times=[at(1), at(1) * 1000]))
    assert [each.message.partition(" was left")[0] for each in report.warnings] == [
        f"Usage of {full(name)}" for name in ("absent", "orders")
    ]
    assert catalog.usage("orders").reads == 1
    with pytest.raises(UsageError, match="1 to 3,660 days"):
        catalog.usage("orders", days=0)
    with pytest.raises(UsageError, match="not an asset"):
        catalog.usage("PII.Sensitive")


def test_counts_follow_renames_and_merges(catalog):
    def observed(**ids):
        return Record(table("crawled", *ids), source="crawl", observed=at(0), stable_ids=ids)

    old = use("crawled", "a")
    count(catalog, observed(a="1"), old, use("other", "id"), use("orders", "id"))
    count(catalog, observed(b="1"))
    count(catalog, old)
    count(catalog, observed(b="1", a="2"))
    assert reads(catalog.usage("crawled").columns) == {"b": 1, "a": None}
    catalog.rename("orders", "sales")
    catalog.merge("other", "sales")
    assert catalog.usage("sales").reads == 2
    count(catalog, use("other", "id", times=[at(2)]), use("orders", "id", times=[at(3)]))
    assert catalog.usage("sales.id").reads == 4


def test_query_users_are_shown_as_the_catalogs(catalog):
    load(catalog, entity("user", "Ann Lee", email="ann@shop.org"), entity("user", "bob"))
    load(catalog, *(entity("user", f"cy{n}", email=f"cy@{n}.org") for n in (1, 2)))
    catalog.rename("user:bob", "robert")
    count(catalog, *(use("orders", user=name) for name in ("ANN", "ann@shop.org", "BOB", "cy")))
    count(catalog, use("orders", user="Ann@shop.org", source="hub"))
    users = catalog.usage("orders").users
    assert [(u.name, u.reads, bool(u.id), u.email) for u in users] == [
        ("Ann Lee", 2, True, "ann@shop.org"),
        ("cy", 1, False, None),
        ("robert", 1, True, None),
    ]


def test_a_merged_users_queries_are_the_survivors_and_are_erased_with_them(catalog):
    load(catalog, *(entity("user", name, email=f"{name}@shop.org") for name in ("ann", "lee")))
    count(catalog, *(use("orders", user=name) for name in ("ann", "lee", "lee@shop.org")))
    catalog.merge("user:lee", "user:ann")
    assert reads(catalog.usage("orders").users) == {"ann": 3}
    catalog.delete("user:ann", hard=True)
    assert reads(catalog.usage("orders").users) == {"(erased)": 3}


def test_a_large_file_of_usage_counts_again_after_its_source_was_removed(catalog, tmp_path):
    named = {"type": "table", "fullyQualifiedName": full("orders")}
    day = {"date": date_of(today() - 1), "dailyStats": {"count": 4}}
    file = json_lines(tmp_path / "usage.jsonl", [{"entity": named, "usage": [day] * 6000}])
    for _ in range(2):
        catalog.ingest(file, source="counts")
        assert catalog.usage("orders").reads == 4
        catalog.remove_source("counts")


def test_erasing_a_user_takes_their_name_off_the_counts_for_good(tmp_path):
    with Catalog.open(tmp_path) as catalog:
        load(catalog, table("orders", "id"), entity("user", "z", email="zebedee@shop.org"))
        log = [use("orders", "id", user=name) for name in ("ZEBEDEE", "zebedee@shop.org", "ann")]
        count(catalog, *log)
        catalog.delete("user:z", hard=True)
        count(catalog, *log)
        assert reads(catalog.usage("orders").users) == {"(erased)": 2, "ann": 1}
    assert b"zebedee" not in ledger_bytes(tmp_path).lower()


def test_erasing_an_asset_deletes_its_counts(catalog):
    same = table("brief", "id", id="0190a000-0000-7000-8000-000000000001")
    load(catalog, same)
    count(catalog, use("brief"), covering(full("brief")))
    catalog.delete("brief", hard=True)
    with pytest.raises(NotFoundError):
        catalog.usage("brief")
    load(catalog, same)
    assert (catalog.usage("brief").reads, catalog.usage("brief").sources) == (None, [])


def test_expired_days_are_no_longer_covered(catalog):
    count(catalog, covering(), use("orders", times=[at(20)]), use("other", times=[at(5)]))
    catalog.set_retention("usage", "10d")
    assert catalog.apply_retention().expired["usage"] == 21
    assert [catalog.usage(name).reads for name in ("orders", "other")] == [None, 1]
    assert catalog.unused().unused == [] != catalog.unused(days=10).unused


def ranked(catalog, text):
    return [hit.full_name for hit in catalog.search(text).hits]


@pytest.mark.parametrize("most_ranked", [2, 300])
def test_search_ranks_by_use_at_once_but_a_better_match_wins(
    catalog, clock, monkeypatch, most_ranked
):
    monkeypatch.setattr("kg.search.ranking._MOST_RANKED", most_ranked)
    twins = [full("orders"), "wh.db.old.orders"]
    load(catalog, table(twins[1], "id", "email", "note"), table("notes", description="Of orders"))
    count(catalog, use("notes", each=10**6))
    for number, first in enumerate([*twins, twins[0]], 1):
        count(catalog, use(first, each=4**number))
        assert ranked(catalog, "orders")[::2] == [first, full("notes")]
    clock.now += 31 * DAY
    count(catalog, use(twins[1], times=[at(-31)]))
    assert ranked(catalog, "orders")[0] == twins[1]


def test_sparql_sees_counts_at_once_and_after_a_restore(catalog, tmp_path):
    def ask(where, of=catalog):
        return [
            tuple(map(str, row.values()))
            for row in of.sparql(f"SELECT ?a ?b {{ {where} }} ORDER BY ?a").rows
        ]

    counts = "[] rdfs:label ?a ; cg:readCount ?b"
    assert ask(counts) == []
    load(catalog, entity("user", "ann"))
    count(catalog, use("orders", "email", each=2), use("orders", user='"> .'))
    assert ask(counts) == [("email", "2"), ("orders", "3")]
    assert ask("[] rdfs:label ?a ; cg:readBy/rdfs:label ?b") == [
        ("email", "ann"),
        ("orders", "ann"),
    ]
    assert ask("[] a om:Table ; cg:readerName ?a")[0][0] == '"> .'
    daily = "[] cg:dailyUsage [ cg:usageDate ?a ; cg:dayReads ?b ]"
    assert ask(daily) == [(date_of(today() - 1), "3")]
    count(catalog, covering())
    assert ("other", "0") in ask(counts)
    with pytest.raises(UsageError, match="cg:readCount cannot be read as of"):
        catalog.sparql(f"ASK {{ {counts} }}", as_of="now")
    catalog.backup(tmp_path / "all.backup")
    Catalog.restore(tmp_path / "all.backup", tmp_path / "data")
    with Catalog.open(tmp_path / "data") as restored:
        assert restored.rebuild().consistent
        assert ask(counts, restored) == ask(counts)


def test_after_an_edit_sparql_reads_only_the_edited_assets_counts(catalog, monkeypatch):
    def readers():
        found = catalog.sparql("SELECT ?a ?b { [] rdfs:label ?a ; cg:readerName ?b } ORDER BY ?a")
        return [" ".join(row.values()) for row in found.rows]

    count(catalog, use("orders", "id"), use("other"))
    assert readers() == ["id ann", "orders ann", "other ann"]
    read, counts = [], Window.counts
    monkeypatch.setattr(Window, "counts", lambda w, e: read.append(e.full_name) or counts(w, e))
    load(catalog, table("orders", "email"))
    catalog.sparql("ASK { [] a om:Table }")
    assert read == []
    assert (readers(), read) == (["orders ann", "other ann"], [full("orders")])
    load(catalog, entity("user", "Ann"))
    assert readers() == ["orders Ann", "other Ann"]


def test_impact_and_check_name_those_who_query_a_column(cli, tmp_path):
    with Catalog.open(tmp_path / ".catagraph") as catalog:
        load(catalog, table("orders", "id", "email"), entity("user", "ann", email="a@shop.org"))
        vague = use("orders", columns=None, user="cy")
        count(catalog, use("orders", "email", each=2), use("orders", "id", user="bob"), vague)
        assert catalog.impact("orders.email", as_of="now").queried_by == ()
        assert reads(catalog.impact("wh.db").queried_by) == {"ann": 2, "bob": 1, "cy": 1}
    day = date_of(today() - 1)
    lines = [
        f"ann  2 reads, last on {day}                         a@shop.org",
        f"cy   1 read of the table, last on {day} (possible)",
    ]
    assert cli("impact", "orders.email").out.splitlines()[-2:] == [f"  {each}" for each in lines]
    change = json_lines(tmp_path / "change.jsonl", [table("orders", "id")])
    told = cli("check", change).out
    assert all(f"queried by {each}" in told for each in lines)
    assert "1 break of what people query directly" in told
    assert "queried by `ann`: 2 reads" in cli("check", change, "--format", "markdown").out
    cli("check", change, "--strict", code=1)
    cli("check", change, "--strict", "--waive", "orders.email")


@pytest.mark.sqlite  # It chooses its database itself.
def test_another_node_sees_counts_at_once(postgres, key, tmp_path):
    url, twin = postgres.database(), "wh.db.zzz.orders"
    with (
        Catalog.open(tmp_path / "a", ledger=url) as a,
        Catalog.open(tmp_path / "b", ledger=url) as b,
    ):
        load(a, table("orders"), table(twin))
        for reads, name in ((1, twin), (9, full("orders"))):
            count(a, use(name, each=reads))
            assert ranked(b, "orders")[0] == name
            assert len(b.sparql(f"SELECT * {{ ?table cg:readCount {reads} }}").rows) == 1
