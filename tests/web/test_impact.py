import csv
import html
import io
import random
import re
from urllib.parse import unquote

import pytest

from api.web.rendering import download_headers
from kg import Catalog
from kg.model.names import quote
from kg.model.times import iso, now
from tests.builders import SCHEMA, edge, entity, load, shared, table
from tests.servers import InProcessServer


@pytest.fixture(scope="module")
def catalog(shared_server):
    with Catalog.open(shared_server.folder) as opened:
        load(
            opened,
            entity("team", "=cmd", email="+1@example.com"),
            entity("team", "idle"),
            entity("user", "u4711", displayName="The Steward"),
            table("start", "Amount", "twin", "TWIN", {"name": "s", "children": [{"name": "p"}]}),
            table("summed", "total", "day", owners=["=cmd"], tags=["Tier.Tier1"]),
            table("filtered", "one", "two", owners=["user:u4711"]),
            table("reader", "x"),
            entity("dashboard", "bi.7f3a", displayName="Weekly sales"),
            edge("start", "summed", {"total": ["Amount"]}, indirectColumns=["Amount"]),
            edge("start", "filtered", {"one": ["twin"], "two": ["s"]}, indirectColumns=["Amount"]),
            edge("start", "reader", {"x": ["twin"]}, readColumns=["Amount"]),
            edge("summed", "dashboard:bi.7f3a"),
        )
        yield opened


@pytest.fixture
def get(catalog, shared_server):
    return lambda path, **params: shared_server.http.get(f"/entity/{path}", params=params)


def words(answer, status=200):
    assert answer.status_code == status, answer.text
    marked = re.sub("<svg.*?</svg>|<wbr>", "", answer.text)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", marked)).split())


def lines(answer):
    assert answer.status_code == 200, answer.text
    return [*csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig")))]


def listed(http, address):
    """The assets on all pages, each with the columns that it names."""
    found = {}
    while address:
        text = http.get(address).raise_for_status().text
        for asset, row in re.findall(r'<li data-asset="(.*?)">(.*?)</li>', text, re.DOTALL):
            assert asset not in found
            chips = re.findall(r'class="chip mono"[^>]*>(.*?)</a>', row)
            found[asset] = {html.unescape(each.replace("<wbr>", "")) for each in chips}
        following = re.search(r'rel="next" href="(.*?)"', text)
        address = following and html.unescape(following[1])
    return found


def test_the_page_starts_with_counts_and_owners_and_groups_assets_by_effect(get):
    pieces = (
        "4 assets depend on Amount 3 tables 1 dashboard",
        "1 Derived 1 Break without it 1 Only filtered or joined 1 Possible",
        "Who to tell No owner 2 assets =cmd +1@example.com 1 asset The Steward 1 asset",
        "summed wh / db / public total 1 column is only filtered or joined day Directly =cmd",
        "reader wh / db / public Only reads the column",
        "filtered wh / db / public 2 columns are only filtered or joined one two",
        "Weekly sales bi Through summed No owner",
    )
    assert re.search(".*".join(map(re.escape, pieces)), words(get("start/impact", column="Amount")))


def test_a_column_is_found_in_any_letter_case_unless_that_tells_two_apart(get):
    assert "4 assets depend on Amount" in words(get("start/impact", column="AMOUNT"))
    assert "4 assets depend on Amount" in words(get("start.amount/impact"))
    assert "1 asset depends on s.p" in words(get("start/impact", column="S.P"))
    assert "2 assets depend on twin" in words(get("start/impact", column="twin"))
    assert get("start/impact", column="Twin").status_code == 400
    assert len(lines(get("start/impact.csv", column="amount"))) == 6
    assert 'no column "amont". Did you mean "Amount"?' in words(get("start/impact", column="amont"))
    assert get("start/impact.csv", column="amont").status_code == 404


def test_what_a_filter_or_a_depth_leaves_out_is_said(get):
    tables = words(get("start/impact", column="Amount", type="table"))
    assert "3 assets depend" in tables and "leave out 1 affected column or asset" in tables
    assert "Through summed" in words(get("start/impact", column="Amount", type="dashboard"))
    for name, value in (("type", "topic"), ("owner", "team:idle"), ("tag", "PII")):
        answer = get("start/impact", **{name: value})
        assert "leave out 4 affected assets" in words(answer)
        assert "nothing downstream" not in answer.text
        assert re.search(f'value="{value}"( selected| placeholder)', answer.text)
    assert "More lies beyond 1 step" in words(get("start/impact", depth=1))


def test_a_mistaken_filter_is_explained_beside_the_form(get):
    mistakes = (("tag", "Teir1", 404), ("owner", "nobody", 404), ("type", "tabel", 400))
    for name, value, status in mistakes:
        shown = words(get("start/impact", **{name: value}), status)
        assert re.search(f"{value}.* The list below is not filtered. 4 assets depend", shown)
        assert get("start/impact.csv", **{name: value}).is_client_error
    assert 'name="tag" value="Teir1"' in get("start/impact", tag="Teir1").text


def test_the_page_and_the_csv_can_be_as_of_a_time(catalog, get):
    load(catalog, table("early", "id"), table("gone"), edge("early", "gone"))
    then = iso(now())
    while iso(now()) == then:
        pass
    catalog.delete("gone")
    assert "1 asset depends on id" in words(get("early/impact", column="id", asOf=then))
    assert [row["name"] for row in lines(get("early/impact.csv", asOf=then))] == [f"{SCHEMA}.gone"]
    assert lines(get("early/impact.csv")) == []


def test_the_csv_stays_text_and_is_named_for_its_asset(get):
    answer = get("start/impact.csv", column="amount")
    first, *_, last = lines(answer)
    assert (first["owner"], first["email"]) == ("'=cmd", "'+1@example.com")
    assert (first["name"], first["asset"]) == (f"{SCHEMA}.summed.total", f"{SCHEMA}.summed")
    assert last["path"] == f"{SCHEMA}.start.Amount -> {SCHEMA}.summed.day -> bi.7f3a"
    for answer, name in (
        (get("start/impact.csv", column="amount"), "start.Amount-impact.csv"),
        (get("start/impact.csv", owner="none"), "start-impact-partial.csv"),
        (get("start/impact.csv", depth=1), "start-impact-partial.csv"),
        (get("bi.7f3a/lineage", format="svg"), "Weekly_sales-lineage.svg"),
    ):
        assert answer.headers["content-disposition"] == f'attachment; filename="{name}"'


@pytest.mark.parametrize(
    ("given", "saved"),
    [
        ('../a"b\r\nc;d\\e%41-impact.csv', "_a_b_c_d_e_41-impact.csv"),
        ("größe\u202efdp.exe-impact.csv", "größe_fdp.exe-impact.csv"),
        ("注" * 300 + "-impact.csv", "注" * 26 + "_" + "注" * 24 + "-impact.csv"),
    ],
)
def test_a_download_has_a_safe_name(given, saved):
    header = download_headers(given, "text/csv")["content-disposition"]
    form = r"""attachment; filename="([\w.-]+)"(?:; filename\*=UTF-8''([\w.%-]+))?"""
    in_ascii, encoded = re.fullmatch(form, header, re.ASCII).groups()
    assert unquote(encoded or in_ascii) == saved


def test_a_long_answer_is_paged_and_a_long_path_loses_its_middle(catalog, shared_server, get):
    chain = [f"wh.db.chain.link{n}" for n in range(120)]
    load(catalog, [*map(table, chain)], [*map(edge, chain, chain[1:])])
    paths = {row["name"]: row["path"].split(" -> ") for row in lines(get("link0/impact.csv"))}
    assert [*paths] == chain[1:]
    assert paths[chain[19]] == chain[:20]
    assert paths[chain[39]] == [*chain[:5], "(20 more)", *chain[25:40]]
    shown = words(get("link0/impact"))
    assert "119 assets depend" in shown and "1 to 50 of 119" in shown
    assert "Through link1 → 46 more → link48 → link49" in shown
    assert len(listed(shared_server.http, "/entity/link0/impact")) == 119


def test_the_page_the_csv_and_the_command_agree_on_real_catalogs(tmp_path, cli):
    data, chance = tmp_path / "data", random.Random(1)
    with Catalog.open(data) as catalog:
        catalog.ingest(shared("dbt/quickbooks_postgres_v12/manifest.json"))
        catalog.ingest(*shared("datahub").glob("showcase*"))
        sources = "?far prov:wasDerivedFrom ?near . ?near om:fullyQualifiedName ?name"
        rows = catalog.sparql(f"SELECT DISTINCT ?near {{ {sources} }} ORDER BY ?name").rows
    columns = [row["near"] for row in rows if "#" in row["near"]]
    assets = [row["near"] for row in rows if "#" not in row["near"]]
    sizes = []
    with InProcessServer(data) as server:
        for root in (*chance.sample(columns, 10), *chance.sample(assets, 5)):
            nodes = cli("--data", data, "impact", root, "--json").json["nodes"]
            owners = [f"{o['type']}:{o['fullyQualifiedName']}" for n in nodes for o in n["owners"]]
            for asked in (
                {},
                {"type": chance.choice(["table", "dashboard", "chart", "column"])},
                {"owner": chance.choice([*owners, "none"])},
                {"type": "table", "owner": "none", "depth": 2},
                {"tag": "PII"},
            ):
                options = [f"--{name}={value}" for name, value in asked.items()]
                options = [each.replace("--owner=none", "--unowned") for each in options]
                nodes = cli("--data", data, "impact", root, *options, "--json").json["nodes"]
                assert_shown(server.http, root, asked, nodes)
                sizes.append(len(nodes))
    assert sum(size > 0 for size in sizes) > 35 and max(sizes) > 100


def assert_shown(http, root, asked, nodes):
    holder, _, column = root.removeprefix("urn:uuid:").partition("#")
    asked = asked | {"column": unquote(column).swapcase()}
    download = http.get(f"/entity/{holder}/impact.csv", params=asked)
    assert sorted(
        (row["name"], row["certainty"], int(row["depth"]), bool(row["reason"]), row["owner"])
        for row in lines(download)
    ) == sorted(
        (node["fullyQualifiedName"], node["certainty"], node["depth"], "reason" in node, owner)
        for node in nodes
        for owner in [each["fullyQualifiedName"] for each in node["owners"]] or [""]
    )
    expected = {}
    for node in nodes:
        asset, _, path = node["id"].partition("#")
        name = ".".join(quote(unquote(part)) for part in path.split("/"))
        expected.setdefault(asset, set()).update([name] if path else [])
    assert listed(http, str(download.url).replace("impact.csv", "impact")) == expected


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 390)])
def test_the_filters_work_in_a_browser(catalog, shared_server, visit, a11y_problems, scheme, width):
    options = {"color_scheme": scheme, "viewport": {"width": width, "height": 800}}
    page = visit(shared_server, "/entity/start/impact?column=amount&owner=none", **options)
    assert a11y_problems(page) == []
    if width < 800:
        page.get_by_role("button", name="Filters").click()
    page.get_by_label("Type").select_option("table")
    page.get_by_role("button", name="Show").click()
    page.get_by_role("heading", name="1 asset depends on Amount").wait_for()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert download.value.suggested_filename == "start.Amount-impact-partial.csv"
    page.get_by_role("link", name="Show all 4 assets").click()
    page.get_by_role("region", name="Possible").wait_for()
    assert a11y_problems(page) == []
