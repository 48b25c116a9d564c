import html
import os
import re
import socket
import sqlite3
import subprocess
from contextlib import closing

import pytest
from playwright.sync_api import expect

from kg import Catalog
from tests.builders import EVERYTHING, entity, json_lines, load, project, table
from tests.servers import CATAGRAPH, Server


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<svg.*?</svg>|<[^>]*>", "", markup)).split())


def links_in(page, start, end="</ul>"):
    """The address and the text of each link in a part of a page."""
    part = page.partition(start)[2].partition(end)[0]
    found = re.findall(r'(?s)<a href="(.*?)"[^>]*>(.*?)</a>', part)
    return [(html.unescape(address), text_of(text)) for address, text in found]


@pytest.fixture(scope="module")
def filled(shared_server):
    with Catalog.connect(shared_server.url) as catalog:
        load(catalog, EVERYTHING)
        load(catalog, project("postgres", "a", "b", "c", name="jaffle"))
        twins = [table("food.db.public.meals"), entity("topic", "food.deliveries")]
        load(catalog, [*twins, entity("chart", "bi.89f38fd7", displayName="Orders by month")])
        yield shared_server.http, catalog


def test_every_asset_type_is_counted_as_its_link_finds(filled):
    http, catalog = filled
    counts = links_in(http.get("/").text, 'class="counts')
    found = catalog.sparql("SELECT (COUNT(DISTINCT ?a) AS ?n) { ?a a cg:Asset }").rows[0]["n"]
    assert len(counts) > 20  # More than a facet lists.
    assert sum(int(text.split()[0]) for _, text in counts) == int(found)
    for address, text in counts:
        heading = re.search(r"(?s)<h1.*?</h1>", http.get(address).text)[0]
        assert text_of(heading).split()[0] == text.split()[0], address


def test_dbt_projects_are_counted_as_their_links_list(filled):
    http, _ = filled
    listed = {text: address for address, text in links_in(http.get("/").text, "dbt projects")}
    assert "Contents 3" in text_of(http.get(listed["jaffle 3"]).text)


def test_two_services_of_one_name_are_told_apart(server):
    with Catalog.connect(server.url) as catalog:
        load(catalog, [table("food.db.public.meals"), entity("topic", "food.deliveries")])
        load(catalog, [entity("databaseService", n, displayName="Sales") for n in ("eu", "us")])
    shown = links_in(server.http.get("/").text, ">Services ")
    inside = {text: text_of(server.http.get(address).text) for address, text in shown}
    assert inside.keys() == {
        "food database",
        "food messaging",
        "Sales database, eu",
        "Sales database, us",
    }
    assert "deliveries" in inside["food messaging"]
    assert "deliveries" not in inside["food database"]


def test_recent_changes_have_display_names(filled):
    recent = text_of(filled[0].get("/").text.partition("Changed lately")[2])
    assert "Orders by month" in recent
    assert "89f38fd7" not in recent


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("dbt:jaffle:postgres", "dbt (jaffle)"),
        ("crawl:db:5432/shop", "a crawl of db:5432/shop"),
        ("openlineage", "OpenLineage"),
        ("nightly", "nightly"),
    ],
)
def test_recent_changes_name_their_source_in_words(server, source, shown):
    with Catalog.connect(server.url) as catalog:
        load(catalog, [table("orders")], source=source)
    assert f"by {shown}" in text_of(server.http.get("/").text.partition("Changed lately")[2])


def test_empty_catalog_says_how_to_fill_it(server, visit, a11y_problems):
    page = visit(server, viewport={"width": 390, "height": 800})
    expect(page.get_by_role("heading", level=1)).to_have_text("This catalog is empty")
    assert "catagraph ingest target/manifest.json" in page.inner_text("main")
    assert a11y_problems(page) == []


def test_only_editors_are_offered_the_upload(server):
    for role, is_offered in (("editor", True), ("reader", False)):
        page = server.client(server.token(role, role)).get("/").text
        assert ('href="/upload"' in page) is is_offered


def test_the_commands_stay_until_there_is_an_asset(server):
    with Catalog.connect(server.url) as catalog:
        load(catalog, entity("team", "growth"))
        page = server.http.get("/").text
        assert "export CATAGRAPH_URL" in page
        assert "growth" in page
        load(catalog, table("orders"))
    assert "export CATAGRAPH_URL" not in server.http.get("/").text


def commands_on(page):
    return [*map(html.unescape, re.findall(r"(?s)<pre[^>]*>(.*?)</pre>", page))]


@pytest.mark.parametrize("is_shared", [False, True], ids=["open", "tokens and a public URL"])
def test_the_commands_fill_the_server_that_shows_them(tmp_path, is_shared):
    (work := tmp_path / "work").mkdir()
    (work / "target").mkdir()
    (work / "target" / "manifest.json").write_bytes(project("postgres", "modelled").read())
    (work / "metadata").mkdir()
    json_lines(work / "metadata" / "tables.jsonl", [table("written")])
    with closing(sqlite3.connect(work / "app.db")) as database:
        database.execute("CREATE TABLE crawled (id INTEGER)")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://{'localhost' if is_shared else '127.0.0.1'}:{port}"

    with Server(tmp_path / "data", "--port", port, *["--public-url", url] * is_shared) as server:
        token = server.token("me", "editor") if is_shared else ""
        blocks = commands_on(server.client(token).get("/").text)
        first = [blocks.pop(0).replace("YOUR_TOKEN", token)] if is_shared else []
        path = f"{CATAGRAPH.parent}{os.pathsep}{os.environ['PATH']}"
        for block in blocks:  # Each in a shell of its own. The manifest stands for dbt's run.
            assert block.startswith(f"export CATAGRAPH_URL={url}\n")
            block = block.replace("postgresql://USER@HOST/DATABASE", "sqlite:///app.db")
            lines = [each for each in block.split("\n") if not each.startswith("dbt ")]
            script = ["sh", "-ec", "\n".join([*first, *lines])]
            subprocess.run(script, cwd=work, env=os.environ | {"PATH": path}, check=True)
        hits = server.owner().ok("GET", "/api/kg/search", q="type:table")["hits"]
    names = {each["fullyQualifiedName"].rpartition(".")[2] for each in hits}
    assert names == {"modelled", "crawled", "written"}
    assert not (work / ".catagraph").exists()
