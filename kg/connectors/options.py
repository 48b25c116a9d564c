"""The options of a crawl, with the rules that say what to test of topics."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from kg.errors import UsageError
from kg.model import names

MOST_SAMPLES = 100


Rule = Mapping[str, object]
"""As `catagraph.yaml` has it."""
_KEYS = ("topics", "schema", "minRate", "maxRate", "window")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


@dataclass(frozen=True, slots=True)
class Expectation:
    schema: bool = False
    min_rate: float | None = None
    """In messages a second."""
    max_rate: float | None = None
    window: int = 900
    """The seconds that the rate is measured over."""

    @property
    def bounds_rate(self) -> bool:
        return self.min_rate is not None or self.max_rate is not None


@dataclass(frozen=True, slots=True)
class CrawlOptions:
    service: str | None = None
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    full: bool = False
    """Whether to read also what the watermark says is unchanged."""
    force: bool = False
    dry_run: bool = False
    registry: str | None = field(default=None, repr=False)
    """The URL of the registry that has a broker's schemas."""
    samples: int = 0
    """How many messages to keep of each topic."""
    tests: Sequence[Rule] = ()
    command: str | None = None
    """The command that repeats this crawl with `--force`, if it comes from a configuration file."""

    def __post_init__(self) -> None:
        check_rules(self.tests)
        if type(self.samples) is not int or not 0 <= self.samples <= MOST_SAMPLES:
            raise UsageError(f"Samples are a count of messages. Give 0 to {MOST_SAMPLES}.")


def check_rules(rules: Sequence[Rule]) -> None:
    if not isinstance(rules, list | tuple) or not all(isinstance(r, Mapping) for r in rules):
        raise UsageError('Tests are a list of rules. Start each with "- topics:".')
    for rule in rules:
        for key in (str(key) for key in rule if key not in _KEYS):
            cure = names.did_you_mean(key, _KEYS) or f" Use one of: {', '.join(_KEYS)}."
            raise UsageError(f'A test has no setting "{key}".{cure}')
        _patterns(rule)
        _expectation(rule)
        if not rule.keys() - {"topics"}:
            raise UsageError("A rule tests nothing. Add schema, minRate or maxRate.")
    if rules and not any(rule.keys() - {"topics", "window"} for rule in rules):
        raise UsageError("A window alone tests nothing. Add a least or a most rate.")


def expectation_of(topic: str, rules: Sequence[Rule]) -> Expectation:
    """Where several rules take a topic, the later one's settings win."""
    taking = (rule for rule in rules if any(_matches(topic, each) for each in _patterns(rule)))
    try:
        return _expectation({key: value for rule in taking for key, value in rule.items()})
    except UsageError as error:
        raise UsageError(f"The rules for the topic {topic} do not agree. {error}") from None


def unmatched_patterns(topics: Sequence[str], rules: Sequence[Rule]) -> list[str]:
    """The patterns that match none of these."""
    patterns = (each for rule in rules if "topics" in rule for each in _patterns(rule))
    return [each for each in patterns if not any(_matches(topic, each) for topic in topics)]


def _matches(topic: str, pattern: str) -> bool:
    return fnmatchcase(topic.casefold(), pattern.casefold())


def _patterns(rule: Rule) -> list[str]:
    given = rule.get("topics", "*")
    patterns = [*given] if isinstance(given, list | tuple) else [given]
    if not (patterns and all(each and isinstance(each, str) for each in patterns)):
        raise UsageError("A test's topics are patterns. Write one such as orders.*, or a list.")
    return [*map(str, patterns)]


def _expectation(rule: Rule) -> Expectation:
    schema = rule.get("schema", False)
    if not isinstance(schema, bool):
        raise UsageError("A test's schema is a switch. Write true or false.")
    least, most = _rate(rule.get("minRate")), _rate(rule.get("maxRate"))
    if least is not None and most is not None and least > most:
        raise UsageError(f"The least rate, {least:g}, is above the most, {most:g}. Correct one.")
    if not (window := re.fullmatch(r"([1-9]\d{0,3})([smhd])", str(rule.get("window", "15m")))):
        raise UsageError("A window is a period. Write 1 to 9999 and s, m, h or d, as in 15m.")
    return Expectation(schema, least, most, int(window[1]) * _SECONDS[window[2]])


def _rate(value: object) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1e18:
        raise UsageError("A rate is a number of messages a second. Give 0 or more.")
    return float(value)
