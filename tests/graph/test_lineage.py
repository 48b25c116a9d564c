import itertools
import random
from pathlib import Path

import pytest
import rdflib

from api.cli.lineage import mermaid, tree
from kg import Catalog, UsageError
from kg.graph import walk
from tests.builders import edge, entity, exported, load, reached, short, table


def graph_of(catalog, pairs):
    load(
        catalog,
        [table(n) for n in sorted({n for pair in pairs for n in pair})],
        [edge(*p) for p in pairs],
    )


def selected(catalog, answer):
    return sorted(row["fullyQualifiedName"] for row in catalog.sparql(answer.query).rows)


def certainties(answer):
    return {short(node.full_name): node.certainty for node in answer.nodes}


def foreign_key(column, referred):
    return {"constraintType": "FOREIGN_KEY", "columns": [column], "referredColumns": [referred]}


def reasons(answer):
    return {short(node.full_name): node.reason for node in answer.nodes if node.reason}


def test_depth_is_the_shortest_distance_and_upstream_is_the_default(catalog):
    graph_of(catalog, ["ab", "bc", "cd", "ad", "de"])
    answer = catalog.lineage("d")
    assert reached(answer) == {"a": 1, "c": 1, "b": 2}
    assert [(short(e["from"]), short(e["to"])) for e in answer.as_json()["edges"]] == [
        tuple(p) for p in ("ab", "ad", "bc", "cd")
    ]
    assert reached(catalog.lineage("b", direction="both")) == {"a": 1, "c": 1, "d": 2, "e": 3}


@pytest.mark.parametrize(("depth", "truncated"), [(1, True), (2, False), (3, False)])
def test_an_answer_says_when_its_depth_cut_it_short(catalog, depth, truncated):
    graph_of(catalog, ["ab", "bc", "ca"])
    answer = catalog.impact("a", depth=depth)
    assert (len(answer.nodes), answer.truncated) == (min(depth, 2), truncated)


def test_lineage_ends_on_cycles_and_self_references(catalog):
    graph_of(catalog, ["aa", "ab", "bc", "cb", "ca"])
    answer = catalog.lineage("a", direction="both")
    assert (reached(answer), len(answer.edges)) == ({"b": 1, "c": 1}, 5)
    assert [tree(answer, "both").count(f"public.{name}") for name in "abc"] == [1, 1, 1]


def test_lineage_of_a_chain_of_1200_is_complete(catalog):
    graph_of(catalog, [(f"t{n}", f"t{n + 1}") for n in range(1200)])
    answer = catalog.impact("t0")
    assert reached(answer) == {f"t{n}": n for n in range(1, 1201)}
    assert len(catalog.lineage("t1200").nodes) == len(selected(catalog, answer)) == 1200
    assert max(map(len, tree(answer, "down").splitlines())) < 160
    assert len(selected(catalog, catalog.impact("t0", depth=150))) == 150


@pytest.mark.parametrize("size", [2500, pytest.param(60_000, marks=pytest.mark.full)])
def test_lineage_of_a_hub_is_complete(catalog, monkeypatch, size):
    graph_of(catalog, [("hub", f"t{n}") for n in range(size)])
    runs, run = [], walk.QueryFile.run
    monkeypatch.setattr(walk.QueryFile, "run", lambda *arguments: runs.append(1) or run(*arguments))
    answer = catalog.impact("hub")
    assert (len(answer.nodes), len(answer.edges), answer.truncated) == (size, size, False)
    assert len(runs) < 20
    assert len(selected(catalog, answer)) == size


def test_diamonds_do_not_explode_the_tree(catalog):
    graph_of(catalog, [(f"{a}{n}", f"{b}{n + 1}") for n in range(20) for a in "lr" for b in "lr"])
    answer = catalog.lineage("l0", direction="down")
    assert len(tree(answer, "down").splitlines()) == 1 + 40 + 1
    assert len(selected(catalog, catalog.impact("l0", depth=19))) == 38


@pytest.fixture
def dag(catalog):
    pipeline = entity("pipeline", "air.dag", tasks=[{"name": "one"}, {"name": "two"}])
    edges = [
        edge("a", "b", pipeline="air.dag", task="one"),
        edge("c", "d", pipeline="air.dag", task="two"),
    ]
    load(catalog, [table(name) for name in "abcde"], pipeline, edges)
    return catalog


def test_the_pipeline_of_an_edge_is_listed_but_not_traversed(dag):
    load(dag, edge("pipeline:air.dag", "e"))
    assert reached(dag.impact("a")) == {"b": 1, "air.dag": 1}
    assert reached(dag.lineage("d")) == {"c": 1, "air.dag": 1}
    assert dag.impact("a").as_json()["edges"][0]["pipelines"] == ["air.dag"]
    load(dag, edge("b", "pipeline:air.dag"))
    assert reached(dag.impact("a")) == {"b": 1, "air.dag": 1, "e": 3}


def test_a_pipeline_a_task_and_a_container_have_an_impact(dag):
    assert reached(dag.impact("air.dag")) == {"b": 1, "d": 1}
    assert reached(dag.lineage("air.dag")) == {"a": 1, "c": 1}
    assert reached(dag.impact("air.dag.two")) == {"d": 1}
    assert reached(dag.impact("wh.db.public")) == {**dict.fromkeys("abcde", 1), "air.dag": 2}


@pytest.fixture
def columns(catalog):
    struct = {"name": "s", "children": [{"name": "p"}, {"name": "q"}]}
    load(catalog, table("a", "x", "y", struct), [table(name, "x", "y") for name in "bcd"])
    return catalog


def test_only_a_complete_mapping_rules_a_column_out(columns):
    load(
        columns,
        edge("a", "b", {"x": ["x"]}),
        edge("a", "c", {"x": ["x"]}, partial=True),
        edge("c", "d", {"x": ["x"]}),
    )
    assert certainties(columns.impact("a.y")) == {"c": "possible", "d": "possible"}
    assert certainties(columns.impact("a.x")) == {
        **dict.fromkeys(["b.x", "c.x", "d.x"], "certain"),
        "c": "possible",
        "d": "possible",
    }
    assert reached(columns.lineage("a.x", direction="down")) == {"b.x": 1, "c.x": 1, "d.x": 2}


def test_an_unmapped_edge_after_a_mapped_one_is_possible(columns):
    load(columns, edge("a", "b", {"x": ["x"]}), edge("b", "c"))
    assert certainties(columns.impact("a.x")) == {"b.x": "certain", "c": "possible"}
    assert certainties(columns.impact("a.y")) == {}


def test_a_column_that_filters_or_joins_affects_every_output_column(columns):
    load(columns, edge("a", "b", {"x": ["x"]}, indirectColumns=["y"]), edge("b", "c", {"x": ["y"]}))
    assert reached(columns.impact("a.y")) == {"b.x": 1, "b.y": 1, "c.x": 2}
    assert reached(columns.lineage("b.x")) == {"a.x": 1, "a.y": 1}


def test_a_column_that_is_only_read_breaks_the_asset_and_all_that_it_feeds(columns):
    load(
        columns,
        edge("a", "b", {"x": ["x"]}),
        edge("b", "c", readColumns=["x"], partial=False),
        edge("c", "d", {"x": ["y"]}),
    )
    answer = columns.impact("a.x")
    assert certainties(answer) == dict.fromkeys(["b.x", "c", "d"], "certain")
    assert reasons(answer) == {"c": "read"}
    assert "c (only reads the column)" in tree(answer, "down")
    assert columns.impact("b.y").nodes == []
    assert reached(columns.lineage("a.x", direction="down")) == {"b.x": 1}


def test_what_is_both_possible_and_broken_is_certain(columns):
    load(columns, edge("a", "b", readColumns=["s.p"]), edge("a", "c"), edge("b", "c"))
    load(columns, edge("a", "d"))
    for options in ({}, {"depth": 1}, {"depth": 1, "edges": False}):
        found = certainties(columns.impact("a.s", **options))
        assert found == {"b": "certain", "c": "certain", "d": "possible"}
    assert certainties(columns.impact("a.y")) == dict.fromkeys("bcd", "possible")


def test_a_column_that_is_only_read_passes_on_no_tag(columns):
    load(columns, entity("classification", "PII", propagates=True))
    load(columns, edge("a", "b", {"x": ["x"]}, readColumns=["y"]))
    columns.edit("a.y", tags=["PII.Sensitive"])
    columns.edit("a.x", tags=["PII.None"])
    tags = [[t["tagFQN"] for t in each.get("tags", ())] for each in columns.get("b")["columns"]]
    assert tags == [["PII.None"], []]


@pytest.mark.parametrize(
    ("details", "expected"),
    [
        ({"usesNoColumns": True}, {}),
        ({"usesNoColumns": True, "partial": True}, {"b": "possible"}),
        ({"partial": False}, {"b": "possible"}),
    ],
)
def test_an_edge_without_columns_rules_them_out_only_if_it_says_so(columns, details, expected):
    load(columns, edge("a", "b", **details))
    assert certainties(columns.impact("a.x")) == expected
    assert reached(columns.impact("a")) == {"b": 1}


def test_a_filter_reaches_an_asset_that_has_no_columns(columns):
    load(columns, entity("dashboard", "bi.sales"), edge("dashboard:bi.sales", "d"))
    load(columns, edge("a", "b", {"x": ["x"]}))
    load(columns, edge("b", "dashboard:bi.sales", indirectColumns=["x"], partial=False))
    answer = columns.impact("a.x")
    assert certainties(answer) == dict.fromkeys(["b.x", "bi.sales", "d"], "certain")
    assert reasons(answer) == {"bi.sales": "rows"}
    assert columns.impact("a.x", depth=1).truncated


def test_a_filter_reaches_what_counts_the_rows(columns):
    load(columns, edge("a", "b", {"x": ["x"]}, indirectColumns=["y"]))
    load(columns, edge("b", "c", usesNoColumns=True))
    assert reached(columns.impact("a.y")) == {"b": 1, "b.x": 1, "b.y": 1, "c": 2}
    assert reached(columns.impact("a.x")) == {"b.x": 1}


@pytest.mark.parametrize("root", ["a.x", "a", "wh.db.public"])
def test_a_table_with_a_foreign_key_to_the_root_is_listed_but_not_traversed(columns, root):
    other = "wh.db.other.child"
    load(columns, table(other, "k", tableConstraints=[foreign_key("k", "wh.db.public.a.x")]))
    load(columns, table("wh.db.other.report"), edge(other, "wh.db.other.report"))
    answer = columns.impact(root)
    [node] = [each for each in answer.nodes if ".other." in each.full_name]
    assert (node.full_name, node.certainty) == (other, "certain")
    assert (node.as_json()["reason"], answer.edges, answer.truncated) == ("foreignKey", [], False)
    assert "child (refers to it by a foreign key)" in tree(answer, "down")
    assert columns.impact("a.y").nodes == columns.lineage("a", direction="down").nodes == []


def test_a_source_that_knows_no_foreign_key_takes_none_away(columns):
    keys = [foreign_key("x", f"wh.db.public.{name}.x") for name in "ab"]
    primary = {"constraintType": "PRIMARY_KEY", "columns": ["x"]}
    for source, given in (("one", keys[:1]), ("two", keys), ("three", [primary])):
        load(columns, table("child", "x", tableConstraints=given), source=source)
    assert [reached(columns.impact(f"{name}.x")) for name in "ab"] == [{"child": 1}] * 2
    assert len(columns.get("child")["tableConstraints"]) == 3
    load(columns, table("child", "x", tableConstraints=[primary]), source="two")
    assert columns.impact("b.x").nodes == []


def test_a_foreign_key_makes_certain_only_its_own_table(columns):
    load(columns, table("b", "x", tableConstraints=[foreign_key("x", "wh.db.public.a.x")]))
    load(columns, edge("a", "b"), edge("b", "c"))
    assert certainties(columns.impact("a.x")) == {"b": "certain", "c": "possible"}


@pytest.mark.parametrize("root", ["s3.lake.day", "s3.lake.day.x"])
def test_what_reads_a_folder_may_read_its_file(columns, root):
    file = entity("container", "s3.lake.day", dataModel={"columns": [{"name": "x"}]})
    load(columns, entity("container", "s3.lake"), file)
    load(columns, edge("container:s3.lake", "a"), edge("a", "b"))
    assert certainties(columns.impact(root)) == {"a": "possible", "b": "possible"}
    assert certainties(columns.impact("s3.lake"))["b"] == "certain"


def summary(answer, direction="down"):
    return tree(answer, direction).splitlines()[1]


def test_nothing_found_is_said_only_where_lineage_is_known(columns):
    assert summary(columns.impact("a.y")) == (
        "Downstream: unknown. No lineage is recorded for the table wh.db.public.a."
    )
    assert "No lineage is recorded" in mermaid(columns.impact("a"))
    load(columns, edge("a", "b", {"x": ["x"]}))
    assert summary(columns.impact("a.y")) == "Downstream: nothing found."
    assert summary(columns.impact("b")) == "Downstream: nothing found."
    load(columns, table("wh.db.other.v", tableType="MaterializedView"))
    [warning] = columns.impact("a.y").as_json()["warnings"]
    assert warning.endswith("is not recorded: wh.db.other.v.")


def test_lineage_on_a_placeholder_of_the_same_name_prevents_an_all_clear(columns):
    load(columns, edge("a", "b"), table("ol.db.public.B", placeholder=True))
    load(columns, edge("ol.db.public.B", "c"))
    [warning] = columns.impact("wh.db.public.b").warnings
    assert "merge table:ol.db.public.B table:wh.db.public.b" in warning


def test_a_columns_empty_lineage_says_what_is_not_mapped(columns):
    load(columns, edge("a", "b"), edge("b", "c", readColumns=["x"], partial=False))
    assert "comes from wh.db.public.a" in summary(columns.lineage("b.x"), "up")
    assert "used by wh.db.public.c" in summary(columns.lineage("b.x", direction="down"))
    assert summary(columns.lineage("b.y", direction="down")) == "Downstream: nothing found."


def test_filters_say_how_many_they_leave_out(columns):
    load(columns, edge("a", "b"), edge("b", "c"))
    answer = columns.impact("a", tag="PII.Sensitive")
    assert answer.as_json()["hidden"] == 2
    assert summary(answer) == (
        "Downstream: none passes the filters. The filters leave out 2 dependants."
    )


def test_a_struct_passes_the_filter_of_a_tag_on_its_field(columns):
    load(columns, table("b", {"name": "s", "children": [{"name": "p", "tags": ["PII.None"]}]}))
    load(columns, edge("a", "b", {"s": ["s"]}))
    assert reached(columns.impact("a.s.p", tag="PII.None")) == {"b.s": 1}


@pytest.mark.parametrize(
    "details",
    [
        {"mapping": {"x": ["x", "y"]}},
        {"mapping": {"x": ["x"]}, "indirectColumns": ["y"]},
        {"mapping": {"x": ["x"]}, "readColumns": ["y"]},
        {"mapping": {"x": ["x"], "y": ["y"]}},
    ],
)
def test_a_mapping_whose_upstream_column_is_gone_rules_nothing_out(columns, details):
    load(columns, edge("a", "b", **details))
    load(columns, table("a", "x", "z"))
    assert certainties(columns.impact("a.z")) == {"b": "possible"}
    load(columns, table("a", "x", "Y", "z"))
    assert columns.impact("a.z").nodes == []


@pytest.mark.parametrize("now", [[], ["z"]], ids=["no columns", "renamed"])
def test_an_edge_with_only_a_filter_left_makes_its_dependant_possible(columns, now):
    load(columns, edge("a", "b", {"x": ["x"]}, indirectColumns=["y"], partial=False))
    load(columns, table("b", *now))
    assert certainties(columns.impact("a.x")) == {"b": "possible"}


def test_a_struct_and_its_fields_affect_each_others_readers_but_siblings_do_not(columns):
    load(columns, edge("a", "b", {"x": ["s"], "y": ["s.p"]}))
    assert [set(reached(columns.impact(f"a.{c}"))) for c in ("s", "s.p", "s.q")] == [
        {"b.x", "b.y"},
        {"b.x", "b.y"},
        {"b.x"},
    ]


def test_an_asset_with_no_owner_shows_its_nearest_container_or_domain(catalog):
    load(
        catalog,
        [
            entity("team", name, email=f"{name}@shop.example")
            for name in ("own", "schema", "service", "domain")
        ],
        entity("databaseService", "wh", owners=["team:service"]),
        entity("databaseSchema", "wh.db.public", owners=["schema"]),
        entity("domain", "Sales", owners=["domain"]),
        entity("domain", "Sales.EU"),
        [
            table("root"),
            table("a", owners=["own"]),
            table("b"),
            table("wh.db.x.c"),
            table("wh.db.x.d", domains=["Sales.EU"]),
        ],
        entity("metric", "e"),
        [edge("root", name) for name in ("a", "b", "wh.db.x.c", "wh.db.x.d", "metric:e")],
    )
    found = {
        n.full_name[-1]: [(o.email, o.inherited_from) for o in n.owners]
        for n in catalog.impact("root").nodes
    }
    assert found == {
        "a": [("own@shop.example", None)],
        "b": [("schema@shop.example", "wh.db.public")],
        "c": [("service@shop.example", "wh")],
        "d": [("domain@shop.example", "Sales")],
        "e": [],
    }


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"type": "dashboard"}, ["bi.sales"]),
        ({"owner": "finance"}, ["warehouse.shop.marts.daily_revenue", "bi.sales"]),
        ({"tag": "Revenue"}, ["warehouse.shop.marts.daily_revenue"]),
        (
            {"owner": "analytics", "type": "table"},
            ["warehouse.shop.marts.fact_orders", "warehouse.shop.marts.customer_value"],
        ),
    ],
)
def test_filters_pick_from_the_impact_and_stop_no_path(shop, filters, expected):
    answer = shop.impact("order-service", **filters)
    assert [node.full_name for node in answer.nodes] == expected
    assert selected(shop, answer) == sorted(expected)


@pytest.mark.parametrize(
    ("ref", "options"),
    [
        ("fact_orders", {"type": "dashbord"}),
        ("fact_orders", {"owner": "nobody"}),
        ("fact_orders", {"depth": 0}),
        ("finance", {}),
    ],
)
def test_an_invalid_question_is_not_an_all_clear(shop, ref, options):
    with pytest.raises(UsageError):
        shop.impact(ref, **options)


def random_catalog(rng, catalog, has_pipelines=True):
    tables = [f"wh.db.{rng.choice('pq')}.t{n}" for n in range(8)]
    struct = {"name": "s", "children": [{"name": "p", "tags": ["PII.None"]}]}
    paths = ["x", "s", "s.p"]

    def governed():
        return {
            key: values
            for key, values in (("owners", [rng.choice("uv")]), ("domains", ["D"]))
            if rng.random() < 0.3
        }

    def details():
        mapped = {
            "mapping": {rng.choice(paths): [rng.choice(paths)]},
            "partial": rng.random() < 0.2,
        }
        extras = [
            {"pipeline": "air.dag"} if has_pipelines else {},
            {"indirectColumns": ["x"]},
            {},
            {},
        ]
        extras += [{"readColumns": [rng.choice(paths)]}, {"usesNoColumns": True}]
        return rng.choice([{}, mapped, mapped]) | rng.choice(extras)

    def keys():
        return [foreign_key("x", f"{rng.choice(tables)}.x")]

    ends = [*tables, "pipeline:air.dag"]
    load(
        catalog,
        [entity("team", name) for name in "uv"],
        entity("domain", "D", owners=["u"]),
        entity("pipeline", "air.dag"),
        [entity("databaseSchema", f"wh.db.{name}", **governed()) for name in "pq"],
        entity("database", "wh.db", **governed()),
        [table(name, "x", struct, **governed(), tableConstraints=keys()) for name in tables],
        [entity("dashboard", "bi.d"), edge("dashboard:bi.d", rng.choice(tables))],
        [edge(t, "dashboard:bi.d", indirectColumns=["x"], partial=False) for t in tables[1:4]],
        edge("databaseSchema:wh.db.q", rng.choice(tables)),
        [edge(*rng.choices(tables, k=2), **details()) for _ in range(12)],
        [edge(*rng.choices(ends, k=2)) for _ in range(2)],
    )
    return [
        *tables[:2],
        f"{tables[2]}.x",
        f"{tables[3]}.s",
        f"{tables[4]}.s.p",
        "air.dag",
        "wh.db.p",
    ]


@pytest.mark.parametrize("seed", range(12))
def test_the_shown_query_selects_the_same_assets(seed):
    rng = random.Random(seed)
    with Catalog.open(None) as catalog:
        for root in random_catalog(rng, catalog):
            for depth in (None, 1, 2, 3):
                filters = (
                    {},
                    {"owner": "u"},
                    {"owner": "v"},
                    {"tag": "PII.None"},
                    {"type": "column"},
                    {"type": "table"},
                )
                answers = [catalog.impact(root, depth=depth, **each) for each in filters]
                answers += [
                    catalog.lineage(root, direction=way, depth=depth)
                    for way in ("up", "down", "both")
                ]
                for answer in answers:
                    assert selected(catalog, answer) == sorted(n.full_name for n in answer.nodes), (
                        answer.query
                    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("has_pipelines", [True, False])
def test_the_queries_for_many_nodes_give_the_same_answers(
    catalog, monkeypatch, seed, has_pipelines
):
    roots = random_catalog(random.Random(seed), catalog, has_pipelines)

    def answers():
        found = [catalog.impact(root, depth=depth) for root in roots for depth in (None, 2)]
        return found + [catalog.lineage(root, direction="both") for root in roots]

    usual = answers()
    monkeypatch.setattr(walk, "_MANY", 1)
    for rows_per_seek in (0, 1000):
        monkeypatch.setattr(walk, "_ROWS_PER_SEEK", rows_per_seek)
        assert answers() == usual


def test_the_shown_query_is_standard_sparql(shop):
    answer = shop.impact("fact_orders.amount", owner="finance")
    rows = rdflib.Graph().parse(data=exported(shop), format="nt").query(answer.query)
    assert [str(row.fullyQualifiedName) for row in rows] == [
        "bi.sales",
        "warehouse.shop.marts.daily_revenue.revenue",
    ]


@pytest.mark.parametrize(
    "path", sorted(Path(walk.__file__).with_name("queries").iterdir()), ids=lambda p: p.name
)
def test_each_query_file_runs_unchanged(shop, path):
    load(shop, entity("testCase", "warehouse.shop.marts.fact_orders.t", testCaseStatus="Failed"))
    load(
        shop,
        [table("a", "x"), table("b", "x", tableConstraints=[foreign_key("x", "wh.db.public.a.x")])],
        [table("c"), table("v", tableType="View"), edge("databaseSchema:wh.db.public", "c")],
        edge("a", "c", readColumns=["x"], indirectColumns=["x"]),
        [entity("metric", "m"), edge("a", "metric:m", indirectColumns=["x"])],
    )
    assert shop.sparql(path.read_text()).rows


@pytest.mark.parametrize("sources", ["ss", "st"])
@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"partial": True}, {"partial": False}, {"b": "possible"}),
        ({"pipeline": "air.one"}, {"pipeline": "air.two"}, {"b": "possible"}),
        ({"pipeline": "air.one"}, {"pipeline": "air.one"}, {}),
        ({"pipeline": "air.one"}, {}, {}),
        ({}, {}, {}),
    ],
)
def test_a_complete_mapping_does_not_override_a_partial_one_or_another_jobs_edge(
    columns, sources, first, second, expected
):
    load(columns, entity("pipeline", "air.one"), entity("pipeline", "air.two"))
    records = [edge("a", "b", **first), edge("a", "b", {"x": ["x"]}, **second)]
    for source in sorted(set(sources)):
        load(
            columns,
            [r for r, s in zip(records, sources, strict=True) if s == source],
            source=source,
        )
    assert certainties(columns.impact("a.y", type="table")) == expected


@pytest.mark.parametrize(
    ("now", "expected", "warnings"),
    [("xY", {"b.Y": "certain"}, 0), ("xz", {"b": "possible"}, 1), ("x", {}, 1)],
    ids=["respelt", "renamed", "dropped"],
)
def test_a_mapping_whose_column_changed_gives_no_false_all_clear(columns, now, expected, warnings):
    mapped = edge("a", "b", {"x": ["x"], "y": ["y"]})
    load(columns, mapped)
    load(columns, table("b", *now))
    assert certainties(columns.impact("a.y")) == expected
    assert [w.path for w in load(columns, mapped).warnings] == [
        "/lineageDetails/columnsLineage/1/toColumn"
    ] * warnings


def test_a_type_filter_keeps_the_columns_of_that_type(columns):
    load(columns, edge("a", "b", {"x": ["x"]}))
    assert reached(columns.impact("a.x", type="table")) == {"b.x": 1}
    assert reached(columns.impact("a.x", type="topic")) == {}


@pytest.mark.parametrize("depth", [1, 2, 3, None])
def test_without_edges_the_nodes_are_the_same(shop, depth):
    for ask, ref in ((shop.lineage, "bi.sales"), (shop.impact, "orders.created.amount")):
        whole, bare = ask(ref, depth=depth), ask(ref, depth=depth, edges=False)
        assert (bare.nodes, bare.truncated, bare.edges) == (whole.nodes, whole.truncated, [])


def test_a_walk_fetches_a_row_for_each_asset_and_not_for_each_edge(catalog, monkeypatch):
    layers = [["root"], [f"a{n}" for n in range(20)], [f"b{n}" for n in range(20)]]
    load(
        catalog,
        [table(name) for layer in layers for name in layer],
        [table(f"other{n}") for n in range(100)],
    )
    load(
        catalog, [edge(a, b) for near, far in itertools.pairwise(layers) for a in near for b in far]
    )
    rows, fetch = [], walk._groups  # noqa: SLF001
    monkeypatch.setattr(
        walk, "_groups", lambda *query: [rows.append(row) or row for row in fetch(*query)]
    )
    answer = catalog.lineage("root", direction="down")
    assert (len(answer.edges), len(rows)) == (420, 40)


def test_impact_tells_derived_columns_from_those_only_filtered_or_joined(columns):
    load(
        columns,
        edge("a", "b", {"x": ["x"], "y": ["y"]}, indirectColumns=["x"]),
        edge("a", "c", {"y": ["y"]}, indirectColumns=["x"]),
        edge("b", "c", {"x": ["x"]}),
        edge("b", "d", {"x": ["x"], "y": ["y"]}),
    )
    assert reasons(columns.impact("a.x")) == dict.fromkeys(["b.y", "c.y", "d.y"], "rows")
    assert reasons(columns.impact("a.x", depth=1)) == dict.fromkeys(["b.y", "c.y"], "rows")
    assert "6 columns (3 only filtered or joined)" in tree(columns.impact("a.x"), "down")


def test_a_task_may_affect_what_later_tasks_and_unnamed_ones_write(catalog):
    tasks = [{"name": "wait", "downstreamTasks": ["load"]}, {"name": "load"}, {"name": "other"}]
    load(
        catalog,
        [table(name) for name in "abcdef"],
        entity("pipeline", "air.dag", tasks=tasks),
        [edge("a", "b", pipeline="air.dag", task="load"), edge("b", "c")],
        edge("a", "d", pipeline="air.dag", task="other"),
    )
    assert certainties(catalog.impact("air.dag.wait")) == dict.fromkeys("bc", "possible")
    load(catalog, edge("a", "e", pipeline="air.dag"), edge("pipeline:air.dag", "f"))
    answer = catalog.impact("air.dag.other")
    assert certainties(answer) == {"d": "certain", "e": "possible", "f": "possible"}
    assert selected(catalog, answer) == [node.full_name for node in answer.nodes]


@pytest.mark.parametrize(("written", "read"), [("lake.day", "lake"), ("lake", "lake.day")])
@pytest.mark.parametrize("root", ["a", "a.x"])
def test_impact_goes_on_between_a_container_and_what_it_holds(columns, root, written, read):
    load(
        columns,
        [entity("container", f"s3.{name}") for name in ("lake", "lake.day", "other")],
        [edge("a", f"container:s3.{written}"), edge(f"container:s3.{read}", "b"), edge("b", "c")],
        edge("container:s3.other", "d"),
    )
    answer = columns.impact(root)
    assert reached(answer) == {f"s3.{written}": 1, "b": 2, "c": 3}
    assert [node.certainty for node in answer.nodes[1:]] == ["possible", "possible"]
    assert selected(columns, answer) == [node.full_name for node in answer.nodes]
    assert columns.impact(root, depth=1).truncated


def test_impact_can_be_of_what_nobody_owns(columns):
    inheriting = table("wh.db.owned.e", "x")
    load(
        columns,
        [entity("team", "t"), entity("databaseSchema", "wh.db.owned", owners=["t"]), inheriting],
        table("b", "x", "y", owners=["t"]),
        [edge("a", name, {"x": ["x"]}) for name in ("b", "c", "wh.db.owned.e")],
    )
    answer = columns.impact("a.x", unowned=True)
    assert (reached(answer), answer.hidden) == ({"c.x": 1}, 2)
    assert selected(columns, answer) == [answer.nodes[0].full_name]
    with pytest.raises(UsageError, match="Leave out one"):
        columns.impact("a", unowned=True, owner="t")


def test_a_column_of_a_folder_may_affect_what_reads_its_files(columns):
    folder = entity("container", "s3.lake", dataModel={"columns": [{"name": "x"}]})
    load(
        columns,
        [folder, entity("container", "s3.lake.day")],
        [edge("a", "container:s3.lake", {"x": ["x"]}), edge("container:s3.lake.day", "b")],
    )
    assert certainties(columns.impact("s3.lake.x")) == {"b": "possible"}
    answer = columns.impact("a.x")
    assert certainties(answer) == {"s3.lake.x": "certain", "b": "possible"}
    assert selected(columns, answer) == [node.full_name for node in answer.nodes]


def test_a_reader_of_a_folder_is_possible_though_one_of_its_columns_is_certain(columns):
    load(
        columns,
        [entity("container", name) for name in ("s3.lake", "s3.lake.day")],
        [edge("a", "container:s3.lake.day"), edge("container:s3.lake", "b")],
        [edge("a", "b", {"x": ["x"]}), edge("b", "c", {"y": ["y"]})],
    )
    possible = dict.fromkeys(["s3.lake.day", "b", "c"], "possible")
    assert certainties(columns.impact("a.x")) == {"b.x": "certain"} | possible
