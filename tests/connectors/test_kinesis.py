"""Kinesis and Glue, against moto on loopback."""

import io
import json
import os

import boto3
import httpx
import pytest
from moto.core.exceptions import JsonRESTError
from moto.core.responses import ActionResult
from moto.glue.responses import GlueResponse
from moto.kinesis.responses import KinesisResponse
from moto.server import ThreadedMotoServer

from kg import Catalog, UnavailableError, UsageError
from tests.builders import counts, live, reached
from tests.connectors.brokers import consumers, fields, problems
from tests.connectors.crawls import head, warnings
from tests.connectors.registries import avro, kept

REGION = "eu-west-1"


@pytest.fixture(scope="module")
def moto():
    (server := ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


def list_schemas(response):
    """moto lacks this call. Each page has one schema."""
    asked = json.loads(response.body)
    registry = response.glue_backend.registries[asked["RegistryId"]["RegistryName"]]
    start, names = int(asked.get("NextToken", 0)), [*registry.schemas]
    more = {"NextToken": str(start + 1)} if names[start + 1 :] else {}
    return ActionResult({"Schemas": [{"SchemaName": n} for n in names[start : start + 1]]} | more)


def denied(_):
    raise JsonRESTError("AccessDeniedException", "Not allowed")


class Account:
    def __init__(self, endpoint):
        self.url = f"kinesis://{REGION}?endpoint={endpoint}"
        self.registry = f"glue://{REGION}/events?endpoint={endpoint}"
        self.kinesis, self.glue = (
            boto3.client(name, REGION, endpoint_url=endpoint) for name in ("kinesis", "glue")
        )
        self.glue.create_registry(RegistryName="events")

    def stream(self, name, shards=1, *registered):
        self.kinesis.create_stream(StreamName=name, ShardCount=shards)
        arn = self.kinesis.describe_stream(StreamName=name)["StreamDescription"]["StreamARN"]
        for each in registered:
            self.kinesis.register_stream_consumer(StreamARN=arn, ConsumerName=each)

    def schema(self, name, mode, first, *later):
        self.glue.create_schema(
            RegistryId={"RegistryName": "events"},
            SchemaName=name,
            DataFormat="AVRO",
            Compatibility=mode,
            SchemaDefinition=first,
        )
        for each in later:
            key = {"RegistryName": "events", "SchemaName": name}
            self.glue.register_schema_version(SchemaId=key, SchemaDefinition=each)


@pytest.fixture
def account(moto, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    settings = {
        "ACCESS_KEY_ID": "dummy",
        "SECRET_ACCESS_KEY": "dummy",
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": os.devnull,
        "SHARED_CREDENTIALS_FILE": os.devnull,
        "ENDPOINT_URL": moto,
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setattr(GlueResponse, "list_schemas", list_schemas, raising=False)
    httpx.post(f"{moto}/moto-api/reset", trust_env=False).raise_for_status()
    made = Account(moto)
    made.stream("orders", 3, "billing", "mail")
    made.stream("clicks")
    made.schema("orders", "BACKWARD", avro("Order", "id"), avro("Order", "id", "sku"))
    return made


def test_streams_have_shards_retention_consumers_and_fields(catalog, account):
    account.kinesis.increase_stream_retention_period(StreamName="orders", RetentionPeriodHours=48)
    account.schema("stray", "NONE", avro("Stray", "id"))
    report = catalog.crawl(account.url, registry=account.registry)
    assert (counts(report), report.refused) == ((2, 0, 0, 0), [])
    assert "no crawled topic has their name: stray." in warnings(report)[0]
    orders = catalog.get(f"kinesis://{REGION}/orders")
    assert (orders["partitions"], orders["retentionTime"]) == (3, 48 * 3_600_000)
    assert catalog.get("messagingService:kinesis")["serviceType"] == "Kinesis"
    assert reached(catalog.impact("kinesis.orders")) == {"billing": 1, "mail": 1}
    assert fields(catalog, "orders") == ["id", "sku"]
    before = head(catalog)
    catalog.crawl(account.url, registry=account.registry)
    assert head(catalog) == before
    account.kinesis.delete_stream(StreamName="orders")
    catalog.crawl(account.url, registry=account.registry)
    assert live(catalog, "om:Topic") == ["kinesis.clicks"]


def test_glues_modes_map_to_compatibility_levels(account, tmp_path):
    levels = {
        "NONE": "NONE",
        "DISABLED": "FULL_TRANSITIVE",
        "BACKWARD_ALL": "BACKWARD_TRANSITIVE",
        "FORWARD": "FORWARD",
        "FORWARD_ALL": "FORWARD_TRANSITIVE",
        "FULL": "FULL",
        "FULL_ALL": "FULL_TRANSITIVE",
    }
    for mode in levels:
        account.stream(mode)
        account.schema(mode, mode, avro("Any", "id"))
    with Catalog.open(tmp_path) as catalog:
        catalog.crawl(account.url, registry=account.registry)
    assert {mode: kept(tmp_path, mode)["level"] for mode in levels} == levels
    orders = kept(tmp_path, "orders")
    assert (orders["level"], len(orders["versions"])) == ("BACKWARD", 2)


def test_check_heeds_glues_checkpoint_and_its_mode_disabled(catalog, account):
    def said(subject, text):
        return json.dumps(catalog.check(io.BytesIO(text.encode()), subject=subject).as_json())

    account.stream("shut")
    account.stream("marked")
    account.schema("shut", "DISABLED", avro("Any", n="int"))
    account.schema("marked", "FORWARD", avro("Any", "id", n="int"), avro("Any", n="int"))
    catalog.crawl(account.url, registry=account.registry)
    spaced = json.dumps(json.loads(avro("Any", n="int")), indent=1)
    assert "no new version" not in said("shut", spaced)
    assert "no new version" in said(
        "shut", avro("Any", n="int").replace('"int"', '"int", "doc": "N"')
    )
    assert "no default in version 1" in said("marked", avro("Any", "more", n="int"))


@pytest.mark.parametrize(
    ("service", "call"),
    [
        (KinesisResponse, "describe_stream_summary"),
        (KinesisResponse, "list_stream_consumers"),
        (GlueResponse, "list_schemas"),
        (GlueResponse, "get_schema_version"),
    ],
)
@pytest.mark.full
def test_a_refused_call_is_reported_and_clears_nothing(
    catalog, account, monkeypatch, service, call
):
    catalog.crawl(account.url, registry=account.registry)
    before = head(catalog)
    monkeypatch.setattr(service, call, denied)
    assert "Not allowed" in problems(catalog.crawl(account.url, registry=account.registry))
    assert head(catalog) == before and consumers(catalog, "orders") == ["billing", "mail"]


def test_a_wrong_account_profile_or_registry_is_an_error(catalog, account, monkeypatch):
    with pytest.raises(UsageError, match="credentials are of the account 123456789012"):
        catalog.crawl(account.url.replace("?", "/999999999999?"))
    with pytest.raises(UsageError, match="could not be found"):
        catalog.crawl(f"{account.url}&profile=none")
    report = catalog.crawl(account.url, registry=account.registry.replace("events", "typo"))
    assert "Cannot read glue://eu-west-1/typo" in problems(report)
    monkeypatch.setattr(KinesisResponse, "list_streams", denied)
    with pytest.raises(UnavailableError, match="Not allowed"):
        catalog.crawl(account.url)


def test_a_stream_that_is_left_out_stays_with_its_schema(catalog, account):
    catalog.crawl(account.url, registry=account.registry)
    before = head(catalog)
    report = catalog.crawl(account.url, registry=account.registry, exclude=["orders"])
    assert any("kinesis.orders" in each for each in warnings(report)) and head(catalog) == before
    catalog.crawl(account.url, registry=account.registry, exclude=["orders"], force=True)
    assert live(catalog, "om:Topic") == ["kinesis.clicks"]


def test_another_accounts_streams_do_not_take_the_place_of_the_first(catalog, account, monkeypatch):
    catalog.crawl(account.url, service="bus")
    monkeypatch.setenv("MOTO_ACCOUNT_ID", "999999999999")
    account.stream("other")
    with pytest.raises(UsageError, match=f"own: kinesis://{REGION}/999999999999"):
        catalog.crawl(account.url, service="bus")
    catalog.crawl(account.url.replace("?", "/999999999999?"), service="bus")
    assert live(catalog, "om:Topic") == ["bus.clicks", "bus.orders", "bus.other"]
