"""The platforms that tools name: what each holds, and how its names work."""

from dataclasses import dataclass

from kg.model import names
from kg.model.entities import Entity


@dataclass(frozen=True, slots=True)
class Platform:
    name: str
    """The name that DataHub uses."""
    service_type: str | None = None
    """OpenMetadata's `serviceType`."""
    holds: str = "table"
    """The type of its datasets."""
    levels: int = 3
    """How many parts a table's name has."""
    folds_case: bool = False
    port: int | None = None
    synonyms: tuple[str, ...] = ()


def _folding(
    name: str, service_type: str | None, *synonyms: str, levels: int = 3, port: int | None = None
) -> Platform:
    """A database whose names are not case-sensitive."""
    return Platform(name, service_type, "table", levels, True, port, synonyms)


_PLATFORMS = (
    Platform("postgres", "Postgres", port=5432, synonyms=("postgresql",)),
    Platform("bigquery", "BigQuery"),
    Platform("clickhouse", "Clickhouse", levels=2),
    Platform("cassandra", "Cassandra", levels=2, port=9042),
    Platform("mongodb", "MongoDB", levels=2),
    Platform("mysql", "Mysql", levels=2, port=3306),
    Platform("mariadb", "MariaDB", levels=2, port=3306),
    _folding("athena", "Athena", "awsathena"),
    _folding("databricks", "Databricks", "unitycatalog"),
    _folding("duckdb", None),
    _folding("glue", "Glue", levels=2),
    _folding("hive", "Hive", levels=2, port=9083),
    _folding("mssql", "Mssql", "sqlserver", port=1433),
    _folding("oracle", "Oracle", port=1521),
    _folding("presto", "Presto"),
    _folding("redshift", "Redshift", port=5439),
    _folding("snowflake", "Snowflake"),
    _folding("sqlite", "SQLite", levels=2),
    _folding("teradata", "Teradata", "teradatasql", levels=2),
    _folding("trino", "Trino"),
    Platform("kafka", "Kafka", "topic", port=9092, synonyms=("confluent", "msk", "redpanda")),
    Platform("kinesis", "Kinesis", "topic"),
    Platform("pubsub", "PubSub", "topic", synonyms=("pub/sub",)),
    Platform("pulsar", "Pulsar", "topic"),
    Platform("rabbitmq", "RabbitMQ", "topic"),
    Platform("activemq", "ActiveMQ", "topic"),
    Platform("sqs", "SQS", "topic"),
    Platform("eventhubs", "EventHubs", "topic", synonyms=("eventhub", "event hubs")),
    Platform("s3", "S3", "container", synonyms=("s3a", "s3n")),
    Platform("gcs", "GCS", "container", synonyms=("gs",)),
    Platform("abs", "ADLS", "container", synonyms=("abfs", "abfss", "wasb", "wasbs")),
    Platform("hdfs", None, "container"),
    Platform("dbfs", None, "container"),
    Platform("file", None, "container"),
    Platform("box", None, "container"),
    Platform("filenet", None, "container"),
    Platform("mssharepoint", None, "container"),
    Platform("elasticsearch", "ElasticSearch", "searchIndex"),
    Platform("opensearch", "OpenSearch", "searchIndex"),
    Platform("looker", "Looker", "dashboardDataModel"),
    Platform("metabase", "Metabase", "dashboardDataModel"),
    Platform("mode", "Mode", "dashboardDataModel"),
    Platform("powerbi", "PowerBI", "dashboardDataModel"),
    Platform("superset", "Superset", "dashboardDataModel"),
    Platform("tableau", "Tableau", "dashboardDataModel"),
    Platform("airflow", "Airflow", "pipeline"),
    Platform("dagster", "Dagster", "pipeline"),
    Platform("flink", "Flink", "pipeline"),
    Platform("mlflow", "Mlflow", "mlmodel"),
)
NO_DATABASE = "default"
_BY_NAME = {
    spelling.casefold(): each
    for each in _PLATFORMS
    for spelling in (each.name, each.service_type or each.name, *each.synonyms)
}


def named(name: str) -> Platform:
    """The platform with this name. An unknown platform holds tables with case-sensitive names."""
    return _BY_NAME.get(name.casefold()) or Platform(name)


def may_lack_database(name: str) -> bool:
    """Whether some tools start a table's name with a database, and others with its schema."""
    return named(name).levels == 2 or name in ("athena", "crate", "mssql", "oracle")


def of_service(service: Entity) -> Platform:
    """A service's platform, from its `serviceType` or else from its name."""
    return named(service.document.get("serviceType") or service.document.get("name", ""))


def table_path(parts: list[str]) -> tuple[str, ...]:
    """A database, a schema and a table. A missing level is `default`, as in OpenMetadata."""
    *above, name = [*parts[:2], ".".join(parts[2:])] if len(parts) > 3 else parts
    return (*[NO_DATABASE] * (2 - len(above)), *above, name)


def dataset_path(platform: Platform, name: str) -> tuple[str, tuple[str, ...]]:
    """The type of a platform's dataset, and the parts of its name under the service."""
    if platform.holds == "container":
        return "container", tuple(filter(None, name.strip("/").split("/", 1))) or ("/",)
    if platform.holds == "dashboardDataModel":
        return platform.holds, ("model", name)
    if platform.holds in ("topic", "searchIndex"):
        return platform.holds, (name,)
    parts = names.split(name.replace("`", '"'))
    return "table", table_path(parts if all(parts) else [name])
