import pytest

from api.cli.lineage import mermaid, tree
from kg import Catalog, ExpiredError, UsageError
from kg.graph import lineage
from kg.operations.lineage import Impact, ImpactBesideUnfiltered
from tests.builders import edge, entity, load, table


def pages(ask, limit):
    found = [ask(limit=limit)]
    while found[-1].next:
        found.append(ask(limit=limit, after=found[-1].next))
    return found


def hub(catalog, size):
    load(
        catalog,
        entity("team", "sales", email="sales@shop.example"),
        [table("hub"), *(table(f"t{n}", owners=["sales"] * (n % 2)) for n in range(size))],
        [edge("hub", f"t{n}") for n in range(size)],
        [edge("hub", "hub"), edge("t0", "hub"), edge(f"t{size - 1}", "t1")],
    )


@pytest.mark.parametrize("limit", [1, 2, 1000])
@pytest.mark.parametrize(
    ("question", "options"),
    [
        ("impact", {"ref": "order-service"}),
        ("impact", {"ref": "order-service", "type": "table"}),
        ("impact", {"ref": "fact_orders.amount"}),
        ("lineage", {"ref": "fact_orders", "direction": "both"}),
    ],
)
def test_the_pages_add_up_to_the_whole_answer(shop, question, options, limit):
    def ask(**page):
        return getattr(shop, question)(**options, **page)

    whole, found = ask(), pages(ask, limit)
    assert [node for page in found for node in page.nodes] == whole.nodes
    edges = [each for page in found for each in page.edges]
    assert sorted(edges, key=whole.edges.index) == whole.edges
    assert [page.offset for page in found] == [*range(0, len(whole.nodes), limit)]
    assert {(p.summary.nodes, p.summary.edges) for p in found} == {(len(whole.nodes), len(edges))}


def test_a_large_answer_is_whole_and_starts_with_its_counts_and_who_to_tell(catalog):
    hub(catalog, 101)
    answer = catalog.impact("hub")
    assert (len(answer.nodes), answer.next) == (101, None)
    assert [*answer.as_json()][:3] == ["root", "summary", "nodes"]
    assert answer.as_json()["summary"] == {
        "nodes": 101,
        "edges": 104,
        "counts": [{"type": "table", "certainty": "certain", "count": 101}],
        "toTell": [
            {
                "type": "team",
                "name": "sales",
                "fullyQualifiedName": "sales",
                "email": "sales@shop.example",
                "contact": None,
                "affected": 50,
                "inheritedFrom": [],
            }
        ],
        "unowned": 51,
    }
    head = tree(answer, "down").splitlines()[:5]
    assert [" ".join(line.split()) for line in head] == [
        "Downstream: 101 assets.",
        "",
        "Who to tell:",
        "team sales 50 affected sales@shop.example",
        "no owner 51 affected",
    ]
    page = catalog.impact("hub", limit=3)
    assert tree(page, "down").splitlines()[:5] == head
    for text in (tree(page, "down"), mermaid(page)):
        assert f"These are 1 to 3 of 101. For the next, give --after {page.next}" in text
    assert "4 to 101 of 101. They are the last." in tree(
        catalog.impact("hub", after=page.next), "down"
    )


def test_a_cursor_is_refused_only_if_the_earlier_pages_have_changed(server):
    with Catalog.connect(server.url) as catalog:
        hub(catalog, 4)
        cursor = catalog.impact("hub", limit=2).next
        load(catalog, table("z"), edge("hub", "z"))
        rest = catalog.impact("hub", after=cursor)
        assert (len(rest.nodes), rest.offset, rest.summary.nodes) == (3, 2, 5)
        load(catalog, table("a"), edge("hub", "a"))
        with pytest.raises(ExpiredError, match="Start again"):
            catalog.impact("hub", after=cursor)


@pytest.mark.parametrize("page", [{"limit": 0}, {"after": "2"}, {"after": "9" * 5000 + "-a"}])
def test_a_wrong_page_is_refused(shop, page):
    for ask in (shop.impact, shop.lineage):
        with pytest.raises(UsageError, match=r"at least 1|no cursor"):
            ask("fact_orders", **page)


def test_a_picture_has_no_pages(cli):
    refused = cli("lineage", "a", "--format", "svg", "--limit", "1", code=2)
    assert "no pages" in refused.err


def test_one_walk_gives_an_impact_with_its_filters_and_without(shop, monkeypatch):
    apart = shop.impact("order-service", type="dashboard"), shop.impact("order-service")
    walks, walk = [], lineage.walk
    monkeypatch.setattr(lineage, "walk", lambda *a, **k: walks.append(1) or walk(*a, **k))
    both = ImpactBesideUnfiltered(Impact("order-service", type="dashboard"))
    assert (shop._run(both), len(walks)) == (apart, 1)  # noqa: SLF001
