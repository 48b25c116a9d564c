"""DataHub's search filters: any of several lists, each of whose conditions has to hold."""

from collections.abc import Callable, Iterable

from api.protocols.datahub.nodes import Node
from kg import UsageError
from kg.formats.datahub import aspects
from kg.model.structure import Document

_FIELDS: dict[str, Callable[[Node], Iterable[str]]] = {
    "urn": lambda node: [node.urn],
    "_entityType": lambda node: [node.type, node.key.type],
    "entityType": lambda node: [node.type, node.key.type],
    "platform": lambda node: node.platform.values(),
    "origin": lambda node: [node.origin],
    "env": lambda node: [node.origin.upper()],
    "name": lambda node: [(node.properties or {}).get("name", node.name)],
    "typeNames": lambda node: node.sub_types["typeNames"],
    "owners": lambda node: (each["owner"].urn for each in node.ownership["owners"]),
    "tags": lambda node: (each["tag"].urn for each in node.tags["tags"]),
    "glossaryTerms": lambda node: (each["term"].urn for each in node.glossary_terms["terms"]),
    "domains": lambda node: aspects.read("domains", node.held.get("domains")).domains,
    "platformInstance": lambda node: filter(
        None, [node.held.get("dataPlatformInstance", {}).get("instance")]
    ),
    "customProperties": lambda node: (
        f"{each['key']}={each['value']}"
        for each in (node.properties or {}).get("customProperties", ())
    ),
}
_TESTS: dict[str, Callable[[str, str], bool]] = {
    "EQUAL": str.__eq__,
    "IN": str.__eq__,
    "IEQUAL": lambda held, wanted: held.casefold() == wanted.casefold(),
    "CONTAIN": lambda held, wanted: wanted in held,
    "START_WITH": str.startswith,
    "END_WITH": str.endswith,
}
_MOST_CONDITIONS = 100


class Filters:
    def __init__(self, given: Document) -> None:
        lists = [each.get("and") or [] for each in given.get("orFilters") or ()]
        self._lists: list[list[Document]] = lists or [given.get("filters") or []]
        conditions = [condition for each in self._lists for condition in each]
        if sum(len(each.get("values") or [0]) for each in conditions) > _MOST_CONDITIONS:
            raise UsageError(f"The filters have more than {_MOST_CONDITIONS} values. Split them.")
        known = sorted([*_FIELDS, "removed", "degree"])
        for field in (_field(each) for each in conditions):
            if field not in known:
                raise UsageError(
                    f"There is no filter on {field!r}. Use one of: {', '.join(known)}."
                )
        self.is_empty = all(
            _field(each) == "removed" and each.get("negated") for each in conditions
        )

    def takes(self, node: Node, *, is_removed: bool = False, degree: int = 0) -> bool:
        facts = {
            "removed": [str(is_removed).lower()],
            "degree": [str(degree) if degree < 3 else "3+"],
        }

        def holds(condition: Document) -> bool:
            field, test = _field(condition), condition.get("condition") or "EQUAL"
            held = list(facts[field] if field in facts else _FIELDS[field](node))
            wanted = condition.get("values") or [condition.get("value") or ""]
            is_met = any(test == "EXISTS" or _TESTS[test](h, w) for h in held for w in wanted)
            return is_met != bool(condition.get("negated"))

        return any(all(map(holds, each)) for each in self._lists)


def _field(condition: Document) -> str:
    return str(condition["field"]).removesuffix(".keyword")
