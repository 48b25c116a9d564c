"""A catalog with something on every page, and a walk that finds each kind of page by its links.

Whatever has a GUID for a name has a display name too, and no name is in camel case. So a page that
shows either has shown something raw.
"""

import html
import json
import re
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

from kg import Catalog, ProposedError
from kg.model.usage import today
from tests.builders import edge, entity, load, table
from tests.servers import InProcessServer
from tests.usage.logs import TODAY, at, count, covering, use

TEAM, DOMAIN, TERM, BOARD, CHART, PRODUCT, SERVICE = (
    f"{n}f3a9c1e-7b2d-4e6f-a1c5-0d9e8b7a6c54" for n in range(7)
)
USER = '"b2fd91.ann@example.com"'
ORDERS, REVENUE = "wh.db.public.orders", "wh.db.public.quarterly_revenue_by_customer_segment"
TOPIC = "kafka.payments"
_STARTS = ("/", "/search?q=revenue", "/search?q=xyzzy", "/upload", "/unused", "/no-such-page")


def _tags(*names):
    return [{"tagFQN": name} for name in names]


def _records():
    term = {"tagFQN": f"Business.{TERM}", "source": "Glossary"}
    email = {"name": "email", "dataType": "VARCHAR", "dataTypeDisplay": "varchar(80)"}
    key = {"name": "id", "dataType": "BIGINT", "constraint": "PRIMARY_KEY"}
    model = {"modelType": "DBT", "resourceType": "model", "sql": "select email from orders"}
    board, chart = f"{SERVICE}.{BOARD}", f"{SERVICE}.{CHART}"
    return [
        entity("team", TEAM, displayName="Payments", teamType="BusinessUnit"),
        entity("user", USER, displayName="Ann Example", email="ann@example.com", teams=[TEAM]),
        entity("domain", DOMAIN, displayName="Finance", owners=[TEAM]),
        entity("dataProduct", PRODUCT, displayName="Revenue reports", domains=[DOMAIN]),
        entity("glossary", "Business"),
        entity("glossaryTerm", f"Business.{TERM}", displayName="Net revenue"),
        entity("databaseService", "wh", serviceType="Snowflake"),
        entity("dashboardService", SERVICE, displayName="Tableau Cloud", serviceType="Tableau"),
        table(
            ORDERS,
            key,
            email | {"tags": _tags("PII.Sensitive")},
            description="One row for each order.",
            owners=[TEAM],
            domains=[DOMAIN],
            dataProducts=[PRODUCT],
            tags=[*_tags("Tier.Tier1"), term],
            tableConstraints=[{"constraintType": "PRIMARY_KEY", "columns": ["id"]}],
        ),
        table(REVENUE, email, tableType="MaterializedView", dataModel=model, owners=[USER]),
        table("old_copy", "id"),
        entity("topic", TOPIC, retentionTime=604_800_000, retentionSize=2**30, owners=[TEAM]),
        entity("container", "lake.exports", size=5_000_000_000, numberOfObjects=1200),
        entity("pipeline", "airflow.nightly", tasks=[{"name": "load"}]),
        entity("mlmodel", "ml.churn"),
        entity("chart", chart, displayName="Revenue by month", chartType="BoxPlot"),
        entity("dashboard", board, displayName="Sales overview", charts=[chart], owners=[USER]),
        edge(f"topic:{TOPIC}", ORDERS),
        edge(ORDERS, REVENUE, {"email": ["email"]}),
        edge(REVENUE, f"dashboard:{board}"),
    ]


def served(folder):
    """A server of the catalog, and the token of an admin who owns some of it."""
    with Catalog.open(folder) as catalog:
        load(catalog, *_records(), source="crawl")
        shift = today() - TODAY
        reads = [use(ORDERS, "id", user="ann@example.com", times=[at(n - shift)]) for n in (1, 3)]
        count(catalog, covering("wh", 30 - shift, -shift), *reads)
    server = InProcessServer(folder)
    token = server.token("ann@example.com", "admin")
    with Catalog.connect(server.url, server.token("crawler", "admin")) as admin:
        _govern(server, admin)
    for fields in (["id"], ["id", "amount"]):
        listed = [{"name": each, "type": "int", "default": 0} for each in fields]
        schema = json.dumps({"type": "record", "name": "Payment", "fields": listed})
        server.owner().ok("POST", "/registry/subjects/payments-value/versions", {"schema": schema})
    return server, token


def _govern(server, admin):
    widened = {"name": "email", "dataType": "TEXT", "dataTypeDisplay": "text"}
    load(admin, table(ORDERS, widened), entity("topic", TOPIC, retentionTime=86_400_000))
    load(admin, entity("dashboard", f"{SERVICE}.{BOARD}", deprecated=True))
    admin.add_policy("ownership", mode="audit")
    admin.require_approval(f"domain:{DOMAIN}")
    admin.set_limit(f"team:{TEAM}", domains=[DOMAIN])
    with Catalog.connect(server.url, server.token("eve", "editor")) as eve:
        with suppress(ProposedError):
            load(eve, table(ORDERS, displayName="Orders"))
        with suppress(ProposedError):
            eve.edit(ORDERS, owners=[USER])


def kind_of(address):
    return re.sub(r"^/(entity|proposals)/[^/]+", r"/\1/*", urlsplit(address).path)


def pages(http):
    """Each page's address and HTML. Those that differ only in their parameters' values are one."""
    waiting, seen = [*_STARTS], set()
    for address in waiting:
        url = urlsplit(address)
        names = frozenset(name for name, _ in parse_qsl(url.query))
        key = (kind_of(address), names) if names and address not in _STARTS else address
        if key in seen or len(names) > 3:
            continue
        seen.add(key)
        response = http.get(address, headers={"accept": "text/html"}, follow_redirects=True)
        if response.headers["content-type"].startswith("text/html"):
            yield address, response
            waiting += map(html.unescape, re.findall(r'<a [^>]*href="(/[^"#]*)', response.text))
