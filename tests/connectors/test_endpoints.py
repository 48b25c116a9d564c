"""The URLs of brokers and registries, and their mistakes, without a server."""

import sys

import pytest

from kg import UnreadableError
from kg.connectors import configuration, streams
from kg.connectors.streams import endpoints
from tests.connectors.test_configuration import configure

NOWHERE = "127.0.0.1:1"


@pytest.mark.parametrize(
    ("url", "source"),
    [
        ("kafka://me:pw@Broker,other:9093/?timeout=5", "kafka://broker:9092/topics"),
        ("kafka://[::1]:9093", "kafka://[::1]:9093/topics"),
        ("kinesis://eu-west-1/123456789012", "kinesis://eu-west-1/123456789012/topics"),
        ("https://me:pw@Host:8081/Apis/v7/", "registry:https://host:8081/Apis/v7/schemas"),
    ],
)
def test_a_source_is_named_by_its_location(url, source):
    assert endpoints.parse(url).source(None) == f"crawl:{source}"


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["kafka://"], "such as kafka://host:9092"),
        (["kafka://127.0.0.1:99999"], "not a kafka:// URL"),
        ([f"kafka://{NOWHERE}/orders"], "not a kafka:// URL"),
        ([f"kafka://me:x@hunter2@{NOWHERE}"], "not a kafka:// URL"),
        ([f"kafka://{NOWHERE}?timout=1"], 'Did you mean "timeout"?'),
        ([f"kafka://{NOWHERE}?enable.auto.commit=true"], "unknown parameter"),
        ([f"kafka://{NOWHERE}?sasl.password=a&hunter2"], "not name=value"),
        ([f"kafka://{NOWHERE}?timeout=0"], "Give 0.1 to 3600"),
        ([f"kafka://{NOWHERE}?skip=topics"], "takes settings"),
        ([f"kafka://{NOWHERE}?ssl.ca.location=gone.pem"], "names no file"),
        ([f"kafka://me:hunter2@{NOWHERE}?sasl.mechanism=ROT13"], "is wrong: "),
        ([f"kafka://{NOWHERE}?ssl.typo=1"], 'No such configuration property: "ssl.typo"'),
        ([f"kafka://{NOWHERE}", "--samples", "101"], "Give 0 to 100"),
        ([f"kafka://{NOWHERE}", "--include", ""], "A pattern is empty"),
        ([f"kafka://{NOWHERE}", "--registry", f"kafka://{NOWHERE}"], "starts with http://"),
        ([f"kafka://{NOWHERE}", "--registry", NOWHERE], "not a broker's or a registry's URL"),
        ([f"http://me:hunter2@{NOWHERE}?token=hunter2"], "both a user and a token"),
        ([f"http://{NOWHERE}?token=hunter2%0A"], "odd character"),
        ([f"http://{NOWHERE}", "--samples", "1"], "Only a broker"),
        (["sqlite:///a.db", "--registry", f"http://{NOWHERE}"], "Only a broker"),
        (["--samples", "1"], "need a URL"),
    ],
)
def test_a_usage_error_says_what_to_do(cli, arguments, says):
    error = cli("crawl", *arguments, "--dry-run", code=2).err
    assert says in error and "hunter2" not in error and error.count("\n") == 1


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ({"url": "kafka://me:hunter2@b"}, "/sources/1/url: a password"),
        ({"url": "kafka://b?ssl.key.pem=hunter2"}, "/sources/1/url: a password"),
        ({"url": "kafka://b", "registry": "https://r?token=hunter2"}, "/sources/1/registry: a pass"),
        ({"url": "kafka://b", "samples": True}, "/sources/1/samples: samples are a count"),
        ({"url": "kinesis://eu-west-1", "samples": 1}, "/sources/1: samples are taken from Kafka"),
        ({"url": "glue://eu-west-1/events"}, "give this URL as its registry"),
        ({"url": "sqlite:///a.db", "samples": 1}, "/sources/1: only a broker"),
        ({"url": "http://r", "service": "other"}, "is crawl:registry:http://r/schemas too"),
    ],
)  # fmt: skip
def test_a_mistake_in_the_file_is_reported_with_its_place(tmp_path, source, says):
    with pytest.raises(UnreadableError, match=says) as caught:
        configuration.load(configure(tmp_path, {"url": "http://r", "service": "bus"}, source))
    assert "hunter2" not in str(caught.value)


def test_the_files_variables_are_filled_in_and_its_paths_start_beside_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PW", "${a}@b/c?&%41")
    (tmp_path / "ca.pem").touch()
    oidc = "sasl.oauthbearer.token.endpoint.url=https://login/token"
    url = f"kafka://me:${{PW}}@b?ssl.ca.location=ca.pem&{oidc}"
    file = configure(tmp_path, {"url": url, "include": "a.b.c", "registry": "https://r?ca=ca.pem"})
    [source] = configuration.load(file).sources
    broker, registry = endpoints.parse(source.url), endpoints.parse(source.options.registry)
    assert broker.password == "${a}@b/c?&%41" and "b/c" not in repr((source, broker))
    assert broker.parameters["ssl.ca.location"] == registry.parameters["ca"] == f"{tmp_path}/ca.pem"


@pytest.mark.parametrize(
    ("url", "library", "extra"),
    [
        (f"kafka://{NOWHERE}", "confluent_kafka", "kafka"),
        (f"kinesis://eu-west-1?endpoint=http://{NOWHERE}", "botocore.exceptions", "aws"),
    ],
)
def test_a_missing_extra_is_named(cli, monkeypatch, url, library, extra):
    monkeypatch.setitem(sys.modules, library, None)
    for name in ("kafka", "aws"):
        monkeypatch.delitem(sys.modules, f"{streams.__name__}.{name}", raising=False)
        monkeypatch.delattr(streams, name, raising=False)
    error = cli("crawl", url, code=2).err
    assert error.endswith(f"Run: pip install 'catagraph[{extra}]'\n") and error.count("\n") == 1


@pytest.mark.parametrize("crawl", ["null", '{"platform": "kafka"}'])
def test_a_malformed_document_is_unreadable(catalog, tmp_path, crawl):
    (tmp_path / "crawl.json").write_text(f'{{"catagraphStreams": {crawl}}}')
    with pytest.raises(UnreadableError, match=r"crawl\.json:1: this is not a crawl"):
        catalog.ingest(tmp_path / "crawl.json")
