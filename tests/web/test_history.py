import html
import re

import pytest

from kg import Catalog
from kg.ledger.log import Log
from kg.model.entities import Entity, encode
from kg.model.history import StatedValue, value_dates
from kg.model.model import BUILT_IN
from kg.model.timeline import VersionStamp, steps
from tests.builders import edge, entity, load, table

SQL = "\n".join(f"select amount_{n} from <ledger>" for n in range(800))


@pytest.fixture(scope="module")
def catalog(shared_server):
    with Catalog.open(shared_server.folder) as opened:
        yield opened


@pytest.fixture
def get(shared_server):
    def page(path, **params):
        answer = shared_server.http.get(path, params=params or None)
        assert answer.status_code == 200, answer.text
        return answer.text[answer.text.index("<main") :]

    return page


def text(page):
    page = re.sub("<svg.*?</svg>|<[^>]*>", "", re.sub("<time.*?</time>", "TIME", page))
    return " ".join(html.unescape(page).split())


def entries(page):
    return [*map(text, page.split('<div class="step">')[1:])]


def address(page, pattern):
    found = re.search(pattern.replace("URL", 'href="([^"]*)"'), page)
    return found and html.unescape(found[1])


def test_edit_of_one_line_is_a_few_lines_and_the_rest_unfolds(
    catalog, shared_server, visit, a11y_problems
):
    edited = SQL.replace("amount_400 ", "net_400 ")
    load(catalog, table("long", "id", schemaDefinition=SQL), table("feeds", "id"), source="dbt")
    load(catalog, table("long", "id", schemaDefinition=edited), edge("feeds", "long"), source="dbt")
    catalog.edit("long", tags=["PII.Sensitive"], description="Long. " * 200)
    page = visit(shared_server, "/entity/long/history")
    assert page.locator(".lines").bounding_box()["height"] < 250
    assert page.locator(".lines :is(del, ins)").all_inner_texts() == ["amount_400", "net_400"]
    assert not (first := page.get_by_text("select amount_0 from <ledger>")).is_visible()
    page.get_by_text("397 unchanged lines").click()
    assert first.is_visible()
    page.get_by_text("397 unchanged lines").click()
    page.set_viewport_size({"width": 390, "height": 800})
    assert a11y_problems(page) == []
    page.goto("/entity/long/sources")
    assert page.locator("table").bounding_box()["height"] < 1000
    assert a11y_problems(page) == []
    page.get_by_text("800 lines").click()
    assert page.locator("pre").inner_text() == edited


def test_edges_are_in_the_timeline_with_the_ingestion_that_changed_them(catalog, get):
    def ingest(*edges, description):
        ends = table("up", "a", "b", displayName="Raw orders"), table("down", "a")
        middle = table("mid", "x", "y", description=description)
        load(catalog, *ends, middle, *edges, source="dbt")

    ingest(edge("up", "mid", {"x": ["a"]}), edge("mid", "down"), description="One.")
    ingest(edge("up", "mid", {"x": ["b"], "y": ["a"]}, indirectColumns=["a"]), description="Two.")
    catalog.delete("down")
    removed, changed, created = entries(get("/entity/mid/history"))
    assert "Lineage changed" in removed and "1 edge removed Downstream removed down" in removed
    assert "Updated by dbt Version 2" in changed and "Upstream changed Raw orders" in changed
    assert "Column x: Made from \u2212 a + b Column y: Made from + a" in changed
    assert "Filtered or joined by + a" in changed
    assert "Created by dbt" in created and "2 edges added" in created
    assert "1 column mapped" in created and "Downstream added down" in created
    assert "Downstream changed mid" in entries(get("/entity/up/history"))[0]
    catalog.delete("down", hard=True)
    assert "down" not in " ".join(entries(get("/entity/mid/history"))).lower()


def test_edge_that_a_person_adds_and_removes_is_a_step_each_time(catalog, shared_server, get):
    load(catalog, table("left"), table("right"), source="dbt")
    for form in ({"value": "right"}, {"remove": "right"}, {"value": "right"}):
        shared_server.owner().post("/entity/left", data={"field": "downstream", **form})
    found = [re.findall(r"Downstream (\w+)", each) for each in entries(get("/entity/left/history"))]
    assert found == [["added"], ["removed"], ["added"], []]


def test_merged_entity_brings_its_versions_and_its_edges(catalog, get):
    load(catalog, table("twin", description="Was."), table("reader"), edge("twin", "reader"))
    load(catalog, table("survivor"), source="other")
    catalog.merge("twin", "survivor")
    told = text(get("/entity/survivor/history"))
    assert told.count("which was later merged into this") == 1 and "added reader" in told
    catalog.delete("survivor", hard=True)
    assert not re.search("twin|survivor", text(get("/entity/reader/history")))


def test_pipeline_is_not_taken_for_an_end_of_the_edges_that_it_makes(catalog, get):
    load(catalog, entity("pipeline", "air.job"), table("in"), table("out"))
    load(catalog, edge("in", "out", pipeline=["air.job"]))
    assert "edge" not in text(get("/entity/air.job/history"))


def test_pages_hold_each_step_once_whatever_is_written_meanwhile(catalog, get):
    load(catalog, table("paged"), *(table(f"paged{n}") for n in range(22)), source="first")
    for n in range(22):
        catalog.edit("paged", description=f"Edit {n}.")
        load(catalog, edge("paged", f"paged{n}"), source="jobs")
    pages = [get("/entity/paged/history")]
    catalog.edit("paged", description="Meanwhile.")
    while older := address(pages[-1], 'rel="next" URL'):
        pages.append(get(older))
    found = [re.search(r"Version \d+|paged\d+", e)[0] for page in pages for e in entries(page)]
    wanted = [each for n in range(22) for each in (f"Version {n + 2}", f"paged{n}")]
    assert found == [*wanted[::-1], "Version 1"]
    assert entries(get(address(pages[2], 'rel="prev" URL'))) == entries(pages[1])
    assert "no change that old" in get("/entity/paged/history", before=1)


def test_many_edges_are_counted_and_only_those_shown_are_read(catalog, get, monkeypatch):
    names = [f"spoke{n}" for n in range(230)]
    load(catalog, table("hub"), *map(table, names), *(edge("hub", each) for each in names))
    read, original = [], Log.versions
    monkeypatch.setattr(Log, "versions", lambda log, row: read.append(row) or original(log, row))
    [only] = entries(page := get("/entity/hub/history"))
    assert ("230 edges added" in only, len(read)) == (True, 7)
    listed, following = [], address(page, "URL>Show all 230 edges")
    while following:
        listed += re.findall(r"spoke\d+", text(page := get(following)))
        following = address(page, 'rel="next" URL')
    assert sorted(listed) == sorted(names)


@pytest.mark.parametrize(
    ("later", "count"),
    [
        (VersionStamp(2, "e", "created", 5_000, "dbt", True), 1),
        (VersionStamp(2, "e", "created", 600_000, "dbt", True), 2),
        (VersionStamp(1_000_000, "e", "created", 600_000, "dbt", True), 1),
        (VersionStamp(2, "e", "created", 5_000, "crawl", True), 2),
        (VersionStamp(2, "t", "updated", 5_000, "dbt", False), 2),
    ],
)
def test_edges_join_the_step_before_only_if_the_same_write_may_have_made_them(later, count):
    assert len(steps([later, VersionStamp(1, "t", "created", 0, "dbt", False)], bool)) == count


def test_two_edits_of_a_person_are_two_steps(catalog, get):
    load(catalog, table("kept"), table("dropped"), edge("dropped", "kept"))
    catalog.edit("kept", description="Ours.")
    catalog.delete("dropped")
    removal, edit, _ = entries(get("/entity/kept/history"))
    assert "1 edge removed" in removal and "Ours." not in removal
    assert "Ours." in edit and "edge" not in edit


def test_sources_say_who_said_what_and_since_when(catalog, get):
    load(catalog, entity("team", "t7", displayName="Payments"))
    load(catalog, table("told", "id", description="From dbt.", owners=["t7"]), source="dbt")
    load(catalog, table("told", tags=["Tier.Tier1"]), source="crawl")
    for number in range(3):
        catalog.edit("told", description=f"Edit {number}.", remove_tags=["Tier.Tier1"])
    said = text(page := get("/entity/told/sources"))
    assert "Edit 2. People's edits since TIME Description From dbt. dbt overruled since" in said
    assert "Tags Tier 1 crawl overruled" in said and "Takes away Tier 1 People's edits" in said
    assert "Owners Payments dbt" in said and "dbt Lists it Last ran TIME" in said
    assert page.count("<time") == 6
    assert "From dbt." not in get("/entity/told/sources", source="crawl")


def test_sources_keep_a_columns_fields_together(catalog, get):
    columns = ({"name": name, "dataTypeDisplay": "text"} for name in ("one", "two"))
    load(catalog, table("grouped", *columns), source="dbt:shop:postgres")
    catalog.edit("grouped.one", description="Mine.")
    said = text(get("/entity/grouped/sources")).replace(" since TIME", "")
    assert "Column one Full data type text dbt Description Mine. People's edits Column two" in said


def test_value_is_dated_by_the_version_that_brought_it_into_or_out_of_force():
    kind = BUILT_IN.types["table"]
    versions = [
        Entity("t", kind, version=n, updated_at=n * 10, encoded=encode({"description": said}))
        for n, said in ((4, "New."), (3, "New."), (2, "Old."), (1, "Old."))
    ]
    stated = [StatedValue(("description",), "s", v, v != "New.") for v in ("New.", "Old.", "No.")]
    assert value_dates(stated, versions) == [(30, True), (30, True), None]
    assert value_dates(stated, versions[:2]) == [(30, False), None, None]


def test_neither_tab_shows_a_secret_or_a_value_of_data(catalog, get):
    for secret in ("hunter2", "hunter3"):
        profile = {"columns.email.profile": {"min": secret, "nullCount": len(secret)}}
        sample = {"columns": ["email"], "rows": [[secret]]}
        load(
            catalog,
            entity("databaseService", "safe", connection={"password": secret}),
            table("profiled", "email", sampleData=sample, toolData=profile),
            edge("profiled", "profiled", description=secret[-1]) | {"toolData": {"x": secret}},
        )
    for name in ("safe", "profiled"):
        timeline = get(f"/entity/{name}/history")
        assert "Version 2" in timeline
        step = get(address(timeline, 'class="when" URL'))
        assert "hunter" not in timeline + step + get(f"/entity/{name}/sources")


def test_a_task_is_known_by_its_display_name(catalog, get):
    for description in ("Old.", "New."):
        task = {"name": "x1.t9", "displayName": "Load", "description": description}
        load(catalog, entity("pipeline", "airflow.nightly", tasks=[task]))
    for tab in ("history", "sources"):
        assert "Task Load" in text(get(f"/entity/airflow.nightly/{tab}"))
