"""DataHub's URNs: their parts, and the assets that they name."""

import re
from typing import NamedTuple

from kg.model import names
from kg.model.foreign import platforms
from kg.model.foreign.names import DATAHUB, ForeignName, Location

PREFIX = "urn:li:"
PLATFORM = f"{PREFIX}dataPlatform:"
USUAL_ENVIRONMENT = "PROD"
NOT_PRODUCTION = frozenset(
    [
        "CERT",
        "CORP",
        "DEV",
        "EI",
        "NON_PROD",
        "PRE",
        "QA",
        "RVW",
        "SANDBOX",
        "SBX",
        "SIT",
        "STG",
        "TEST",
        "TST",
        "UAT",
        "DEVELOPMENT",
        "LOCAL",
        "PREPROD",
        "STAGE",
        "STAGING",
        "TESTING",
    ]
)
"""DataHub's other environments, and the words that people use for a flow's cluster."""
NOWHERE = Location(DATAHUB, "", "")

_ESCAPES = {",": "%2C", "(": "%28", ")": "%29", "␟": "%E2%90%9F"}
_KEY_PARTS = {"dataset": 3, "mlModel": 3, "dataFlow": 3}
_KEY_PARTS |= dict.fromkeys(
    ("dataJob", "chart", "dashboard", "schemaField", "dataPlatformInstance"), 2
)
_IN_NO_NAME = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_TOKEN = re.compile(r"\[\w+=[^\]]*\]+\.?")


class UrnError(ValueError):
    pass


class Urn(NamedTuple):
    text: str
    type: str
    parts: tuple[str, ...]
    """A part that is itself a URN keeps its escapes."""

    @property
    def platform(self) -> str:
        return self.parts[0].removeprefix(PLATFORM)


def parse(text: str) -> Urn:
    kind, _, key = text.removeprefix(PREFIX).partition(":")
    if not (text.startswith(PREFIX) and kind and key) or _IN_NO_NAME.search(text):
        raise UrnError(f"{text[:200]!a} is not of the form urn:li:<type>:<id>. Correct it.")
    parts = _split(key[1:-1]) if key[0] + key[-1] == "()" and kind in _KEY_PARTS else [key]
    if (
        len(parts) != _KEY_PARTS.get(kind, 1)
        or not all(parts)
        or (parts[1:] and parts[0] == PLATFORM)
    ):
        raise UrnError(
            f"the id in {text[:200]!r} needs {_KEY_PARTS.get(kind, 1)} parts. Correct it."
        )
    return Urn(text, kind, tuple(p if p.startswith(PREFIX) else _unescaped(p) for p in parts))


def _split(key: str) -> list[str]:
    parts, depth, start = [], 0, 0
    for match in re.finditer("[(),]", key):
        depth += {"(": 1, ")": -1}.get(match[0], 0)
        if match[0] == "," and depth == 0:
            parts.append(key[start : match.start()])
            start = match.end()
    return [*parts, key[start:]]


def _unescaped(part: str) -> str:
    """Undoes DataHub's few escapes. Any other percent sign is part of the name."""
    for character, escape in _ESCAPES.items():
        part = part.replace(escape, character)
    return part


def escaped(name: str) -> str:
    """Escapes a name. `make` does not escape a part that looks like a URN, so call this first."""
    return name.translate(str.maketrans(_ESCAPES))


def make(kind: str, *parts: str) -> str:
    key = ",".join(part if part.startswith(PREFIX) else escaped(part) for part in parts)
    return f"{PREFIX}{kind}:({key})" if len(parts) > 1 else f"{PREFIX}{kind}:{key}"


def field_path(written: str) -> list[str]:
    """The names that lead to a field, without the tokens of a `[version=2.0]` path."""
    plain = (
        _TOKEN.sub("", written).removesuffix(".") if written.startswith("[version=") else written
    )
    parts = plain.split(".")
    return [*map(names.printable, parts if all(parts) else filter(None, [plain]))]


def location(platform: str, instance: str = "", environment: str = USUAL_ENVIRONMENT) -> Location:
    name = platforms.named(platform).name
    more = [each for each in (instance, environment) if each and each.upper() != USUAL_ENVIRONMENT]
    return Location(DATAHUB, name, ":".join([DATAHUB, name, *more]), "_".join(more))


def is_production(place: str) -> bool:
    """Takes an environment, or the text of a DataHub location, which ends in its environment."""
    return place.rpartition(":")[2].upper() not in NOT_PRODUCTION


def dataset(urn: Urn, platform_name: str | None = None, instance: str | None = None) -> ForeignName:
    """The asset that a dataset's URN names.

    If no aspect has given the platform instance, the extra leading parts of a table's name are the
    instance.
    """
    platform, (_, name, environment) = platforms.named(platform_name or urn.platform), urn.parts
    if instance is None and platform.service_type and platform.holds == "table":
        instance = ".".join(names.split(name)[: -platform.levels])
    if instance and name.casefold().startswith(f"{instance}.".casefold()):
        name = name[len(instance) + 1 :]
    if platform.holds == "dashboardDataModel":
        # The URNs of its charts and dashboards have no instance.
        instance, name = None, urn.parts[1]
    place = location(platform.name, instance or "", environment)
    return ForeignName(urn.text, place, *platforms.dataset_path(platform, name))


def asset(urn: Urn) -> ForeignName | None:
    """The asset that a URN names, without help from aspects. A job's URN gives its pipeline."""
    match urn.type:
        case "dataset":
            return dataset(urn)
        case "dataJob" if (flow := parse(urn.parts[0])).type == "dataFlow":
            return asset(flow)
        case "dataFlow" | "mlModel":
            kind = "pipeline" if urn.type == "dataFlow" else "mlmodel"
            return ForeignName(
                urn.text, location(urn.platform, "", urn.parts[2]), kind, urn.parts[1:2]
            )
        case "chart" | "dashboard":
            return ForeignName(urn.text, location(urn.platform), urn.type, urn.parts[1:])
    return None
