"""OpenLineage's namespaces and names, and the assets that they name."""

import re

from kg.model import names
from kg.model.foreign import platforms
from kg.model.foreign.names import OPENLINEAGE, ForeignName, Location

_GLUE = re.compile(r"(?:arn:)?aws:glue:(.*)")
_BUCKETS = ("s3", "gcs", "abs")
"""Bucket names are globally unique, so a bucket is a container and not a location."""
_PLATFORMS = {"unity-catalog": "databricks", "azurekusto": "kusto"}
"""Namespaces that use another word for their platform. The location keeps that word."""
ANY_SERVER = ("unity-catalog", "abs")
"""Locations that name no workspace or account, so they may be the same as any other."""
_ESCAPED_PART = re.compile(r"(?:\\.|[^.\\])+", re.DOTALL)


def without_password(namespace: str) -> str:
    """Removes a namespace's password, and its connection properties, which may hold one."""
    return re.sub(r"(?<=://)[^/@]*:[^/]*@|(?<=.)[;?].*=.*", "", namespace, flags=re.DOTALL)


def _split(namespace: str) -> tuple[str, str, str]:
    """A platform's name, a host, and a path. A password in the namespace is left out."""
    if glue := _GLUE.fullmatch(namespace):
        return "glue", glue[1], ""
    if match := re.fullmatch(r"([\w+.-]+):(?://([^/]*))?(/.*)?", namespace, re.DOTALL):
        user, at, host = (match[2] or "").rpartition("@")
        kept = user + at if match[1].startswith(("abfs", "wasb")) else ""
        return match[1], kept + host, match[3] or ""
    return namespace, "", ""


def location(namespace: str) -> Location:
    """A namespace's location in a normal form, with the platform's default port filled in."""
    scheme, host, path = _split(namespace)
    platform = platforms.named(scheme)
    if platform.name in _BUCKETS:
        _, at, account = host.partition("@")  # Azure's are unique only within an account.
        host = account.partition(".")[0] if at else ""
    label = host.lower()
    host = f"{label}:{platform.port}" if host and platform.port and ":" not in host else label
    rest = host + ("" if platform.holds == "container" else path.rstrip("/"))
    text = f"{platform.name}://{rest}" if rest else platform.name
    label = label.removesuffix(f":{platform.port}") or path.rpartition("/")[2]
    return Location(OPENLINEAGE, _PLATFORMS.get(platform.name, platform.name), text, label)


def dataset(namespace: str, name: str) -> ForeignName:
    place, (_, host, path) = location(namespace), _split(namespace)
    platform = platforms.named(place.platform)
    if platform.holds != "container":
        return ForeignName(f"{place.text}/{name}", place, *_path(platform, path, name))
    key = [*filter(None, (path.strip("/"), name.strip("/")))]
    if platform.name in _BUCKETS:
        text = f"{platform.name}://{'/'.join(filter(None, (host, *key)))}"
        key.insert(0, host.partition("@")[0])
    else:
        text = f"{place.text}{'/' if '://' in place.text else '://'}{'/'.join(key)}"
    return ForeignName(text, place, *platforms.dataset_path(platform, "/".join(key)))


def _path(platform: platforms.Platform, above: str, name: str) -> tuple[str, tuple[str, ...]]:
    """A dataset's type and path. `above` is the namespace's own path. Most names use dots."""
    match platform.name, above.strip("/").split("/"), name.split("/"):
        case (
            ("glue", _, ["table", database, table])
            | ("kusto", _, [database, table])
            | ("azurecosmos", ["dbs", database], ["colls", table])
        ) if database and table:
            return "table", platforms.table_path([database, table])
    if platform.name == "pubsub" and (topic := re.fullmatch(r"topic:(.+):([^:]+)", name)):
        return "topic", (f"{topic[1]}.{topic[2]}",)
    if "\\." in name:
        parts = [re.sub(r"\\([.\\])", r"\1", each) for each in _ESCAPED_PART.findall(name)]
        name = names.join(parts) if platform.holds == "table" else ".".join(parts)
    return platforms.dataset_path(platform, name)


def table(namespace: str, name: str) -> ForeignName:
    """The table that a symlink names. Without a metastore, Spark gives the warehouse's folder."""
    scheme, host, _ = _split(namespace)
    if platforms.named(scheme).holds == "container" or namespace[:1] in ("/", ""):
        namespace = f"hive://{host.partition(':')[0]}" if scheme == "hdfs" and host else "hive"
    return dataset(namespace, name)


def job(namespace: str, name: str, platform: str | None = None) -> ForeignName:
    """The pipeline that a job names.

    If the orchestrator is unknown, the namespace is the service.
    """
    place = Location(OPENLINEAGE, platform or namespace, f"jobs:{namespace}", namespace)
    return ForeignName(f"{place.text}/{name}", place, "pipeline", (name,))
