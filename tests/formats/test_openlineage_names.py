"""Each row of OpenLineage's naming conventions, beside DataHub's and the crawler's names."""

import pytest

from kg.connectors.databases import addresses
from kg.formats.crawl.document import Crawl, DatabaseSchema, Table
from kg.formats.crawl.naming import CrawlNames
from kg.model.foreign import namespaces, platforms
from kg.model.foreign.resolver import Resolver
from tests.builders import dataset, described, entity, event, live, load, upstream

GLUE = "arn:aws:glue:eu-west-1:123456789012"
ATHENA = "athena.eu-west-1.amazonaws.com"
# The namespace and the name; DataHub's platform and name; a crawl's URL; the full name.
ROWS = [
    (f"awsathena://{ATHENA}", "awsdatacatalog.s.t", "athena,s.t", f"awsathena+rest://{ATHENA}:443/s", "athena.awsdatacatalog.s.t"),
    (GLUE, "table/s/t", "glue,s.t", None, "glue.default.s.t"),
    ("azurecosmos://h/dbs/s", "colls/t", None, None, "azurecosmos.default.s.t"),
    ("azurekusto://h.kusto.windows.net", "s/t", "kusto,s.t", None, "kusto.default.s.t"),
    ("sqlserver://h:1433", "s.t", "mssql,d.s.t", "mssql+pyodbc://h/d", "mssql.default.s.t"),
    ("bigquery", "d.s.t", "bigquery,d.s.t", None, "bigquery.d.s.t"),
    ("cassandra://h:9042", "s.t", "cassandra,s.t", None, "cassandra.default.s.t"),
    ("milvus://h:19530", "s.t", None, None, "milvus.default.s.t"),
    ("fabric-warehouse://h", "d.s.t", None, None, "fabric-warehouse.d.s.t"),
    ("mysql://h:3306", "s.t", "mysql,s.t", "mysql+pymysql://h/s", "mysql.default.s.t"),
    ("crate://h:4200", "crate.s.t", None, "crate://h:4200", "crate.crate.s.t"),
    ("db2://h:50000", "D.S.T", "db2,d.s.t", "db2+ibm_db://h:50000/D", "db2.D.S.T"),
    ("hive://h:9083", "s.t", "hive,s.t", "hive://h:10000/s", "hive.default.s.t"),
    ("mssql://h:1433", "d.s.t", "mssql,d.s.t", "mssql+pyodbc://h/d", "mssql.d.s.t"),
    ("oceanbase://h:2881", "s.t", None, None, "oceanbase.default.s.t"),
    ("oracle://h:1521", "D.S.T", "oracle,s.t", "oracle+oracledb://h/?service_name=D", "oracle.D.S.T"),
    ("oracle://h:1521", r"d\.example\.com.s.t", "oracle,s.t", "oracle://h/d.example.com", 'oracle."d.example.com".s.t'),
    ("postgres://h:5432", "d.s.t", "postgres,d.s.t", "postgresql://h/d", "postgres.d.s.t"),
    ("teradata://h:1025", "s.t", "teradata,s.t", "teradatasql://h:1025/s", "teradata.default.s.t"),
    ("redshift://c.eu-west-1:5439", "d.s.t", "redshift,d.s.t", "redshift+psycopg2://c.x.eu-west-1.redshift.amazonaws.com/d", "redshift.d.s.t"),
    ("snowflake://org-account", "D.S.T", "snowflake,d.s.t", "snowflake://u@org-account/d", "snowflake.D.S.T"),
    ("spanner://project:instance", "d.s.t", None, None, "spanner.d.s.t"),
    ("presto://h:8080", "d.s.t", "presto,d.s.t", "presto://h:8080/d", "presto.d.s.t"),
    ("trino://h:8080", "d.s.t", "trino,d.s.t", "trino://h:8080/d/s", "trino.d.s.t"),
    ("unitycatalog://h", "d.s.t", "databricks,d.s.t", None, "databricks.d.s.t"),
    ("unity-catalog", "d.s.t", "databricks,d.s.t", None, "databricks.d.s.t"),
    ("abfss://c@account.dfs.core.windows.net", "/s/t", "abs,c/s/t", None, "abs.c.s/t"),
    ("wasbs://c@account.blob.core.windows.net", "s/t", "abs,c/s/t", None, "abs.c.s/t"),
    ("dbfs://workspace", "/s/t", "dbfs,/s/t", None, "dbfs.s.t"),
    ("gs://b", "s/t", "gcs,b/s/t", None, "gcs.b.s/t"),
    ("hdfs://h:8020", "/s/t", "hdfs,/s/t", None, "hdfs.s.t"),
    ("kafka://h:9092", "s.t", "kafka,s.t", None, 'kafka."s.t"'),
    ("file", "/s/t", "file,s/t", None, "file.s.t"),
    ("file://h", "/s/t", "file,s/t", None, "file.s.t"),
    ("box://h:443/e", "s/t.csv", None, None, 'box.e."s/t.csv"'),
    ("filenet://h:443/r", "s/t", None, None, "filenet.r.s/t"),
    ("s3://b", "s/t", "s3,b/s/t", None, "s3.b.s/t"),
    ("mssharepoint://h:443/site", "s/t", None, None, "mssharepoint.site.s/t"),
    ("pubsub", "topic:p:t", "pubsub,p.t", None, 'pubsub."p.t"'),
    ("pubsub", "subscription:p:t", None, None, "pubsub.subscription:p:t"),
    ("inmemory://", "t", None, None, "inmemory.default.default.t"),
]  # fmt: skip


def written(namespace, name, **facets):
    return event("job", [dataset("raw", namespace="lake")], [{"namespace": namespace, "name": name, "facets": facets}])  # fmt: skip


def at_datahub(name):
    return f"urn:li:dataset:(urn:li:dataPlatform:{name},PROD)"


def crawled_as(catalog, url):
    """The full name that a crawl would give the table s.t. Most of these have no server to test."""
    address = addresses.parse(url)
    database = address.database if platforms.named(address.platform).levels > 2 else "default"
    place = (address.platform, address.location, address.label, database)
    crawl = Crawl("crawl", *place, [DatabaseSchema("s", tables=[Table("t")])], 0)
    resolver = Resolver(catalog._backend.store.ledger)  # noqa: SLF001
    return CrawlNames(crawl, None, resolver).of(database, "s", "t").full_name


@pytest.mark.parametrize(("namespace", "name", "theirs", "url", "full_name"), ROWS)
def test_each_tools_name_resolves_to_the_same_asset(
    catalog, namespace, name, theirs, url, full_name
):
    load(catalog, written(namespace, name))
    asset = catalog.get(namespaces.dataset(namespace, name).text)
    assert asset["fullyQualifiedName"] == full_name
    if theirs:
        load(catalog, described(at_datahub(theirs)))
        assert catalog.get(asset["id"])["description"] == "Told."
    if url:
        # Where only one of the two names the database, the next event joins them.
        crawled = crawled_as(catalog, url)
        load(catalog, entity("table", crawled), source="crawl")
        load(catalog, written(namespace, name), [described(at_datahub(theirs))] if theirs else [])
        assert [each for each in live(catalog) if "raw" not in each] == [crawled]
        assert upstream(catalog, crawled) == ["raw"]


@pytest.mark.parametrize(("namespace", "name", "theirs"), [row[:3] for row in ROWS if row[2]])
def test_datahub_may_come_first(catalog, namespace, name, theirs):
    load(catalog, described(at_datahub(theirs)))
    load(catalog, written(namespace, name))
    assert upstream(catalog, at_datahub(theirs)) == ["raw"]


def test_a_name_without_its_database_is_not_guessed_among_several(catalog):
    load(catalog, [described(at_datahub(f"mssql,{each}.s.t")) for each in "ab"])
    load(catalog, written("sqlserver://h", "s.t"))
    assert upstream(catalog, "mssql.a.s.t") == upstream(catalog, "mssql.b.s.t") == []


@pytest.mark.parametrize("together", [False, True])
def test_two_databases_do_not_become_one_through_a_name_without_any(catalog, together):
    load(catalog, written("sqlserver://h", "s.t"))
    told = [described(at_datahub(f"mssql,{each}.s.t"), each) for each in "ab"]
    for each in [told] if together else told:
        load(catalog, each)
    assert [catalog.get(at_datahub(f"mssql,{each}.s.t"))["description"] for each in "ab"] == [*"ab"]


@pytest.mark.parametrize("first", [0, 1])
def test_a_path_that_another_tool_names_is_linked_with_its_table(catalog, first):
    link = {"identifiers": [{"namespace": GLUE, "name": "table/s/t", "type": "TABLE"}]}
    told = [written("s3://b", "t", symlinks=link), described(at_datahub("s3,b/t"))]
    for each in (told[first], told[1 - first], told[0]):
        load(catalog, each)
    assert "raw" in upstream(catalog, "container:s3.b.t", None)
    assert [node.full_name for node in catalog.impact("container:s3.b.t").nodes] == [
        "glue.default.s.t"
    ]


def test_a_database_that_a_connector_made_up_does_not_keep_tools_apart(catalog):
    load(catalog, entity("table", "mysql.shop.s.t"))
    load(catalog, written("mysql://h", "s.t"))
    assert upstream(catalog, "mysql.shop.s.t") == ["raw"]


def test_a_workspace_is_one_service_with_unity_catalog_and_two_accounts_are_two(catalog):
    load(catalog, written("unity-catalog", "d.s.t"), written("unitycatalog://h", "d.s.t"))
    assert "databricks.d.s.t" in live(catalog) and len(live(catalog)) == 2
    load(catalog, *(written(f"abfss://c@{each}.dfs.core.windows.net", "t") for each in "ab"))
    assert live(catalog, "om:StorageService") == ["abs", "abs_b"]


@pytest.mark.parametrize("has_twin", [False, True])
def test_a_table_under_its_old_name_moves_whole_with_the_next_event(catalog, monkeypatch, has_twin):
    link = {"identifiers": [{"namespace": GLUE, "name": "table/s/t", "type": "TABLE"}]}
    with monkeypatch.context() as earlier:
        earlier.setattr(namespaces, "_path", lambda p, _, name: platforms.dataset_path(p, name))
        load(catalog, written("s3://b", "t", symlinks=link))
        load(catalog, event("report", [dataset("table/s/t", namespace=GLUE)], ["out"]))
    old = catalog.get("glue.default.default.table/s/t")["id"]
    catalog.edit(old, description="By hand.")
    load(catalog, described(at_datahub("glue,s.t"))) if has_twin else None
    load(catalog, written("s3://b", "t", symlinks=link))
    table = catalog.get(old)
    assert (table["fullyQualifiedName"], table["description"]) == ("glue.default.s.t", "By hand.")
    assert upstream(catalog, "out", None) == ["raw", "t"]
    assert catalog.get(f"{GLUE}/table/s/t")["id"] == table["id"]
