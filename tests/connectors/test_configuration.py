"""`catagraph.yaml`, by the command and by the server."""

import json
import re
import shlex
import socket
import time

import pytest

from kg import Catalog
from tests.connectors.crawls import file_database, tables
from tests.databases import PASSWORD, free_port
from tests.servers import Server, eventually


def configure(folder, *sources, **more):
    (folder / "catagraph.yaml").write_text(json.dumps({"sources": sources, **more}))
    return folder / "catagraph.yaml"


def logged(server, message):
    return [line for line in server.log if line["message"] == message]


def test_the_command_crawls_every_source_after_the_bindings(cli, tmp_path):
    (folder := tmp_path / "elsewhere").mkdir()
    file_database("sqlite", folder / "a.db", "CREATE TABLE t (a); CREATE TABLE tmp (a)")
    file_database("duckdb", folder / "b.db", "CREATE TABLE u (a int)")
    file = configure(
        folder,
        {"url": "sqlite:///a.db", "service": "app", "exclude": "main.tmp", "every": "15m"},
        {"url": "duckdb:///b.db"},
        bindings={f"duckdb://{folder}/b.db": "lake"},
    )
    assert cli("crawl", "--config", file, "--dry-run", "--json").json["stored"] is False
    assert not (tmp_path / ".catagraph").exists()
    report = cli("crawl", "--config", file, "--json").json
    assert (report["created"], report["sources"]["crawl:app/default"]["created"]) == (6, 3)
    cli("get", "app.default.main.t"), cli("get", "lake.b.main.u"), cli("get", "tmp", code=2)
    assert (
        "crawl:app/default\n0 created, 0 updated, 3 unchanged" in cli("crawl", "--config", file).out
    )


def test_a_held_poll_shows_the_command_that_accepts_it_alone(cli, tmp_path):
    def each_table(statement):
        for name in "ab":
            sql = "".join(statement.format(f"{name}{n}") for n in range(12))
            file_database(
                "sqlite", tmp_path / f"{name}.db", f"{sql} CREATE TABLE IF NOT EXISTS {name} (x)"
            )

    each_table("CREATE TABLE {} (x);")
    file = configure(tmp_path, *({"url": f"sqlite:///{n}.db", "service": "app"} for n in "ab"))
    cli("crawl")
    each_table("DROP TABLE {};")
    with Server(tmp_path / ".catagraph", "--config", file) as server:
        eventually(lambda: len(logged(server, "polled")) == 2)
    commands = dict.fromkeys(re.findall(r"catagraph (crawl .* --force)", cli("sources").out))
    assert len(commands) == 2
    assert "12 deleted" in cli(*shlex.split([*commands][1])).out
    cli("get", "a0"), cli("get", "b0", code=2)


def test_a_source_that_fails_stops_no_other(cli, tmp_path):
    configure(
        tmp_path,
        {"url": f"postgresql://127.0.0.1:{free_port()}/shop", "service": "down"},
        {"url": file_database("sqlite", tmp_path / "a.db", "CREATE TABLE t (a)")},
    )
    outcome = cli("crawl", "--json", code=3)
    assert "crawl:down/shop: Cannot read postgres://127.0.0.1" in outcome.err
    assert (outcome.json["created"], len(outcome.json["refused"])) == (3, 1)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("source: []", 'catagraph.yaml: /source: unknown key. Did you mean "sources"?'),
        ("", "catagraph.yaml lists no sources"),
        ("sources: [", "catagraph.yaml:2: broken YAML"),
        ("sources: []\nsources: []", 'duplicate key "sources"'),
        ("sources: {url: x}", "/sources: this has to be a list"),
        ("sources: [{service: x}]", '/sources/0: a source needs a "url"'),
        ("sources: ['sqlite:///a.db']", "/sources/0: this has to be one mapping"),
        ("sources: [{url: 'sqlite:///a.db', evry: 1h}]", 'Did you mean "every"?'),
        ("sources: [{url: 'sqlite:///a.db', every: 15}]", "/sources/0/every: this is not a period"),
        ("sources: [{url: 'sqlite:///a.db', every: 0s}]", "as in 15m"),
        ("sources: [{url: 'sqlite:///a.db', include: [a.b.c]}]", "/sources/0/include: the pattern"),
        ("sources: [{url: 'sqlite:///a.db'}, {url: 'sqlite:///./a.db'}]", "/sources/1: an earlier"),
        ("sources: [{url: 'postgres://me:hunter2@127.0.0.1:1/shop'}]", "/sources/0/url: a password"),
        ("sources: [{url: 'postgres://127.0.0.1:1/shop?password=hunter2'}]", "Write ${NAME}"),
        ("sources: [{url: 'postgres://me:${NOT_SET}@127.0.0.1:1/shop'}]", "NOT_SET, which is not"),
        ("bindings: {'postgres://db:5432': [a]}", "/bindings/postgres://db:5432: this has to be"),
    ],
)  # fmt: skip
def test_a_mistake_is_reported_with_its_place(cli, tmp_path, text, says):
    (tmp_path / "catagraph.yaml").write_text(text)
    error = cli("crawl", code=2).err
    assert says in error and "hunter2" not in error


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["crawl"], "catagraph.yaml: No such file or directory. Write it"),
        (["crawl", "--include", "x"], "need a URL"),
        (["crawl", "sqlite:///a.db", "--config", "x"], "not both"),
        (["crawl", "sqlite:///a.db", "--source", "x"], "not both"),
        (["serve", "--port", "0", "--config", "gone.yaml"], "gone.yaml: No such file"),
    ],
)
def test_a_usage_error_says_what_to_do(cli, monkeypatch, arguments, says):
    monkeypatch.setattr("api.http.monitoring.configure_logs", lambda level: None)
    assert says in cli(*arguments, code=2).err


def test_the_server_polls_and_a_failure_shows_until_it_is_over(postgres, tmp_path):
    url = postgres.database("CREATE TABLE t (a int)", "polled")
    file = configure(
        tmp_path,
        {"url": url.replace("postgres@", "guarded:${PW}@"), "every": "1s"},
        bindings={f"postgres://127.0.0.1:{postgres.port}": "wh"},
    )
    with (
        Server(tmp_path / "data", "--config", file, PW=PASSWORD) as server,
        Catalog.open(server.folder) as catalog,
    ):
        eventually(lambda: logged(server, "polled"))
        assert catalog.get("t")["fullyQualifiedName"] == "wh.polled.public.t"
        postgres.execute(url, "REVOKE CONNECT ON DATABASE polled FROM PUBLIC")
        [error] = eventually(lambda: catalog.sources()[0].errors)
        assert "permission denied" in error["message"]
        assert logged(server, "poll failed")[0]["cause"] == error["message"]
        postgres.execute(url, "CREATE TABLE u (a int); GRANT CONNECT ON DATABASE polled TO PUBLIC")
        eventually(lambda: not catalog.sources()[0].errors)
        assert tables(catalog) == {"public.t", "public.u"}
    assert "hunter2" not in server.log_text


def test_a_database_that_does_not_answer_does_not_hold_up_a_shutdown(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://127.0.0.1:{silent.getsockname()[1]}/shop?connect_timeout=300"
        silent.settimeout(60)
        with Server(tmp_path / "data", "--config", configure(tmp_path, {"url": url})) as server:
            with silent.accept()[0]:
                start = time.monotonic()
                assert server.stop() == 0 and time.monotonic() - start < 30
            assert server.log[-1]["message"] == "stopped"
