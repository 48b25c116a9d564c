"""What a picture shows, and that it says what it leaves out."""

import random
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from kg import Catalog, UsageError
from kg.ledger.ledger import Ledger
from kg.model import icons, identity
from kg.model.scenes import Badges, ColumnLine, ControlBar, PictureOptions, PipelineLine
from kg.operations.base import Session
from kg.operations.lineage import GetScene
from kg.pictures import composition, selection, svg
from kg.progress import silent
from kg.runtime.opening import open_store
from tests.builders import EVERYTHING, ROOT, SHOP, edge, entity, load, shared, table

NEAR = PictureOptions(depth=1)


class Reader:
    """Looks at a catalog's pictures, and uses their controls."""

    def __init__(self):
        self.session = Session(open_store(None, silent))
        self.catalog = Catalog(self.session)

    def look(self, ref, options=NEAR, column=None):
        if column:
            iri = identity.iri(self.catalog.get(ref)["id"], column.split("."))
            options = options.tracing(iri)
        self.ref, self.scene = ref, self.session.run(GetScene(ref, options))
        return self

    def use(self, hint):
        bars = [each for line in self.lines(ControlBar) for each in line.controls if each]
        controls = [*bars, *(line.control for line in self.lines(ColumnLine))]
        [control] = [each for each in controls if each.hint.startswith(hint)]
        return self.look(self.ref, control.leads_to)

    def lines(self, kind):
        return [line for box in self.scene.boxes for line in box.lines if isinstance(line, kind)]

    @property
    def titles(self):
        return [box.title for box in self.scene.boxes]

    @property
    def links(self):
        titles = {box.name: box.title for box in self.scene.boxes}
        return {(titles[each.start[0]], titles[each.end[0]]) for each in self.scene.links}

    @property
    def highlighted(self):
        columns = [line for line in self.lines(ColumnLine) if line.highlight]
        return {line.name.removeprefix(identity.SCHEME) for line in columns}


@pytest.fixture
def reader():
    with (opened := Reader()).catalog:
        yield opened


def texts(drawn):
    return [each.text for each in ElementTree.fromstring(drawn).findall(".//{*}text")]


def test_sides_expand_and_collapse_one_by_one(reader):
    load(reader.catalog, SHOP)
    first = reader.look("fact_orders").titles
    assert first == ["fact_orders", "orders.created", "customer_value", "daily_revenue"]
    assert reader.use("Show 1 more asset downstream of daily_revenue").titles == [*first, "sales"]
    assert len(reader.use("Show 3 more assets downstream of orders.created").titles) == 8
    assert "sales" not in reader.use("Hide what is downstream of fact_orders").titles


def test_a_pipeline_is_shown_and_not_traversed(reader):
    made = [edge(a, b, pipeline="air.dag") for a, b in ("ab", "cd")]
    load(reader.catalog, *map(table, "abcd"), entity("pipeline", "air.dag"), *made)
    assert reader.look("a", PictureOptions()).titles == ["a", "b"]
    [maker], [link] = reader.lines(PipelineLine), reader.scene.links
    assert (maker.label, link.end[1]) == ("dag", maker.name)
    assert reader.look("dag").links == {("a", "dag"), ("c", "dag"), ("dag", "b"), ("dag", "d")}


def cyclic_graph(seed):
    chance, names = random.Random(seed), [f"t{seed}_{n}" for n in range(7)]
    edges = []
    for ends in {tuple(chance.choices(names, k=2)) for _ in range(9)}:
        own = random.Random(repr(ends))
        mapping = {to: own.sample("xyz", own.randint(1, 2)) for to in own.sample("xyz", 2)}
        details = {"indirectColumns": own.sample("xyz", own.random() < 0.3)}
        edges.append(edge(*ends, mapping, **details) if own.random() < 0.8 else edge(*ends))
    return names[0], [*(table(name, *"xyz") for name in names), *edges]


def test_pictures_agree_with_lineage_and_impact_on_graphs_with_cycles(reader):
    catalog = reader.catalog
    for seed in range(20):
        root, records = cyclic_graph(seed)
        load(catalog, records)
        for depth in (1, 2, None):
            answer = catalog.lineage(root, direction="both", depth=depth)
            scene = reader.look(root, PictureOptions(depth=depth)).scene
            assert {box.id for box in scene.boxes} == {a.id for a in (answer.root, *answer.nodes)}
            ends = {(e.upstream.full_name, e.downstream.full_name) for e in answer.edges}
            assert reader.links >= {tuple(n.rpartition(".")[2] for n in pair) for pair in ends}
        impact, origins = catalog.impact(f"{root}.x"), catalog.lineage(f"{root}.x")
        certain = {node.id for node in impact.nodes if node.certainty == "certain"}
        scene = reader.look(root, NEAR.with_joins(True), "x").scene
        assert reader.highlighted == certain | {each.id for each in (origins.root, *origins.nodes)}
        doubted = {b.id for b in scene.boxes if "possibly affected" in repr(b.lines)}
        assert doubted == {node.id for node in impact.nodes} - certain
        assert reader.look(root, NEAR, "x").highlighted >= certain


def test_columns_upstream_that_only_join_are_counted_until_asked_for(reader):
    tables = [table(name, "id", "v") for name in "ab"]
    load(reader.catalog, tables, edge("a", "b", {"v": ["v"]}, indirectColumns=["id"]))
    assert len(reader.look("b", column="v").highlighted) == 2
    assert reader.scene.omissions == ["Left out: 1 column upstream, behind filters and joins."]
    scene = reader.look("b", NEAR.with_joins(True), "v").scene
    assert ({link.kind for link in scene.links}, scene.omissions) == ({"derived", "indirect"}, [])


def test_an_asset_that_only_reads_the_column_is_affected_with_all_that_it_feeds(reader):
    edges = [edge("a", "b", readColumns=["x"], partial=False), edge("b", "c"), edge("a", "d")]
    load(reader.catalog, [table(name, "x") for name in "abcd"], edges)
    scene = reader.look("a", column="x").scene
    lights = {box.title: box.highlight for box in scene.boxes}
    assert lights == dict.fromkeys("abc", "certain") | {"d": "possible"}
    assert sorted(link.kind for link in scene.links) == ["possible", "whole", "whole"]
    assert "2 assets affected as a whole, and 1 asset that no column" in scene.summary
    assert "Dash-dotted" in reader.catalog.picture("a.x", direction="down")


def test_an_asset_that_one_trace_brought_stays_when_its_column_is_traced(reader):
    chain = [edge(a, b, {"x": ["x"]}) for a, b in ("ab", "bc", "cd")]
    load(reader.catalog, [table(name, "x", "y") for name in "abcd"], chain)
    reader.look("a", column="x").use("Show the 2 columns of d").use("Trace d.y")
    assert (reader.links, len(reader.highlighted)) == ({("a", "b"), ("b", "c"), ("c", "d")}, 1)
    assert reader.use("Stop tracing d.y").titles == ["a", "b"]


def test_a_path_is_whole_whatever_is_folded_or_closed_and_can_be_shown_alone(reader, monkeypatch):
    parts = [f"part{n:02}" for n in range(25)]
    others = [f"other{n:02}" for n in range(8)]
    load(
        reader.catalog,
        [table(name, "x", "y") for name in ("total", "origin", *parts, *others)],
        [edge(part, "total", {"x": ["x"]}) for part in parts],
        [edge(other, "total", {"y": ["y"]}) for other in others],
        edge("origin", parts[-1], {"x": ["x"]}),
        edge("origin", "total", {"y": ["y"]}),
    )
    path = {"total", "origin", *parts}
    assert {*reader.look("total", column="x").titles} == path | {*others}
    assert {*reader.use("Hide what is upstream of total").titles} == path
    alone = reader.look("total", NEAR.with_only_path(True), "x").scene
    assert ({*reader.titles}, alone.omissions) == (path, [])
    assert [link.kind for link in alone.links] == ["derived"] * 26
    assert {line.control.label for line in reader.lines(ColumnLine)} == {"x"}
    assert not reader.use("Stop tracing").scene.options.only_path
    monkeypatch.setattr(selection, "MOST_ASSETS", len(path) + 2)
    assert {box.title for box in reader.look("total", column="x").scene.boxes if box.id} == (
        path | {*others[:2]}
    )


def test_a_crowded_second_step_is_left_for_the_reader_to_open(reader):
    near, far = [f"near{n:02}" for n in range(12)], [f"far{n:02}" for n in range(24)]
    edges = [edge(name, near[n // 2]) for n, name in enumerate(far)]
    edges += [*(edge(name, "a") for name in near), edge("a", "b"), edge("b", "c")]
    load(reader.catalog, [*map(table, [*"abc", *near, *far])], edges)
    assert len(reader.look("a", PictureOptions(depth=2)).titles) == 39
    brief = PictureOptions(depth=2, avoids_crowds=True)
    assert reader.look("a", brief).titles == ["a", *near, "b", "c"]
    assert reader.use("Show 2 more assets upstream of near00").titles[-2:] == far[:2]


def test_a_box_has_display_names_its_kind_and_its_platform(reader):
    service = entity("dashboardService", "tb", serviceType="Tableau", displayName="Reports")
    board = entity("dashboard", "tb.6f1c", displayName="Sales")
    ends = {"entityType": "lineage", "fromEntity": "wh.db.public.a", "toEntity": "tb.6f1c"}
    load(reader.catalog, service, board, table("a", tableType="View"), ends)
    view, dashboard = reader.look("a").scene.boxes
    assert view.subtitle.startswith("view · ")
    assert (dashboard.title, dashboard.subtitle) == ("Sales", "dashboard · Tableau · Reports")
    drawn = svg.as_file(reader.scene)
    assert ("Tb" in texts(drawn), icons.icon("view") in drawn, "6f1c" in drawn) == (
        True,
        True,
        False,
    )


def test_a_missing_column_is_reported(reader):
    load(reader.catalog, table("a", "x"))
    scene = reader.look("a", column="y").scene
    assert scene.omissions == ['There is no column "y" to trace.']
    assert scene.summary == "No lineage is recorded."


def test_failing_tests_and_deprecation_are_marked(reader):
    case = {"entityType": "testCase", "name": "filled", "entity": "wh.db.public.a", "column": "x"}
    load(reader.catalog, table("a", "x", "y", deprecated=True), case | {"testCaseStatus": "Failed"})
    [badges] = reader.look("a").lines(Badges)
    assert [text for text, _ in badges.badges] == ["1 failing test", "deprecated"]
    assert [line.is_failing for line in reader.lines(ColumnLine)] == [True, False]


@pytest.mark.parametrize("count", [130, pytest.param(10_000, marks=pytest.mark.full)])
def test_a_wide_fan_folds_opens_and_is_searched(reader, monkeypatch, count):
    names = [f"d{n:05}" for n in range(count)]
    load(reader.catalog, table("hub", "id"), [*map(table, names)], [edge("hub", n) for n in names])
    read, entity_of = [], Ledger.entity
    monkeypatch.setattr(Ledger, "entity", lambda *given: read.append(1) or entity_of(*given))
    assert reader.look("hub", PictureOptions()).titles == ["hub", *names[:6], f"{count - 6:,} more"]
    assert len(read) < 15
    assert reader.scene.omissions == [f"Not shown: {count - 6:,} more neighbours."]
    assert reader.use("Open").titles[1:-1] == names[:20]
    assert reader.use("Next").titles[1:-1] == names[20:40]
    assert reader.use("Fold").titles[1:-1] == names[:6]
    assert reader.look("hub", replace(NEAR, find=names[-1].upper())).titles[1] == names[-1]
    monkeypatch.setattr(selection, "MOST_ASSETS", 100)
    scene = reader.look("hub", column="id").scene
    assert scene.omissions == [f"On the path, and not shown: {count - 6:,} assets."]
    drawn = reader.catalog.picture("hub", direction="down")
    assert f"{count - 50:,} more" in texts(drawn)
    assert len(drawn) < 80_000


@pytest.mark.parametrize("count", [90, pytest.param(5000, marks=pytest.mark.full)])
def test_many_columns_come_in_pages_and_a_traced_one_is_always_shown(reader, count):
    names = [f"c{n:04}" for n in range(count)]
    joined = edge("a", "wide", {names[-1]: ["x"]}, indirectColumns=["key"])
    load(reader.catalog, table("a", "x", "key"), table("wide", *names), joined)

    def listed():
        return [line.control.label for line in reader.lines(ColumnLine)]

    reader.look("wide").use("Next columns")
    assert listed() == names[20:40]
    assert f"21 to 40 of {count:,}" in texts(svg.as_file(reader.scene))
    reader.look("wide", replace(NEAR, find=names[-2]))
    assert listed()[0] == names[-2]
    reader.look("a").use("Trace a.x")
    assert listed() == ["x", "key", names[-1]]
    drawn = svg.as_file(reader.use("Trace a.key").scene)
    assert f"{count - 5:,} more on the path" in texts(drawn)
    assert (len(reader.scene.links), len(drawn) < 10_000) == (1, True)


def test_a_picture_at_its_limits_says_so_and_stays_connected(reader, monkeypatch):
    monkeypatch.setattr(selection, "_MOST_BY_DEPTH", 4)
    monkeypatch.setattr(selection, "MOST_ASSETS", 6)
    monkeypatch.setattr(composition, "MOST_LINKS", 5)
    names = "abcdefghij"
    edges = [edge(a, b) for n, a in enumerate(names) for b in names[n + 1 : n + 3]]
    load(reader.catalog, *map(table, names), edges)
    assert reader.look("a", PictureOptions("down")).titles == [*"abcd"]
    assert reader.scene.omissions[0].startswith("There is no room for every asset.")
    reader.use("Show 2 more assets downstream of d")
    assert {end for _, end in reader.links} == {*"bcdef"}
    assert reader.scene.omissions[-1].startswith("Of 9 links, 5 are drawn.")
    assert reader.use("Show 2 more assets downstream of f").titles == [*"abcdef"]


@pytest.mark.parametrize(("written", "read"), [("lake.day", "lake"), ("lake", "lake.day")])
def test_a_path_goes_on_between_a_folder_and_its_files_as_impact_does(reader, written, read):
    load(
        reader.catalog,
        [table(name, "x") for name in "abcd"],
        [entity("container", name) for name in ("s3.lake", "s3.lake.day")],
        edge("a", "b", readColumns=["x"], partial=False),
        [edge("b", f"container:s3.{written}"), edge(f"container:s3.{read}", "c"), edge("c", "d")],
    )
    lights = {box.name: box.highlight for box in reader.look("a", column="x").scene.boxes[1:]}
    nodes = reader.catalog.impact("a.x").nodes
    assert lights == {identity.iri(node.id): node.certainty for node in nodes}
    assert [*lights.values()] == ["certain", "certain", "possible", "possible"]
    kinds = sorted(link.kind for link in reader.scene.links)
    assert kinds == ["possible", "possible", "whole", "whole"]


def test_a_column_is_traced_in_any_letter_case_unless_that_tells_two_apart(reader):
    load(reader.catalog, table("a", "Amount", "twin", "TWIN"))
    for asked, traced in (("AMOUNT", "Amount"), ("TWIN", "TWIN"), ("twin", "twin")):
        assert reader.look("a", column=asked).scene.summary.startswith(f"The path of a.{traced} ")
    assert not reader.look("a", column="Twin").highlighted


def test_markup_stays_text_and_a_long_name_is_whole_in_its_hint(reader):
    name, long = "<b a='1'>&amp;é", "x" * 200
    load(reader.catalog, table(name, "<i>", long), table(long), edge(name, long))
    drawn = reader.catalog.picture(long, direction="up") + reader.catalog.picture(f"{name}.{long}")
    whole = ElementTree.fromstring(f"<both>{drawn}</both>")
    assert name in texts(f"<both>{drawn}</both>")
    assert {long, f"table wh.db.public.{long}"} <= {t.text for t in whole.findall(".//{*}title")}


def test_every_kind_of_asset_has_a_picture_and_nothing_else_has(reader):
    load(reader.catalog, EVERYTHING)
    rows = reader.catalog.sparql("SELECT ?id { ?id a cg:Asset }").rows
    assert len(rows) > 10
    for row in rows:
        assert texts(reader.catalog.picture(row["id"], direction="both"))
    for ref, options in (("PII", {}), (row["id"], {"depth": 0}), (row["id"], {"direction": "in"})):
        with pytest.raises(UsageError):
            reader.catalog.picture(ref, **options)


def test_the_picture_in_the_manual_is_current(cli):
    cli("ingest", SHOP)
    command = ["lineage", "fact_orders.amount", "--direction", "both", "--format", "svg"]
    assert cli(*command).out == (ROOT / "docs" / "lineage.svg").read_text(), (
        f"Run: catagraph {' '.join(command)} > docs/lineage.svg"
    )


@pytest.mark.full
def test_the_largest_real_project_is_whole_and_has_few_crossings(reader):
    load(reader.catalog, shared("dbt/quickbooks_postgres_v12/manifest.json"))
    ref = "quickbooks__cash_flow_statement"
    scene, answer = (
        reader.look(ref, PictureOptions(is_static=True)).scene,
        reader.catalog.lineage(ref),
    )
    assert (len(scene.boxes), len(scene.links)) == (len(answer.nodes) + 1, len(answer.edges))
    assert svg.arrange(scene).crossings < 1.2 * 348  # The number of crossings in Graphviz's layout.
