"""The table of operations: one class gives a route, its OpenAPI schema and a remote call."""

import inspect
import re
from contextlib import closing
from typing import Annotated

import httpx
import pytest
from starlette.testclient import TestClient

from api import native
from api.http import openapi
from api.http.access import Authenticator
from api.http.application import Application
from api.http.calls import AppState
from api.http.settings import Settings
from kg import Catalog, DeniedError, NotFoundError, UsageError
from kg.client import Client
from kg.model.actors import Actor
from kg.model.model import BUILT_IN
from kg.operations import base
from kg.operations.base import Read, Session, operation, table
from kg.operations.entities import Get
from kg.operations.fields import AsOf, Doc, Ref
from kg.progress import silent
from kg.results import JsonStruct
from kg.runtime.folder import ServerAddress
from kg.runtime.opening import open_store
from kg.runtime.server import ServerRuntime

ORDERS = {
    "entityType": "table",
    "fullyQualifiedName": "warehouse.shop.public.orders",
    "columns": [{"name": name, "dataType": "INT"} for name in ("id", "item_id", "total")],
}


class ColumnCount(JsonStruct, frozen=True):
    asset_name: str
    count: int


@pytest.fixture
def count_columns(monkeypatch):
    monkeypatch.setattr(base, "REGISTERED", dict(table()))

    @operation("count_columns", http="POST /columns/{ref}", role="reader", body=("leave_out",))
    class CountColumns(Read[ColumnCount], frozen=True):
        """How many columns an asset has."""

        ref: Ref
        ending: Annotated[str, Doc("Only names that end so.", name="suffix")] = ""
        leave_out: Annotated[tuple[str, ...], Doc("A column not to count.")] = ()
        as_of: AsOf = None

        def run(self, view):
            entity = view.find(self.ref).entity
            names = {column["name"] for column in entity.document["columns"]} - {*self.leave_out}
            return ColumnCount(entity.full_name, sum(n.endswith(self.ending) for n in names))

    return CountColumns


@pytest.fixture
def session():
    session = Session(open_store(None, silent))
    with Catalog(session) as catalog:
        catalog.ingest(ORDERS, source="test")
        yield session


@pytest.fixture
def http(count_columns, session):
    runtime = ServerRuntime(session.store)
    authenticator = Authenticator(runtime, on_loopback=True)
    state = AppState(runtime, Settings(), authenticator)
    application = Application(state, [native.application(table().values())])
    yield TestClient(application, "http://127.0.0.1", client=("127.0.0.1", 1))
    state.close()
    runtime.close()


def test_a_new_operation_has_a_route(http):
    response = http.post("/api/kg/columns/orders?suffix=id", json={"leaveOut": ["id"]})
    assert response.json() == {"assetName": "warehouse.shop.public.orders", "count": 1}
    for query, body in [("?sufix=id", {}), ("", {"leftOut": []}), ("?asOf=soon", {})]:
        assert http.post(f"/api/kg/columns/orders{query}", json=body).status_code == 400


def test_a_new_operation_is_in_the_openapi_document(count_columns):
    document = openapi.document([native.application([count_columns.spec])], BUILT_IN)
    route = document["paths"]["/api/kg/columns/{ref}"]["post"]

    def properties(holder):
        name = holder["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
        return document["components"]["schemas"][name]["properties"]

    assert (route["summary"], route["x-role"]) == ("How many columns an asset has.", "reader")
    parameters = {each["name"]: each for each in route["parameters"]}
    assert {name: each["in"] for name, each in parameters.items()} == {
        "ref": "path",
        "suffix": "query",
        "asOf": "query",
    }
    assert parameters["suffix"]["description"] == "Only names that end so."
    assert properties(route["requestBody"])["leaveOut"]["items"] == {"type": "string"}
    assert list(properties(route["responses"]["2XX"])) == ["assetName", "count"]


def test_a_new_operation_runs_alike_here_and_on_a_server(count_columns, session, http, monkeypatch):
    def in_process(_, request):
        sent = {"content": request.read(), "headers": dict(request.headers)}
        response = http.request(request.method, str(request.url), **sent)
        return httpx.Response(response.status_code, content=response.content)

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", in_process)
    client = Client(ServerAddress("http://127.0.0.1"), is_local=True)
    reference = {"type": "table", "fullyQualifiedName": ORDERS["fullyQualifiedName"]}
    for run in (session.run, client.run):
        assert run(count_columns("orders")) == ColumnCount(ORDERS["fullyQualifiedName"], 3)
        assert run(count_columns(reference, "id", ("id",), as_of="now")).count == 1
        with pytest.raises(NotFoundError, match="There was no catalog as of 2001"):
            run(count_columns("orders", as_of="2001-06-01"))


@pytest.mark.parametrize("spec", table().values(), ids=lambda spec: spec.name)
def test_each_operation_is_described_and_names_its_own_fields(spec):
    names = {each.name for each in spec.parameters}
    assert spec.description
    assert {*spec.body, *re.findall(r"{(\w+)}", spec.path)} <= names


def test_catalog_has_a_method_for_each_operation():
    source = inspect.getsource(Catalog)
    unused = [name for name, spec in table().items() if f"{spec.type.__name__}(" not in source]
    steps_of_a_push = ["identity", "note_push", "push_items", "retire", "start_push"]
    assert sorted(unused) == ["crawled", *steps_of_a_push]  # Only a crawl or a push runs these.


def test_a_view_of_the_past_refuses_to_read_present_statements(session):
    with session.view("now") as view, pytest.raises(UsageError, match="as of a time"):
        view.statements(view.find("orders").entity.id)


def test_secrets_need_an_admin_whichever_way_the_operation_is_run():
    with closing(open_store(None, silent)) as store:
        get = Get("classification:PII", secrets=True)
        assert Session(store).run(get)["name"] == "PII"
        with pytest.raises(DeniedError, match="needs the role admin"):
            Session(store, Actor("eve", "api")).run(get)
