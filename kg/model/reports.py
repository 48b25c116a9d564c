"""What an ingestion, a validation and a backup return."""

from collections.abc import Iterable

from msgspec import field
from pyoxigraph import BlankNode, Literal, NamedNode, RdfFormat, Triple, parse, serialize

from kg.findings import Finding
from kg.model.names import counted
from kg.model.terms import PREFIXES, term
from kg.results import JsonStruct

MOST_NAMED = 20
HELD_BACK = ", so nothing was stored. If that is right, "
"""In the retirement guard's refusal, this stands between the loss and the cure."""


class CountedNames(JsonStruct, frozen=True):
    """How many there are, and the first of their names."""

    count: int = 0
    names: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, names: Iterable[str]) -> "CountedNames":
        every = sorted(names)
        return cls(len(every), every[:MOST_NAMED])

    def __str__(self) -> str:
        more = self.count - len(self.names)
        return ", ".join(self.names) + (f", and {more:,} more" if more else "")


class RemovedContent(JsonStruct, frozen=True):
    """What a write removed. Columns, mappings and tags count only if their asset or edge stays."""

    assets: CountedNames = field(default_factory=CountedNames)
    columns: CountedNames = field(default_factory=CountedNames)
    edges: CountedNames = field(default_factory=CountedNames)
    mappings: CountedNames = field(default_factory=CountedNames)
    tags: CountedNames = field(default_factory=CountedNames)

    def lines(self, verb: str = "Removed") -> list[str]:
        kinds = {
            "asset": self.assets,
            "column": self.columns,
            "edge": self.edges,
            "column mapping": self.mappings,
            "tag": self.tags,
        }
        return [f"{verb} {counted(n.count, kind)}: {n}" for kind, n in kinds.items() if n.count]


class IngestReport(JsonStruct, frozen=True):
    """What a write did.

    The first three counts cover the entities and edges that the input lists.
    """

    created: int = 0
    updated: int = 0
    unchanged: int = 0
    deleted: int = 0
    """Entities and edges that left the graph because their source no longer lists them."""
    implied: int = 0
    """Containers, placeholders, applications and edges made because a record names them."""
    refused: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    stored: bool = True
    """False after a dry run, and when a write that is all or nothing was refused."""
    removed: RemovedContent = field(default_factory=RemovedContent)
    renamed: CountedNames = field(default_factory=CountedNames)
    """The renames that were followed, each as `old -> new`."""

    @property
    def held_loss(self) -> str | None:
        """The loss for which the retirement guard has stopped the write, as a sentence."""
        said = (each.message.partition(HELD_BACK) for each in self.refused if not each.entity)
        return next((loss for loss, is_held, _ in said if is_held), None)

    def plus(self, other: "IngestReport") -> "IngestReport":
        """With the counts and the findings of another write added."""
        added = ("created", "updated", "unchanged", "deleted", "implied", "refused", "warnings")
        return self.replace(**{key: getattr(self, key) + getattr(other, key) for key in added})


class ValidationReport(JsonStruct, frozen=True):
    violations: list[Finding]
    warnings: list[Finding]
    conforms: bool = True

    def __post_init__(self) -> None:
        self._derive("conforms", not self.violations)

    def as_turtle(self) -> str:
        """The report as RDF. As SHACL requires, a warning also makes `sh:conforms` false."""
        report = BlankNode("report")
        findings = [(f, "sh:Violation") for f in self.violations]
        findings += [(f, "sh:Warning") for f in self.warnings]
        triples = [
            Triple(report, _iri("rdf:type"), _iri("sh:ValidationReport")),
            Triple(report, _iri("sh:conforms"), Literal(not findings)),
        ]
        results = [_result(finding, severity) for finding, severity in findings]
        triples += [Triple(report, _iri("sh:result"), node) for node, _ in results]
        triples += [triple for _, own in results for triple in own]
        prefixes = {prefix: PREFIXES[prefix] for prefix in ("sh", "om", "cg", "xsd")}
        turtle = serialize(dict.fromkeys(triples), format=RdfFormat.TURTLE, prefixes=prefixes)
        return (turtle or b"").decode()


def _iri(prefixed: str) -> NamedNode:
    return NamedNode(term(prefixed))


def _result(finding: Finding, severity: str) -> tuple[BlankNode, list[Triple]]:
    """pySHACL's own result, or one in its form for a fault found before there were triples."""
    if shacl := finding.shacl:
        node = BlankNode(shacl.node.removeprefix("_:"))
        parsed = parse(shacl.triples, RdfFormat.N_TRIPLES, lenient=True)
        triples = [quad.triple for quad in parsed]
    else:
        node = BlankNode()
        triples = [
            Triple(node, _iri("rdf:type"), _iri("sh:ValidationResult")),
            Triple(node, _iri("sh:focusNode"), Literal(finding.entity or str(finding.origin))),
            Triple(node, _iri("sh:resultSeverity"), _iri(severity)),
            Triple(
                node, _iri("sh:sourceConstraintComponent"), _iri("cg:RecordConstraintComponent")
            ),
            Triple(node, _iri("sh:resultMessage"), Literal(finding.detail)),
        ]
    if finding.heading:
        triples.append(Triple(node, _iri("rdfs:comment"), Literal(finding.heading)))
    return node, triples


class Backup(JsonStruct, frozen=True, omit_defaults=True):
    """What `backup` and `restore` say of a file."""

    time: int
    """When the backup was made, in milliseconds since 1970."""
    sequence: int
    """The sequence of the last change in the backup."""
    rows: int
    checksum: str
    """The SHA-256 in its last line."""
    key: str | None = None
    """The id of the key that its secrets are encrypted with, if it has any."""
