"""The client's calls about usage, on the table `wh.db.public.orders` and the dashboard `bi.sales`."""

from datetime import UTC, datetime

from metadata.generated.schema.api.data.createQuery import CreateQueryRequest
from metadata.generated.schema.entity.data.dashboard import Dashboard
from metadata.generated.schema.entity.data.database import Database
from metadata.generated.schema.entity.data.table import Table
from metadata.generated.schema.type.entityUsage import EntityUsage
from metadata.generated.schema.type.usageRequest import UsageRequest
from session import connect

client, today = connect(), datetime.now(UTC).date().isoformat()
table = client.get_by_name(Table, "wh.db.public.orders")
dashboard = client.get_by_name(Dashboard, "bi.sales")
for count in (5, 5, 7):
    client.publish_table_usage(table, UsageRequest(date=today, count=count))
    client.publish_dashboard_usage(dashboard, UsageRequest(date=today, count=count))
for kind in (Table, Database):
    client.compute_percentile(kind, today)
for _ in range(2):
    ran = CreateQueryRequest(query="select 1", service="wh", usedBy=["zebedee"])
    client.ingest_entity_queries_data(table, [ran])
assert [each.query.root for each in client.get_entity_queries(table.id)] == ["select ?"]
assert client.get_entity_queries(dashboard.id, fields=["users"]) is None

summary = client.get_by_id(Dashboard, dashboard.id, fields=["usageSummary"]).usageSummary
assert (str(summary.date.root), summary.dailyStats.count) == (today, 17)
answer = EntityUsage(**client.client.get(f"/usage/table/{table.id.root}?days=2&date={today}"))
assert [each.dailyStats.count for each in answer.usage] == [7, 0]
print(answer.model_dump_json())
