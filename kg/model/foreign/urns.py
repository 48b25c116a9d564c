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
    """No other escape is one: a percent sign in a name stands as it is."""
    for character, escape in _ESCAPES.items():
        part = part.replace(escape, character)
    return part


def escaped(name: str) -> str:
    """`make` leaves a part alone that looks like a URN, so give it a name in this form."""
    return name.translate(str.maketrans(_ESCAPES))


def make(kind: str, *parts: str) -> str:
    key = ",".join(part if part.startswith(PREFIX) else escaped(part) for part in parts)
    return f"{PREFIX}{kind}:({key})" if len(parts) > 1 else f"{PREFIX}{kind}:{key}"


def field_path(written: str) -> list[str]:
    """The names on the way to a field, without the tokens of a second-version path."""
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
    """Of an environment, or of the text of one of DataHub's locations, which ends in it."""
    return place.rpartition(":")[2].upper() not in NOT_PRODUCTION


def dataset(urn: Urn, platform_name: str | None = None, instance: str | None = None) -> ForeignName:
    """Where no aspect has told the instance, it is what a table's name has too many of."""
    platform, (_, name, environment) = platforms.named(platform_name or urn.platform), urn.parts
    if instance is None and platform.service_type and platform.holds == "table":
        instance = ".".join(names.split(name)[: -platform.levels])
    if instance and name.casefold().startswith(f"{instance}.".casefold()):
        name = name[len(instance) + 1 :]
    if platform.holds == "dashboardDataModel":
        instance, name = None, urn.parts[1]  # Its charts and dashboards tell no instance.
    place = location(platform.name, instance or "", environment)
    return ForeignName(urn.text, place, *platforms.dataset_path(platform, name))


def asset(urn: Urn) -> ForeignName | None:
    """By the URN alone. A job is a task, so it names its pipeline."""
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
