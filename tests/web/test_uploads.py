"""The page that uploads files and downloads spreadsheets."""

import base64
import json
import re

from kg import Catalog
from tests.builders import SHOP, entity, load
from tests.servers import InProcessServer, Server
from tests.web.cookie_client import CookieClient, notice


def test_a_steward_downloads_edits_previews_and_applies(tmp_path, visit, a11y_problems):
    with Catalog.open(tmp_path / "data") as catalog:
        load(catalog, SHOP)
    with Server(tmp_path / "data") as server, Catalog.connect(server.url) as catalog:
        page = visit(server, "/upload")
        page.get_by_label("Format").select_option("csv")
        page.get_by_label("Only this service").click()
        page.get_by_role("option", name="warehouse").click()
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        text = (
            download.value.path().read_text().replace("One row per order.", "<b>Paid</b> orders.")
        )
        (tmp_path / "d.csv").write_text(f"{text}fact_ordrs,table,,Lost.\n")
        page.get_by_label("Files", exact=True).set_input_files(tmp_path / "d.csv")
        page.get_by_role("button", name="Preview").click()
        assert "<b>Paid</b>" in page.get_by_role("list", name="Changes").inner_text()
        assert "Did you mean" in page.get_by_role("region", name="Refused").inner_text()
        assert catalog.get("fact_orders")["description"] == "One row per order."
        assert a11y_problems(page) == []
        page.set_viewport_size({"width": 375, "height": 700})
        assert a11y_problems(page) == []
        page.get_by_role("button", name="Apply").click()
        page.get_by_role("heading", name="Applied").wait_for()
        assert catalog.get("fact_orders")["description"] == "<b>Paid</b> orders."


def test_uploads_over_plain_http(tmp_path):
    with Catalog.open(tmp_path) as catalog:
        load(catalog, entity("user", "olga"), entity("glossary", "Words", owners=["olga"]))
        catalog.require_approval("Words")
    with InProcessServer(tmp_path) as server, CookieClient(server) as client:
        reader, editor = server.token("rita", "reader"), server.token("eve", "editor")

        def upload(name, content, /, **fields):
            file = {"name": name, "content": base64.urlsafe_b64encode(content).decode()}
            return client.post("/upload", data={"csrf": client.csrf("/upload"), **file, **fields})

        client.sign_in(reader)
        assert "Only an editor can upload" in client.get("/upload").text
        assert upload("a.csv", b"").status_code == 403
        assert client.get("/download?type=glossaryTerm").content.startswith(b"PK")
        assert client.get("/download?service=none").status_code == 404
        client.sign_in(editor)
        assert upload("a.csv", b"", csrf="").status_code == 403
        assert "has headings" in notice(upload("a.csv", b"a,b"))
        assert "did not arrive whole" in notice(upload("a.csv", b"", content="a"))
        script = b"CREATE TABLE s.t (a int);"
        options = {"dialect": "postgres", "database": "db"}
        assert "Nothing has been stored" in notice(upload("t.sql", script, **options))
        assert "Applied" in upload("t.sql", script, step="apply", **options).text
        terms = b"glossary,term,definition\nWords,Crate,A box.\n"
        assert "would be proposed" in upload("g.csv", terms).text
        assert re.search(r'"/proposals/1"', upload("g.csv", terms, step="apply").text)
        owners = b"name,owners,tags\ns.t,rita,Nothing\ns.t.a,,PII.None\n"
        assert "0 created, 1 updated" in notice(upload("o.csv", owners, step="apply"))
        assert client.get("/entity/user:rita").status_code == 404
        assert "0 refused" in notice(upload("o.csv", b"name,owners\ns.t,Rita\n", step="apply"))
        assert "rita" in client.get("/entity/s.t").text
        assert client.get("/upload/progress?key=1").json() == {}


def test_an_upload_that_the_guard_stops_is_confirmed_in_the_page(tmp_path, visit, a11y_problems):
    records = [entity("table", f"wh.db.s.t{n}") for n in range(14)]
    (tmp_path / "few.json").write_text(json.dumps(records[:2]))
    with InProcessServer(tmp_path / "data") as server, Catalog.open(server.folder) as catalog:
        load(catalog, *records, source="team")
        page = visit(server, "/upload")
        page.get_by_label("Files", exact=True).set_input_files(tmp_path / "few.json")
        page.get_by_text("Options for files").click()
        page.get_by_label("Source, if not").fill("team")
        page.get_by_label("Retire what the source has").check()
        page.get_by_role("button", name="Preview").click()
        assert "would retire 12 of the 14" in page.get_by_role("alert").inner_text()
        shown = page.locator("#outcome").inner_text()
        assert "wh.db.s.t13" in shown and "--force" not in shown and a11y_problems(page) == []
        assert not catalog.get("wh.db.s.t13")["deleted"]
        page.get_by_role("button", name="Retire them and apply").click()
        page.get_by_role("heading", name="Applied", exact=True).wait_for()
        assert "12 deleted" in page.locator("#outcome").inner_text()
