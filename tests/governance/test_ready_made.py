import pytest

from kg import UnreadableError
from kg.shacl import validator
from tests.builders import READY_MADE, edge, entity, load, refusals, table

TOPIC = {"messageSchema": {"schemaText": "{}"}, "replicationFactor": 3, "retentionTime": -1}
SOURCE = table("people", {"name": "email", "tags": ["PII.Sensitive"]})


def topic(name="kafka.orders", **fields):
    return entity("topic", name, **TOPIC | fields)


def copy(propagates=False, **column):
    return [
        entity("classification", "PII", propagates=propagates),
        SOURCE,
        table("copy", {"name": "mail", **column}),
        edge("people", "copy", {"mail": ["email"]}),
    ]


@pytest.mark.parametrize(
    ("policy", "records", "said"),
    [
        ("ownership", table("t"), "it has no owner"),
        ("ownership", table("t", owners=["core"]), None),
        ("ownership", [table("t"), entity("databaseService", "wh", owners=["core"])], None),
        (
            "ownership",
            [table("t", domains=["Sales"]), entity("domain", "Sales", owners=["core"])],
            None,
        ),
        ("ownership", table("t", placeholder=True), None),
        ("tier1-documentation", table("t", tags=["Tier.Tier1"]), "asset needs a description"),
        (
            "tier1-documentation",
            table("t", "id", tags=["Tier.Tier1"], description="T."),
            "/columns/0: ",
        ),
        (
            "tier1-documentation",
            table("t", {"name": "id", "description": "Id."}, tags=["Tier.Tier1"], description="T."),
            None,
        ),
        ("tier1-documentation", table("t", "id", tags=["Tier.Tier2"]), None),
        ("personal-data", copy(), "(wh.db.public.copy.mail)"),
        ("personal-data", copy(tags=["Tier.Tier1"]), "made from personal data"),
        ("personal-data", copy(tags=["PII.None"]), None),
        ("personal-data", copy(masks=["PII"]), None),
        ("personal-data", copy(propagates=None), None),
        ("naming", table("OrderItems"), "/name: "),
        ("naming", table("orders", "order id"), "/columns/0/name: "),
        ("naming", topic("kafka.Orders"), "small letters"),
        ("naming", [table("ORDERS", "order_id"), topic('kafka."orders.v1"')], None),
        ("production-topics", topic(messageSchema=None), "needs a messageSchema"),
        ("production-topics", topic(replicationFactor=2), "at least 3"),
        ("production-topics", topic(replicationFactor=None), "at least 3"),
        ("production-topics", topic(retentionTime=None), "needs a retentionTime"),
        ("production-topics", topic(retentionTime=None, cleanupPolicies=["compact"]), None),
        ("production-topics", topic("kafka-dev.orders", replicationFactor=1), None),
        ("production-topics", topic("devices.orders", replicationFactor=1), "at least 3"),
    ],
)
def test_each_policy_refuses_its_violations_without_pyshacl(
    catalog, monkeypatch, policy, records, said
):
    load(catalog, entity("team", "core"))
    assert catalog.add_policy(policy).warnings == []
    monkeypatch.setattr(validator, "validate", None)
    assert [said in each for each in refusals(catalog, records)] == [True] * bool(said)


def test_the_shop_is_scored_by_every_ready_made_policy(shop):
    load(shop, entity("classification", "PII", propagates=False))
    for path in READY_MADE:
        shop.add_policy(path)
    scores = {each.name: each.failing for each in shop.policy_report().policies}
    assert scores == {
        "naming": 0,
        "ownership": 0,
        "personal-data": 1,
        "production-topics": 0,
        "tier1-documentation": 1,
    }


def test_an_unknown_name_gets_a_suggestion(catalog):
    with pytest.raises(UnreadableError, match='Did you mean "ownership"'):
        catalog.add_policy("ownrship")
