"""Composes the scene of a root: selects its assets, and makes their boxes and links."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache

from pyoxigraph import Store

from kg.errors import AmbiguousError, NotFoundError
from kg.graph.lineage import is_column, require_direction
from kg.graph.walk import EntityGoneError, asset_of
from kg.graph.warnings import failing_by_asset
from kg.model import identity
from kg.model.captions import Caption, caption
from kg.model.entities import Entity
from kg.model.finder import Subject, find_part
from kg.model.names import counted
from kg.model.references import LedgerView
from kg.model.scenes import Box, ColumnLine, End, PictureOptions, Scene, SceneLink, label
from kg.model.times import iso
from kg.pictures.boxes import REST, Boxes, columns_of, long_name
from kg.pictures.selection import AssetSelection, Trace, trace

MOST_LINKS = 1500

LastSeen = Callable[[Iterable[tuple[str, str]]], Mapping[tuple[str, str], int]]
"""Takes the ends of edges, and tells when query logs last showed those that only logs know."""


def compose(
    store: Store, ledger: LedgerView, root: Subject, options: PictureOptions, last_seen: LastSeen
) -> Scene:
    """If the root is a column, the scene is of its path alone."""
    require_direction(options.direction)
    reach, omissions = None, list[str]()
    if is_column(root, options.depth):
        reach, options = options.depth, replace(options, column=root.iri, depth=0)
        root = Subject(root.entity)
    elif options.column:
        if not (column := _column(ledger, options.column)):
            omissions.append(f'There is no column "{label(options.column)}" to trace.')
        options = options.tracing(column, options.kept if column else ())
    path = trace(store, options, reach)
    selection = AssetSelection(store, ledger, root, options, path)
    entities = _entities(ledger, set(selection.shown).union(*selection.pipelines.values()))
    lookup = cache(ledger.entity)
    captions = {iri: caption(entity, lookup) for iri, entity in entities.items()}
    failing = failing_by_asset(store, selection.shown)
    pairs = _pairs(selection)
    seen = {pair: iso(time)[:10] for pair, time in last_seen(pairs).items()}
    builder = Boxes(selection, options, path, entities, captions, seen)
    boxes = [builder.of_asset(iri, failing.get(iri, [])) for iri in selection.shown]
    fans = {side: box for side in selection.fans if (box := builder.of_fan(side))}
    if options.only_path:
        pairs = {pair for pair in pairs if not path.assets.issuperset(pair)}
    links = _links(selection, path, _edges(selection, captions, pairs, seen), boxes)
    omissions += _omissions(selection, path, len(links))
    if options.find and not any(map(_has_found, boxes)):
        omissions.append(f'No name in what is open holds "{options.find}".')
    del links[MOST_LINKS:]
    for (asset, way), box in fans.items():
        near, far = (asset, ""), (box.name, "")
        links.append(SceneLink(*((near, far) if way == "down" else (far, near)), "fan"))
    title = f"Lineage of {boxes[0].hint}"
    summary = _summary(selection, options, path, entities)
    return Scene(
        title, [*boxes, *fans.values()], links, summary, omissions, options, bool(path.joins)
    )


def _column(ledger: LedgerView, asked: str) -> str | None:
    """The IRI of a live column. The one asked for may spell its name in another letter case."""
    entity = ledger.entity(identity.id_of(asked))
    if entity is None or entity.deleted:
        return None
    try:
        column = find_part(entity, label(asked)).iri
    except (NotFoundError, AmbiguousError):
        return None
    return column if column in columns_of(entity) else None


def _has_found(box: Box) -> bool:
    return box.is_found or any(isinstance(line, ColumnLine) and line.is_found for line in box.lines)


def _entities(ledger: LedgerView, iris: Collection[str]) -> dict[str, Entity]:
    every = (ledger.entity(identity.id_of(iri)) for iri in iris)
    found = {entity.iri: entity for entity in every if entity and not entity.deleted}
    if len(found) < len(iris):
        raise EntityGoneError
    return found


def _links(
    selection: AssetSelection, path: Trace, every_edge: Iterable[SceneLink], boxes: list[Box]
) -> list[SceneLink]:
    """The links, most important first. The order ignores ids, which differ between catalogs."""
    on_path = list(dict.fromkeys(_path_links(path, boxes)))
    joined = {(link.start[0], link.end[0]) for link in on_path}
    edges = [e for e in every_edge if (e.start[0], e.end[0]) not in joined]
    places = {box.name: place for place, box in enumerate(boxes)}

    def rank(link: SceneLink) -> tuple[object, ...]:
        start, end = link.start[0], link.end[0]
        brought = selection.shown[end] == (start, "down") or selection.shown[start] == (end, "up")
        lines = (line.partition("#")[2] for _, line in (link.start, link.end))
        return not brought, link.kind == "edge", places[start], places[end], link.kind, *lines

    return sorted([*on_path, *edges], key=rank)


def _path_links(path: Trace, boxes: list[Box]) -> Iterator[SceneLink]:
    lines = {box.name: {line.name for line in box.lines} for box in boxes}

    def end_at(iri: str) -> End:
        asset = asset_of(iri)
        return asset, "" if iri == asset else iri if iri in lines[asset] else REST

    for (start, end), kind in path.hops.items():
        if asset_of(start) in lines and asset_of(end) in lines:
            yield SceneLink(end_at(start), end_at(end), kind)


def _pairs(selection: AssetSelection) -> set[tuple[str, str]]:
    shown, root = selection.shown, selection.root
    pairs = {(start, end) for end in shown for start in selection.neighbours[end, "up"] & {*shown}}
    return pairs | {(root, end) for end in selection.run["down"] if end in shown}


def _edges(
    selection: AssetSelection,
    captions: Mapping[str, Caption],
    pairs: Iterable[tuple[str, str]],
    seen: Mapping[tuple[str, str], str],
) -> Iterator[SceneLink]:
    root = selection.root
    for start, end in pairs:
        pipelines = selection.pipelines.get((start, end), set())
        if pipelines == {root} and root not in (start, end):
            continue  # It is drawn through the root.
        made_by = sorted((long_name(captions[each]), each) for each in pipelines)
        hint = f"{long_name(captions[start])} to {long_name(captions[end])}"
        hint += f", by {', '.join(name for name, _ in made_by)}" if made_by else ""
        hint += f", last seen in a query log on {day}" if (day := seen.get((start, end))) else ""
        yield SceneLink((start, ""), (end, made_by[0][1] if made_by else ""), "edge", hint)


def _summary(
    selection: AssetSelection, options: PictureOptions, path: Trace, entities: Mapping[str, Entity]
) -> str:
    if options.column:
        name = f"{entities[asset_of(options.column)].display_name}.{label(options.column)}"
        others = counted(len(path.columns) - 1, "other column")
        possible = f", and {counted(len(path.possible), 'asset')} that no column mapping rules out"
        if path.whole:
            others += f", and {counted(len(path.whole), 'asset')} affected as a whole"
        return f"The path of {name} has {others}{possible if path.possible else ''}."
    if not any(selection.neighbours.values()):
        return "No lineage is recorded."
    return f"{counted(len(selection.shown), 'asset')}."


def _omissions(selection: AssetSelection, path: Trace, links: int) -> Iterator[str]:
    folded = {each for fan in selection.fans.values() for each in fan.members} - path.assets
    if count := len(folded.difference(selection.shown)):
        yield f"Not shown: {counted(count, 'more neighbour')}."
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
