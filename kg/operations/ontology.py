"""A diagram of the ontology's main classes, and of the properties that lead from one to another."""

from dataclasses import dataclass
from functools import lru_cache

from kg.model.model import Model
from kg.model.ontology import OntologyTerm, terms_of
from kg.operations.base import Read
from kg.operations.view import View

_ASSET = "cg:Asset"
_MAIN = (
    *("om:Table", "om:Column", "om:DatabaseSchema", "om:Database", "cg:Service", "om:TestCase"),
    *("om:Topic", "om:Pipeline", "om:Dashboard", "om:Chart"),
    *(_ASSET, "om:LineageDetails", "om:DataContract", "cg:Owner", "om:Tag", "om:GlossaryTerm"),
    *("om:DataProduct", "om:Domain"),
)
_LEFT_OUT = frozenset(("dct:isReplacedBy", "cg:masks", "cg:hasReviewer", "cg:hasExpert"))
_LEFT_OUT |= {"skos:broader", "cg:shownOn", "prov:wasGeneratedBy"}
"""Properties between main classes whose lines would hide more than they tell."""
_MOST_OWN = 12
_HEAD, _ROW = 30, 20
_LETTER, _MARGINS, _MOST_LETTERS = 7.3, 22, 28

_Targets = dict[str, list[str]]
"""The classes that each property leads to."""


@dataclass(frozen=True, slots=True)
class ClassRelation:
    """A row in a class's box."""

    name: str
    middle: int
    """How far it is from the top of the box."""
    targets: list[str]
    routes: list[list[tuple[int, int]]]
    """The points of its line to each target."""


@dataclass(frozen=True, slots=True)
class ClassBox:
    term: OntologyTerm
    is_asset: bool
    relations: list[ClassRelation]
    frame: tuple[int, int, int, int]
    """Its left, top, width and height."""


@dataclass(frozen=True, slots=True)
class OntologyDiagram:
    boxes: list[ClassBox]
    width: int
    height: int
    more: int
    """How many of the users' classes there was no room for."""


class DrawOntology(Read[OntologyDiagram], frozen=True):
    def run(self, view: View) -> OntologyDiagram:
        return _draw(view.model)


def clipped(name: str) -> str:
    """As much of a name's end as a box has room for."""
    return name if len(name) <= _MOST_LETTERS else f"…{name[1 - _MOST_LETTERS :]}"


@lru_cache(8)
def _draw(model: Model) -> OntologyDiagram:
    from kg.pictures.layout import BoxSize, Wire, lay_out

    terms = {each.name: each for each in terms_of(model).values()}
    own = [each for each in terms.values() if each.is_class and each.model]
    own.sort(key=lambda each: ("cg:Entity" not in each.ancestors, each.name))
    shown = [*_MAIN, *(each.name for each in own[:_MOST_OWN])]
    relations = _relations(terms, shown)
    sizes = [
        BoxSize(
            round(max(len(clipped(each)) for each in (name, *rows)) * _LETTER) + _MARGINS,
            _HEAD + _ROW * len(rows) + 4 * bool(rows),
        )
        for name, rows in relations.items()
    ]
    wires = [
        Wire(start, shown.index(target), _middle(row), _HEAD // 2)
        for start, rows in enumerate(relations.values())
        for row, targets in enumerate(rows.values())
        for target in targets
    ]
    drawing = lay_out(sizes, wires)
    routes, boxes = iter(drawing.routes), []
    for name, frame in zip(shown, drawing.frames, strict=True):
        rows = [
            ClassRelation(relation, _middle(row), targets, [next(routes) for _ in targets])
            for row, (relation, targets) in enumerate(relations[name].items())
        ]
        boxes.append(ClassBox(terms[name], _ASSET in (name, *terms[name].ancestors), rows, frame))
    return OntologyDiagram(boxes, drawing.width, drawing.height, len(own[_MOST_OWN:]))


def _middle(row: int) -> int:
    return _HEAD + _ROW * row + _ROW // 2 - 2


def _relations(terms: dict[str, OntologyTerm], shown: list[str]) -> dict[str, _Targets]:
    """What every asset has is drawn once, from `cg:Asset`."""

    def boxes(relation: OntologyTerm, heading: str) -> list[str]:
        """A user's property may lead to any class, so the nearest one above that will do."""
        named = [terms[each] for each in relation.related.get(heading, ()) if each in terms]
        lines = ([each.name, *(each.ancestors if relation.model else ())] for each in named)
        nearest = (next((name for name in line if name in shown), None) for line in lines)
        return [*dict.fromkeys(filter(None, nearest))]

    found: dict[str, _Targets] = {name: {} for name in shown}
    for name, relation in sorted(terms.items()):
        if relation.is_class or name in _LEFT_OUT:
            continue
        starts = boxes(relation, "Domain")
        for start in [_ASSET] if _ASSET in starts else starts:
            if ends := [end for end in boxes(relation, "Range") if end != start or relation.model]:
                found[start][name] = ends
    return found
