"""The verdict of standards on inputs as they came, and which standards a write has to meet."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from pyoxigraph import Quad

from kg.findings import NOWHERE, Finding, Origin
from kg.formats.base import OriginalInput
from kg.formats.json_text import Value
from kg.formats.rdf.parsing import UNMAPPED
from kg.ledger.standards import StandardBundle, Standards
from kg.model.actors import Actor
from kg.model.records import Reading, Rejection
from kg.model.terms import shorten
from kg.standards import schema_org
from kg.standards.rules import CompiledStandard

_PARSED: WeakKeyDictionary[StandardBundle, CompiledStandard] = WeakKeyDictionary()


@dataclass(slots=True)
class Verdict:
    violations: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)


class Conformance:
    """Checks the inputs of one write against the standard that it names, and those that hold."""

    def __init__(self, standards: Standards, actor: Actor, named: str | None = None) -> None:
        self._standards, self._holds = standards, standards.holds
        of_token = self._holds.get(("token", actor.signature or ""))
        self._always = [*dict.fromkeys(each for each in (named, of_token) if each is not None)]
        self._checked_sources: set[str] = set()
        self._unattributed: list[OriginalInput] = []
        """The inputs whose source is known only once they have been read."""
        for name in self._always:
            standards.bundle(name)  # It raises for an unknown name, before anything is read.

    def __call__(self, original: OriginalInput) -> Iterator[Reading]:
        if original.source is None:
            self._unattributed.append(original)
        else:
            self._checked_sources.add(original.source)
        held = self._holds.get(("source", original.source or ""))
        for name in dict.fromkeys(filter(None, (*self._always, held))):
            verdict = verdict_of(self._standards, name, original)
            yield from verdict.warnings
            yield from (Rejection(each, original.rejected_as) for each in verdict.violations)

    def may_refuse(self, source: str | None) -> bool:
        """Whether a standard may apply to a write that gives this source, or gives none."""
        held = [name for kind, name in self._holds if kind == "source"]
        return bool(self._always or (source in held if source else held))

    def of_sources(self, sources: Iterable[str]) -> list[Finding]:
        """The violations by the sources that were learnt by reading, as a crawl's is."""
        found = []
        for source in sorted(set(sources)):
            name = self._holds.get(("source", source))
            if name and name not in self._always and source not in self._checked_sources:
                for original in self._unattributed or [OriginalInput(NOWHERE, source)]:
                    found += verdict_of(self._standards, name, original).violations
        return found

    def of_request(self, data: object, source: str) -> list[Finding]:
        """The violations in the JSON of a request."""
        readings = self(OriginalInput(NOWHERE, source, [Value(data, NOWHERE)]))
        return [each.finding for each in readings if isinstance(each, Rejection)]


def verdict_of(standards: Standards, name: str, original: OriginalInput) -> Verdict:
    """An input to which no shape and no schema applies does not conform."""
    bundle = standards.bundle(name)
    if (rules := _PARSED.get(bundle)) is None:
        rules = _PARSED[bundle] = CompiledStandard(bundle.texts, bundle.contexts, standards.context)
    checks = (_by_schemas, _by_shapes, _by_schema_org)
    verdicts = [each for check in checks if (each := check(rules, original))]
    if not verdicts:
        nothing = Finding(f"no shape applied, {_why_not(rules, original)}")
        verdicts = [Verdict([nothing.at(original.origin)])]

    def signed(findings: list[Finding]) -> list[Finding]:
        return [f.replace(message=f"{f.message} (standard {name})") for f in findings]

    return Verdict(
        signed([finding for each in verdicts for finding in each.violations]),
        signed([finding for each in verdicts for finding in each.warnings]),
    )


def _why_not(rules: CompiledStandard, original: OriginalInput) -> str:
    if not rules.forms:
        return "because the standard has no shapes and no JSON Schema."
    if "RDF" in rules.forms and original.triples:
        return "because none targets anything here. Check the types and the prefixes."
    return f"because the standard is for {' or '.join(rules.forms)}, and there is none here."


def _by_schemas(rules: CompiledStandard, original: OriginalInput) -> Verdict | None:
    if not (rules.schemas.roots and original.values):
        return None
    verdict = Verdict()
    for value in original.values:
        violations, warnings = rules.schemas.findings(value.data)
        verdict.violations += (each.at(value.origin) for each in violations)
        verdict.warnings += (each.at(value.origin) for each in warnings)
    return verdict


def _by_shapes(rules: CompiledStandard, original: OriginalInput) -> Verdict | None:
    """The standard's ontologies explain what the input refers to, and are not checked."""
    if not (rules.shapes and original.triples):
        return None
    from kg.shacl import validator  # pySHACL is slow to import.

    own = [quad for quad in original.triples() if not quad.predicate.value.startswith(UNMAPPED)]
    subjects = {quad.subject for quad in own}
    background = [quad for quad in rules.ontology if quad.subject not in subjects]
    data, others = [*own, *background], _subjects(background)
    if not (validator.focus_nodes(data, rules.shapes, only_active=True) - others):
        return None
    verdict, origin = Verdict(), Origin(original.origin.file)
    for result in validator.validate(data, rules.shapes):
        if result.breach.focus not in others:
            path = shorten(result.path) if result.path else ""
            value = result.value or result.breach.value
            message = f"{result.message} ({value})" if value else result.message
            finding = Finding(message, path, result.focus_node).at(origin)
            found = verdict.violations if result.is_violation else verdict.warnings
            found.append(finding.replace(shacl=result.rdf))
    return verdict


def _by_schema_org(rules: CompiledStandard, original: OriginalInput) -> Verdict | None:
    triples = original.triples() if rules.schema_org.domains and original.triples else []
    if not schema_org.is_used_in(triples):
        return None
    verdict = Verdict()
    for finding, is_violation in dict.fromkeys(rules.schema_org.findings(triples)):
        found = verdict.violations if is_violation else verdict.warnings
        found.append(finding.at(Origin(original.origin.file)))
    return verdict


def _subjects(triples: list[Quad]) -> set[str]:
    return {str(quad.subject) for quad in triples}
