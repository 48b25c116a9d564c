"""Crawling Confluent-compatible registries."""

import base64
import ssl

import pytest
import trustme

from kg import Catalog, UnavailableError, UsageError
from kg.connectors.streams import registry as subjects
from tests.builders import counts, entity, live, load
from tests.connectors.brokers import fields, problems
from tests.connectors.crawls import head
from tests.connectors.registries import FakeRegistry, avro, kept

MONEY = {"name": "Money", "subject": "shared/money-value", "version": 1}


@pytest.fixture
def catalog(tmp_path):
    with Catalog.open(tmp_path) as opened:
        yield opened
        assert opened.verify().problems == []


@pytest.fixture
def registry():
    with FakeRegistry() as running:
        running.add(MONEY["subject"], avro("Money", "currency"))
        running.add("orders-value", avro("Order", "id"))
        running.add("orders-value", avro("Order", "id", total="Money"), references=[MONEY])
        running.add("clicks-value", avro("Click", "page"), schemaType="AVRO", references=None)
        running.add("clicks-key", '"string"')
        running.levels = {"": "FULL", "clicks-value": "NONE"}
        yield running


def assert_all_is_read(catalog, folder):
    assert catalog.get("kafka.orders.total.currency")["dataType"] == "STRING"
    orders = kept(folder, "orders-value")
    assert ([each["version"] for each in orders["versions"]], orders["level"]) == ([1, 2], "FULL")
    assert kept(folder, "clicks-value")["level"] == "NONE" and kept(folder, "clicks-key")


def test_versions_come_in_pages_and_a_repeat_writes_nothing(catalog, registry, tmp_path):
    assert counts(catalog.crawl(registry.url)) == (3, 0, 0, 0)
    assert_all_is_read(catalog, tmp_path)
    unlevelled = [path for path in registry.asked if not path.startswith("/config")]
    assert unlevelled == ["/subjects"] * 2 + ["/schemas"] * 2 and len(registry.asked) == 9
    before = head(catalog)
    assert counts(catalog.crawl(registry.url)) == (0, 0, 3, 0) and head(catalog) == before


@pytest.mark.parametrize(
    ("page", "answers"),
    [
        (2, {}),
        (None, {}),
        (1000, {"/schemas": (404, b"<html>", {})}),
        (1000, {"/schemas": (403, {}, {})}),
        (1000, {"/schemas": (200, [{"subject": "orders-value", "version": 1, "schema": '"int"'}] * 3, {})}),
        (1000, {"/subjects": [(429, {}, {"retry-after": "0"})]}),
        (1000, {"/config": (307, {}, {"location": "/global"}), "/global": (200, {"compatibility": "full"}, {})}),
    ],
    ids=["short pages", "no paging", "no route", "no right", "cut short", "rate limit", "redirect"],
)  # fmt: skip
def test_other_registries_paging_and_responses_give_the_same_result(
    catalog, registry, tmp_path, monkeypatch, page, answers
):
    monkeypatch.setattr(subjects, "PAGE", 3)
    registry.page, registry.answers = page, answers
    assert catalog.crawl(registry.url).refused == []
    assert_all_is_read(catalog, tmp_path)


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_reference_is_read_though_it_is_excluded_or_deleted(catalog, registry, is_deleted):
    registry.deleted = registry.versions[:is_deleted]
    catalog.crawl(registry.url, exclude=["clicks", *["shared/*"] * (not is_deleted)])
    assert live(catalog, "om:Topic") == ["kafka.orders"]
    assert catalog.get("kafka.orders.total.currency")


@pytest.mark.parametrize("exclude", [[], ["shared/*"]])
def test_a_reference_may_be_to_the_latest_version(catalog, registry, exclude):
    registry.add(MONEY["subject"], avro("Money", "currency", "bank"))
    registry.add("tips-value", avro("Tip", sum="Money"), references=[MONEY | {"version": -1}])
    catalog.crawl(registry.url, exclude=exclude)
    assert catalog.get("kafka.tips.sum.bank")


def test_a_subject_that_fails_is_kept_and_one_that_has_gone_is_not(catalog, registry, tmp_path):
    catalog.crawl(registry.url)
    registry.answers["/config/orders-value"] = (403, {"message": "Not yours"}, {})
    registry.deleted = [each for each in registry.versions if "clicks" in each["subject"]]
    registry.add("odd-value", "<a/>", schemaType="XSD")
    said = problems(catalog.crawl(registry.url))
    assert "answered 403 Not yours" in said and "'XSD' is not known" in said
    assert fields(catalog, "orders") == ["id", "total"] and kept(tmp_path, "orders-value")
    assert "kafka.clicks" not in live(catalog, "om:Topic") and not kept(tmp_path, "clicks-value")


@pytest.mark.parametrize("is_hidden", [False, True])
def test_a_subject_that_is_hidden_or_left_out_stays_until_force(registry, tmp_path, is_hidden):
    with Catalog.open(tmp_path) as catalog:
        catalog.crawl(registry.url)
        exclude = [] if is_hidden else ["clicks"]
        if is_hidden:
            registry.deleted = [each for each in registry.versions if "clicks" in each["subject"]]
            registry.answers["/subjects/clicks-value/versions"] = (403, {"message": "No"}, {})
        [warning] = catalog.crawl(registry.url, exclude=exclude).warnings
        assert "clicks-value" in warning.message and "--force" in warning.message
        assert fields(catalog, "clicks") and kept(tmp_path, "clicks-value")
        catalog.crawl(registry.url, exclude=exclude, force=True)
        assert "kafka.clicks" not in live(catalog, "om:Topic")
        assert not kept(tmp_path, "clicks-value")


def test_an_empty_registry_or_an_unmatched_pattern_is_an_error(catalog, registry):
    with pytest.raises(UsageError, match='Nothing matches the included "typo"'):
        catalog.crawl(registry.url, include=["orders", "typo"])
    registry.deleted = registry.versions
    with pytest.raises(UsageError, match="found no subject"):
        catalog.crawl(registry.url)


def test_a_version_that_cannot_be_parsed_leaves_the_fields_as_they_were(catalog, registry):
    catalog.crawl(registry.url)
    for subject in ("orders-value", "new-value"):
        registry.add(subject, '{"type": "record"')
    for _ in range(2):
        assert len(catalog.crawl(registry.url).refused) == 2
        assert fields(catalog, "orders") == ["id", "total"]
        assert "kafka.new" in live(catalog, "om:Topic")


def test_subjects_go_to_the_service_that_is_named_or_bound(catalog, registry):
    load(catalog, *(entity("messagingService", name, serviceType="Kafka") for name in "abc"))
    catalog.alias(f"registry:{registry.url}", "b")
    catalog.crawl(registry.url, include=["orders"])
    assert live(catalog, "om:Topic") == ["b.orders"]
    catalog.crawl(registry.url, include=["orders"], service="c")
    assert live(catalog, "om:Topic") == ["c.orders"]


@pytest.mark.parametrize(
    ("answer", "says"),
    [
        ((200, b"<html>", {}), "what no registry would"),
        ((200, {"a": 1}, {}), "what no registry would"),
        ((500, {"message": "Store\nfailure"}, {}), "answered 500 Store failure"),
        ((302, {}, {"location": "/subjects"}), "answered 302"),
        ((200, ["x" * 5000], {}), "it sends more than"),
    ],
)
def test_a_bad_listing_retires_nothing(catalog, registry, monkeypatch, answer, says):
    catalog.crawl(registry.url)
    monkeypatch.setattr(subjects, "MAX_ANSWER_BYTES", 4000)
    registry.answers["/subjects"] = answer
    with pytest.raises(UnavailableError, match=says):
        catalog.crawl(registry.url)
    assert len(live(catalog, "om:Topic")) == 3


def test_no_redirect_to_another_place_is_followed(catalog, registry):
    with FakeRegistry() as other:
        registry.answers["/schemas"] = (307, {}, {"location": f"{other.url}/schemas"})
        with pytest.raises(UnavailableError, match=f"it redirects to {other.url}"):
            catalog.crawl(registry.url)
        assert other.asked == []


@pytest.mark.parametrize(
    ("form", "header"),
    [
        ("http://me:${PW}@HOST", f"Basic {base64.b64encode(b'me:hunter2/+@').decode()}"),
        ("http://HOST?token=${PW}", "Bearer hunter2/+@"),
    ],
)
def test_a_login_is_sent_and_never_shown(cli, registry, monkeypatch, form, header):
    url = form.replace("HOST", registry.url.removeprefix("http://"))
    monkeypatch.setenv("PW", "hunter2/+@")
    error = cli("crawl", url, code=3).err
    assert "answered 401" in error and header.split()[1] not in error
    registry.authorization = header
    assert cli("crawl", url, "--json").json["created"] == 3
    assert "hunter2" not in cli("sources").out + cli("alias").out


def test_certificates_are_checked_both_ways(cli, tmp_path):
    ca, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ca.issue_cert("127.0.0.1").configure_cert(context)
    ca.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    ca.issue_cert("me").private_key_and_cert_chain_pem.write_to_path(tmp_path / "me.pem")
    with FakeRegistry(context) as registry:
        registry.add("orders-value", avro("Order", "id"))
        assert "CERTIFICATE_VERIFY_FAILED" in cli("crawl", registry.url, code=3).err
        cli("crawl", f"{registry.url}?ca=ca.pem", code=3)
        assert "cannot be read" in cli("crawl", f"{registry.url}?cert=ca.pem", code=2).err
        assert cli("crawl", f"{registry.url}?ca=ca.pem&cert=me.pem", "--json").json["created"] == 1
