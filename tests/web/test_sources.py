"""The admins' page of sources: crawls are added, started, held back and accepted there."""

import html
import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from kg import Catalog, UsageError
from kg.runtime.crawl_urls import TypedUrl
from tests.connectors.crawls import tables
from tests.connectors.test_configuration import configure
from tests.databases import PASSWORD
from tests.ledgers import ledger_bytes
from tests.servers import InProcessServer, Server, eventually
from tests.web.cookie_client import audited, notice
from tests.web.test_administration import press

TABLES = ";".join(f"CREATE TABLE t{n} (a int)" for n in range(14))


def dropping(numbers):
    return ";".join(f"DROP TABLE t{n}" for n in numbers)


def url_of(postgres, database, user="guarded", password=PASSWORD):
    return f"postgresql://{user}:{quote(password, safe='')}@127.0.0.1:{postgres.port}/{database}"


def test_a_crawl_is_added_held_back_accepted_and_stopped(
    postgres, tmp_path, visit_as, a11y_problems
):
    own, listed = postgres.database(TABLES, "typed"), postgres.database(TABLES, "listed")
    name = f"crawl:postgres://127.0.0.1:{postgres.port}/typed"
    file = configure(tmp_path, {"url": listed, "service": "old", "every": "15m"})
    with (
        Server(tmp_path / "data", "--config", file) as server,
        Catalog.open(server.folder) as catalog,
    ):
        token = catalog.create_token("root", "admin").token
        page = visit_as(server, token, "/admin/sources", expected=[400])
        rows = page.get_by_role("region", name="Crawls").get_by_role("row")
        row, of_file = rows.filter(has_text=name), rows.filter(has_text="crawl:old/listed")
        expect(of_file).to_contain_text("Every 15 minutes")
        expect(of_file).to_contain_text("succeeded")

        page.get_by_label("URL").fill(url_of(postgres, "typed"))
        page.get_by_label("Service").fill("wh")
        press(page, "Save and run")
        expect(page.get_by_role("alert")).to_contain_text("enter 127.0.0.1 under Private networks")
        page.get_by_label("Private networks").fill("127.0.0.1")
        press(page, "Save and run")
        expect(row).to_contain_text("succeeded")
        assert not catalog.get("wh.typed.public.t13")["deleted"]

        postgres.execute(own, dropping(range(11)))
        press(page, f"Run now {name}")
        expect(row).to_contain_text("would retire 11 of the")
        assert a11y_problems(page) == []
        assert not re.search(r"catagraph crawl|--force", page.content())
        press(page, f"Accept {name}")
        postgres.execute(own, dropping([11]))  # This is more than the admin is about to accept.
        press(page, "Retire them")
        expect(row).to_contain_text("would retire 12 of the")
        assert not catalog.get("wh.typed.public.t0")["deleted"]
        press(page, f"Accept {name}")
        press(page, "Retire them")
        expect(row).to_contain_text("succeeded")

        postgres.execute(listed, dropping(range(13)))
        press(page, "Run now crawl:old/listed")
        press(page, "Accept crawl:old/listed")
        press(page, "Retire them")
        expect(of_file).to_contain_text("succeeded")
        assert tables(catalog) == {"public.t12", "public.t13"}

        page.get_by_role("link", name=f"Change {name}").click()
        expect(page.get_by_label("Service")).to_have_value("wh")
        assert "hunter2" not in page.content()
        assert b"hunter2" not in ledger_bytes(server.folder)
        press(page, f"Stop {name}")
        press(page, "Stop the crawl")
        expect(row).to_have_count(0)
        assert [each["actor"] for each in audited(server, "crawl.accepted")] == ["root"] * 3
    assert "hunter2" not in server.log_text


def test_a_typed_url_gets_no_login_of_the_servers(postgres, tmp_path, monkeypatch):
    """`postgres` is let in by its address alone, and `guarded` by the server's variable."""
    postgres.database(TABLES, "ambient")
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    with InProcessServer(tmp_path) as server:
        admin = server.client(server.token("root", "admin"))
        for user, told in (("postgres", "did not complete auth"), ("guarded", "password auth")):
            url = url_of(postgres, "ambient", user, "wrong")
            form = {"url": url, "allow": "127.0.0.1", "every": "3600"}
            assert "Saved" in notice(admin.post("/admin/sources/save-crawl", data=form))
            eventually(lambda told=told: told in html.unescape(admin.get("/admin/sources").text))
        assert [each["entities"] for each in admin.ok("GET", "/api/kg/sources")] == [0]
        editor = server.client(server.token("eve", "editor"))
        for verb in ("save", "start", "accept", "remove"):
            assert editor.post(f"/admin/sources/{verb}-crawl", data=form).status_code == 403


@pytest.mark.parametrize(
    ("url", "told"),
    [
        ("postgresql://u:${hunter2}@127.0.0.1/db", "the server's variables"),
        ("postgresql://u@127.0.0.1/db", "a user and a password"),
        ("postgresql://u:@127.0.0.1/db", "a user and a password"),
        ("postgresql://u:%00hunter2@127.0.0.1/db", "a user and a password"),
        ("postgresql://u:hunter2@/db?host=/tmp", "a user and a password"),
        ("postgresql://u:hunter2@127.0.0.1,127.0.0.2/db", "a user and a password"),
        ("postgresql://u:hunter2@127.0.0.1:99999/db", "a user and a password"),
        ("postgresql://u:hunter2@127.0.0.1/host=127.0.0.2", "a user and a password"),
        ("postgresql://u:hunter2@127.0.0.1/db?passfile=a", "only parameter"),
        ("postgresql://u:hunter2@127.0.0.1/db?sslmode=require&sslkey=a", "only parameter"),
        ("sqlite:///ledger.sqlite", "PostgreSQL"),
    ],
)
def test_a_typed_url_names_no_file_variable_or_second_host(url, told):
    with pytest.raises(UsageError, match=told) as refused:
        TypedUrl.parse(url)
    assert "hunter2" not in str(refused.value)


def test_an_encoded_variable_stays_text_and_the_checked_address_is_kept():
    url = TypedUrl.parse("postgres://u:%24%7BHOME%7D@127.0.0.1/db").checked(["127.0.0.1"])
    assert "${" not in url and "hostaddr=127.0.0.1" in url


def test_an_added_crawl_is_shared_by_the_nodes_and_outlasts_one(postgres, tmp_path, monkeypatch):
    own, ledger = postgres.database(TABLES, "shared"), postgres.database()
    monkeypatch.setattr("tests.servers.url_of", lambda folder: ledger)
    form = {"url": url_of(postgres, "shared"), "allow": "127.0.0.1", "every": "3600"}
    start = {"target": f"crawl:postgres://127.0.0.1:{postgres.port}/shared"}

    def listed(admin):
        return sum(each["entities"] for each in admin.ok("GET", "/api/kg/sources"))

    with InProcessServer(tmp_path / "second") as second:
        token = second.token("root", "admin")
        admin = second.client(token)
        with InProcessServer(tmp_path / "first") as first:
            first.client(token).post("/admin/sources/save-crawl", data=form)
            eventually(lambda: "running or queued" not in admin.get("/admin/sources").text)
            before = listed(admin)
            assert before >= 14
        postgres.execute(own, "CREATE TABLE more (a int)")
        assert "Started" in notice(admin.post("/admin/sources/start-crawl", data=start))
        eventually(lambda: listed(admin) == before + 1)
