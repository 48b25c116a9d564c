"""A real server that takes a provider's tokens."""

import re
import time
from contextlib import closing

import httpx
import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

from api.http.sign_on import callers
from kg import Catalog, DeniedError, ProposedError
from tests.builders import ROOT, entity, event, load, table
from tests.http.sign_on.providers import (
    AUDIENCE,
    DISCOVERY,
    GROUPS,
    Issuer,
    foreign_provider,
    published,
    serving,
)
from tests.servers import eventually

SOURCES = "/api/kg/sources"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sign-on")
    with (
        closing(Issuer()) as issuer,
        serving(folder, issuer.url, "--oidc-refresh-seconds", 1) as server,
    ):
        yield issuer, server


def test_a_server_with_sign_on_is_never_open(site):
    issuer, server = site
    for client in (server.http, server.client("opaque")):
        assert issuer.url in client.fails(401, "GET", SOURCES)
    assert "expired" in server.client(issuer.token(exp=1)).fails(401, "GET", "/no/such/route")
    server.client(issuer.token()).fails(404, "GET", "/no/such/route")


def test_every_protocol_takes_the_token_and_holds_it_to_its_role(site, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    issuer, server = site
    token = issuer.token(groups=["payments-engineers"])
    editor, reader = server.client(token), server.client(issuer.token())
    urn = "urn:li:dataset:(urn:li:dataPlatform:hive,d.s.hub,PROD)"
    for method, path, body in [
        ("POST", "/api/kg/ingest", table("own")),
        ("PUT", "/api/v1/tables", {"name": "met", "databaseSchema": "w.d.s"}),
        ("POST", "/api/v1/lineage", event("job", ["d.s.in"], ["d.s.out"])),
        ("POST", "/datahub/openapi/v3/entity/dataset", [{"urn": urn, "status": {"value": {"removed": False}}}]),
    ]:  # fmt: skip
        assert "role editor" in reader.fails(403, method, path, body)
        editor.ok(method, path, body)
    settings = {"url": f"{server.url}/registry", "basic.auth.user.info": f"any:{token}"}
    with SchemaRegistryClient(settings) as registry:
        registry.register_schema("topic-value", Schema('"int"', "AVRO"))
    for name in ("own", "met", "out", "hub", "topic"):
        assert reader.ok("GET", "/api/kg/entity", ref=name)["updatedBy"] == "ada@example.com"
    assert reader.ok("GET", "/sparql", query="ASK { ?s a om:Table }")["boolean"]
    assert "data" in reader.ok("POST", "/api/graphql", {"query": "{ __typename }"})
    assert token.split(".")[2] not in server.log_text


def test_team_of_a_group_approves_and_is_limited_under_any_of_its_names(site):
    issuer, server = site

    def signed_on(name, *groups):
        return Catalog.connect(server.url, issuer.token(email=name, groups=groups))

    with (
        signed_on("root@example.com", "cn=Data Admins,ou=groups") as admin,
        signed_on("olga@example.com", "cn=Data Admins,ou=groups", "finance") as olga,
        signed_on("eve@example.com", "payments-engineers") as eve,
    ):
        books, other = entity("table", "w.d.s.books", domains=["money"]), table("other")
        load(admin, entity("team", "finance"), entity("domain", "money", owners=["finance"]))
        load(admin, books, other, entity("team", "audit"))
        admin.require_approval("domain:money")
        admin.set_limit("team:finance", domains=["money"])

        def merge():
            with pytest.raises(ProposedError) as raised:  # It changes the domain's owners.
                admin.merge("team:treasury", "team:audit")
            olga.approve_proposal(raised.value.number)

        for text, reorganise in (
            ("As named.", lambda: None),
            ("Renamed.", lambda: admin.rename("team:finance", "treasury")),
            ("Merged.", merge),
        ):
            reorganise()
            with pytest.raises(ProposedError) as raised:
                eve.edit("books", description=text)
            olga.approve_proposal(raised.value.number)
            assert admin.get("books")["description"] == text
            with pytest.raises(DeniedError, match="limited to: domain money"):
                olga.edit("other", description=text)


@pytest.mark.parametrize("ending", ["expiry", pytest.param("withdrawal", marks=pytest.mark.full)])
def test_a_stream_ends_with_its_token(site, ending):
    issuer, server = site
    issuer.keys = [published("first"), published("second")]
    by_expiry = ending == "expiry"
    token = issuer.token(exp=int(time.time()) - 27) if by_expiry else issuer.token("second")
    client = server.client(token)
    with client.stream("GET", "/api/kg/events/stream") as stream:
        lines = stream.iter_lines()
        assert next(lines).startswith("id:")
        issuer.keys = [published("first")]
        eventually(lambda: client.get(SOURCES).status_code == 401)
        server.owner().ok("POST", "/api/kg/ingest", table(ending))
        assert ending not in "".join(lines)


def test_a_provider_that_hangs_at_the_start_holds_up_only_its_own_tokens(issuer, tmp_path):
    issuer.is_answering.clear()
    issuer.answers[DISCOVERY] = (500, b"")
    with serving(tmp_path, issuer.url) as server:
        own, person = server.client(server.token("job", "reader")), server.client(issuer.token())
        own.ok("GET", SOURCES)
        issuer.is_answering.set()
        assert issuer.url in person.fails(503, "GET", SOURCES)
        own.ok("GET", SOURCES)
        issuer.answers.clear()
        eventually(lambda: person.get(SOURCES).status_code == 200)
        assert server.stop() == 0
    said = [line["message"] for line in server.log if line["message"].startswith("sign-on")]
    assert (said[0], said[-1]) == ("sign-on is failing", "sign-on works")


def signed_in(url, **claims):
    """The authorization code flow, as a browser and a client would go through it."""
    with httpx.Client(trust_env=False) as http:
        metadata = http.get(f"{url}/.well-known/openid-configuration").json()
        http.put(f"{url}/users/grace", json=claims).raise_for_status()
        back = {"redirect_uri": f"{url}/back"}
        asked = back | {"client_id": AUDIENCE, "response_type": "code", "scope": "openid email"}
        answer = http.post(metadata["authorization_endpoint"], params=asked, data={"sub": "grace"})
        code = httpx.URL(answer.headers["location"]).params["code"]
        grant = back | {"grant_type": "authorization_code", "code": code}
        return http.post(metadata["token_endpoint"], data=grant, auth=(AUDIENCE, "secret")).json()


@pytest.fixture
def foreign_issuer(tmp_path):
    with foreign_provider(tmp_path) as url:
        yield url


def test_a_person_signs_in_at_a_provider_that_is_not_ours(
    foreign_issuer, tmp_path, cli, monkeypatch
):
    person = {"email": "grace@example.com", "email_verified": True}
    got = signed_in(foreign_issuer, **person, groups=["payments-engineers"])
    with serving(tmp_path, foreign_issuer) as server:
        monkeypatch.setenv("CATAGRAPH_URL", server.url)
        monkeypatch.setenv("CATAGRAPH_TOKEN", got["id_token"])
        server.owner().ok("POST", "/api/kg/ingest", table("orders"))
        edited = cli("edit", "orders", "--description", "Mine", "--json").json
        assert edited["updatedBy"] == "grace@example.com"
        assert "role admin" in cli("token", "list", code=2).err
        assert "signed JWT" in server.client(got["access_token"]).fails(401, "GET", SOURCES)


@pytest.mark.parametrize(
    ("flags", "file", "says"),
    [
        (["--oidc-issuer", ""], GROUPS, "--oidc-audience needs --oidc-issuer"),
        (["--oidc-audience", ""], GROUPS, "needs --oidc-audience"),
        (["--oidc-groups", ""], GROUPS, "no one has a role"),
        (["--oidc-default-role", "boss"], GROUPS, "one of: reader"),
        (["--oidc-client-secret-file", "s"], GROUPS, "needs --oidc-client-id"),
        (["--oidc-client-id", "c", "--oidc-client-secret-file", "s"], GROUPS, "s: No such file"),
        (["--public-url", "https://example.com/catalog"], GROUPS, "with no path"),
        (["--session-hours", "0"], GROUPS, "over 0"),
        (["--oidc-emails", "all"], GROUPS, "verified or any"),
        (["--oidc-refresh-seconds", "0"], GROUPS, "from 1 to"),
        (["--oidc-ca", "groups.yaml"], GROUPS, "as a PEM file"),
        (["--oidc-groups", "nothing.yaml"], GROUPS, "nothing.yaml: No such file"),
        ([], "", "one mapping"),
        ([], "a: {role: reader}\na: {role: admin}", '"a"'),
        ([], "a: {role: boss}", "group \"a\": Invalid enum value 'boss'"),
        ([], "a: {team: b}", "unknown field `team`"),
    ],
    ids=range(16),
)
def test_wrong_settings_stop_the_server_at_once(cli, issuer, tmp_path, flags, file, says):
    (tmp_path / "groups.yaml").write_text(file)
    usual = ("--oidc-issuer", issuer.url, "--oidc-audience", "a", "--oidc-groups", "groups.yaml")
    assert says in cli("serve", "--port", "0", *usual, *flags, code=2).err


def test_the_manuals_groups_are_read(tmp_path):
    [text] = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs" / "sign-on.md").read_text())
    (file := tmp_path / "groups.yaml").write_text(text)
    assert callers.load_grants(file)["payments-engineers"] == callers.Grant("editor", ("payments",))
