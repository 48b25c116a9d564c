"""From a root and a viewpoint to a scene."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from pyoxigraph import Store

from kg.graph.lineage import OvertakenError, is_column, require_direction
from kg.graph.quality import failing_by_asset
from kg.ledger.view import View
from kg.model import identity
from kg.model.entities import Entity
from kg.model.finder import Subject
from kg.model.words import counted
from kg.pictures.boxes import Boxes
from kg.pictures.columns import REST, columns_of, label
from kg.pictures.scene import Box, Column, End, Link, Scene
from kg.pictures.selection import Selection
from kg.pictures.tracing import Trace, holder, trace
from kg.pictures.viewpoint import Viewpoint

MOST_LINKS = 1500


def compose(store: Store, ledger: View, root: Subject, viewpoint: Viewpoint) -> Scene:
    """If the root is a column, the scene is of its path alone."""
    require_direction(viewpoint.direction)
    reach, omissions = None, list[str]()
    if is_column(root, viewpoint.depth):
        reach, viewpoint = viewpoint.depth, replace(viewpoint, column=root.iri, depth=0)
        root = Subject(root.entity)
    elif viewpoint.column and not _exists(ledger, viewpoint.column):
        omissions.append(f'There is no column "{label(viewpoint.column)}" to trace.')
        viewpoint = viewpoint.tracing(None)
    path = trace(store, viewpoint, reach)
    selection = Selection(store, ledger, root, viewpoint, path)
    entities = _entities(ledger, set(selection.shown).union(*selection.pipelines.values()))
    failing = failing_by_asset(store, selection.shown)
    making = Boxes(selection, viewpoint, path, entities)
    boxes = [making.of_asset(iri, failing.get(iri, [])) for iri in selection.shown]
    fans = {side: box for side in selection.fans if (box := making.of_fan(side))}
    links = _links(selection, path, entities, boxes)
    omissions += _omissions(selection, path, len(links))
    if viewpoint.find and not any(map(_has_found, boxes)):
        omissions.append(f'No name in what is open holds "{viewpoint.find}".')
    del links[MOST_LINKS:]
    for (asset, way), box in fans.items():
        near, far = (asset, ""), (box.name, "")
        links.append(Link(*((near, far) if way == "down" else (far, near)), "fan"))
    title, summary = f"Lineage of {root.entity}", _summary(selection, viewpoint, path, entities)
    return Scene(
        title, [*boxes, *fans.values()], links, summary, omissions, viewpoint, bool(path.joins)
    )


def _exists(ledger: View, column: str) -> bool:
    entity = ledger.entity(identity.id_of(column))
    return entity is not None and not entity.deleted and column in columns_of(entity)


def _has_found(box: Box) -> bool:
    return box.is_found or any(isinstance(line, Column) and line.is_found for line in box.lines)


def _entities(ledger: View, iris: Collection[str]) -> dict[str, Entity]:
    every = (ledger.entity(identity.id_of(iri)) for iri in iris)
    found = {entity.iri: entity for entity in every if entity and not entity.deleted}
    if len(found) < len(iris):
        raise OvertakenError("The graph links to an entity that is gone. Run: catagraph verify")
    return found


def _links(
    selection: Selection, path: Trace, entities: Mapping[str, Entity], boxes: list[Box]
) -> list[Link]:
    """Those that matter most come first. Ids decide nothing, as they differ between catalogs."""
    lit = list(dict.fromkeys(_lit(path, boxes)))
    joined = {(link.start[0], link.end[0]) for link in lit}
    edges = [e for e in _edges(selection, entities) if (e.start[0], e.end[0]) not in joined]
    places = {box.name: place for place, box in enumerate(boxes)}

    def rank(link: Link) -> tuple[object, ...]:
        start, end = link.start[0], link.end[0]
        brought = selection.shown[end] == (start, "down") or selection.shown[start] == (end, "up")
        lines = (line.partition("#")[2] for _, line in (link.start, link.end))
        return not brought, link.kind == "edge", places[start], places[end], link.kind, *lines

    return sorted([*lit, *edges], key=rank)


def _lit(path: Trace, boxes: list[Box]) -> Iterator[Link]:
    lines = {box.name: {line.name for line in box.lines} for box in boxes}

    def end_at(iri: str) -> End:
        asset = holder(iri)
        return asset, "" if iri == asset else iri if iri in lines[asset] else REST

    for (start, end), bond in path.hops.items():
        if holder(start) in lines and holder(end) in lines:
            yield Link(end_at(start), end_at(end), bond)


def _edges(selection: Selection, entities: Mapping[str, Entity]) -> Iterator[Link]:
    shown, root = selection.shown, selection.root
    pairs = {(start, end) for end in shown for start in selection.neighbours[end, "up"] & {*shown}}
    pairs |= {(root, end) for end in selection.run["down"] if end in shown}
    for start, end in pairs:
        pipelines = selection.pipelines.get((start, end), set())
        if pipelines == {root} and root not in (start, end):
            continue  # It is drawn through the root.
        makers = sorted((entities[each] for each in pipelines), key=str)
        hint = f"{entities[start].full_name} to {entities[end].full_name}"
        hint += f", by {', '.join(each.full_name for each in makers)}" if makers else ""
        yield Link((start, ""), (end, makers[0].iri if makers else ""), "edge", hint)


def _summary(
    selection: Selection, viewpoint: Viewpoint, path: Trace, entities: Mapping[str, Entity]
) -> str:
    if viewpoint.column:
        name = f"{entities[holder(viewpoint.column)].document['name']}.{label(viewpoint.column)}"
        others = counted(len(path.columns) - 1, "other column")
        doubt = f", and {counted(len(path.possible), 'asset')} that no column mapping rules out"
        others += f", and {counted(len(path.whole), 'asset')} affected as a whole" * bool(
            path.whole
        )
        return f"The path of {name} has {others}{doubt if path.possible else ''}."
    if not any(selection.neighbours.values()):
        return "No lineage is recorded."
    return f"{counted(len(selection.shown), 'asset')}."


def _omissions(selection: Selection, path: Trace, links: int) -> Iterator[str]:
    folded = {each for fan in selection.fans.values() for each in fan.members} - path.assets
    if count := len(folded.difference(selection.shown)):
        yield f"Folded into counts: {counted(count, 'asset')}."
    if count := len(path.assets.difference(selection.shown)):
        yield f"On the path, and not shown: {counted(count, 'asset')}."
    if count := len(path.joins - path.columns):
        yield f"Left out: {counted(count, 'column')} upstream, behind filters and joins."
    if path.goes_on:
        yield "The path goes on beyond this depth."
    if selection.is_full:
        yield "There is no room for every asset. Show less, or start from another."
    if links > MOST_LINKS:
        yield f"Of {links:,} links, {MOST_LINKS:,} are drawn. Show fewer assets to see them all."
