"""A `sh:sparql` constraint, run by Oxigraph on what the focus node reaches."""

import re
from collections.abc import Iterable
from functools import lru_cache

from pyoxigraph import NamedNode, QuerySolutions, RdfFormat, Store, Variable

from kg.model import terms
from kg.model.terms import Nodes, Term, term
from kg.shacl.graphs import DataGraph, Parameters, UndecidedError

_FOCUS = terms.iri("cg:focus")
_NAME = r"\w+:\w+"
_VARIABLE = r"[?$]\w+"
_OTHER = r"\?(?!this\b)\w+"
_QUERY = re.compile(
    rf"""\s*(?P<prefixes>(?:PREFIX\s+\w+:\s*<[^>]*>\s*)*)
    SELECT\s+(?P<selected>(?:{_VARIABLE}\s+)+)WHERE\s*{{(?P<patterns>[^{{}}()]*?)
    (?:\s*FILTER\s+NOT\s+EXISTS\s*{{\s*\$this\s+(?P<lacked>{_NAME})\s+{_OTHER}\s*}})?
    (?P<filters>(?:\s*(?:FILTER\s*\({_OTHER}\s*(?:<|!=)\s*{_OTHER}\)|BIND\s*\({_NAME}\s+AS\s+\?path\)))*)
    \s*}}\s*""",
    re.VERBOSE,
)


class SparqlConstraint:
    """Supports only triple patterns that lead forward from `$this`, and the simplest filters.

    Any other query could read more of the graph than it is given, or mean something else to rdflib.
    """

    @classmethod
    def of(cls, constraint: Parameters) -> "SparqlConstraint":
        if constraint.keys() - {"message"} != {"select"} or len(constraint["select"]) > 1:
            raise UndecidedError
        return cls(terms.lexical(constraint["select"][0]))

    def __init__(self, text: str) -> None:
        if not (parts := _QUERY.fullmatch(text)) or "$this" not in parts["selected"].split():
            raise UndecidedError
        prefixes = dict(re.findall(r"(\w+):\s*<([^>]*)>", parts["prefixes"]))
        self._first = {f"<{term(parts['lacked'], prefixes)}>"} if parts["lacked"] else set()
        self.properties = set(self._first)
        self._text = text
        self._compared: set[Term] = set()
        """The properties whose values a filter compares.

        The engines agree only on plain strings.
        """
        compared = set(re.findall(_OTHER, parts["filters"]))
        reached = {"$this"}
        for statement in filter(str.strip, re.split(r"\s\.(?:\s|$)", parts["patterns"])):
            subject, _, rest = statement.strip().partition(" ")
            for piece in rest.split(";"):
                name, *values = piece.replace(",", " ").split() or [""]
                prefix, _, local = name.partition(":")
                is_plain = values and all(
                    re.fullmatch(f"{_VARIABLE}|{_NAME}|true", v) for v in values
                )
                if not (subject in reached and prefix in prefixes and local.isalnum() and is_plain):
                    raise UndecidedError
                predicate = f"<{prefixes[prefix]}{local}>"
                self.properties.add(predicate)
                if subject == "$this":
                    self._first.add(predicate)
                if compared.intersection(values):
                    self._compared.add(predicate)
                reached.update(value for value in values if value[0] in "?$")

    def offenders(self, graph: DataGraph, focus: Term) -> tuple[()]:
        """Returns nothing if the node conforms, and otherwise raises `UndecidedError`.

        Many nodes have the same tags, so the focus node gets a fixed IRI and the answers are
        cached.
        """
        first = {p: v for p, v in graph.about(focus).items() if p in self._first}
        rest = self._around(graph, (value for held in first.values() for value in held))
        compared = (
            v for d in (first, *rest.values()) for p in self._compared for v in d.get(p, ())
        )
        if focus[0] != "<" or focus in rest or any(value[-1] != '"' for value in compared):
            raise UndecidedError
        if not _finds_nothing(self._text, "".join(terms.lines({_FOCUS: first} | rest))):
            raise UndecidedError
        return ()

    def _around(self, graph: DataGraph, nodes: Iterable[Term]) -> Nodes:
        found: Nodes = {}
        waiting = list(nodes)
        while waiting:
            if (node := waiting.pop()) not in found and node[0] != '"':
                found[node] = {p: v for p, v in graph.about(node).items() if p in self.properties}
                waiting += (value for values in found[node].values() for value in values)
        return found


@lru_cache(1024)
def _finds_nothing(query: str, triples: str) -> bool:
    store = Store()
    store.load(triples, RdfFormat.N_TRIPLES)
    rows = store.query(query, substitutions={Variable("this"): NamedNode(_FOCUS[1:-1])})
    return isinstance(rows, QuerySolutions) and next(rows, None) is None
