"""The commands `lineage` and `impact`, and their results as a tree or a Mermaid flowchart."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import click

from kg import Asset, Lineage, LineageSummary, Node, UsageError
from kg.model.names import counted
from kg.operations.lineage import GetLineage, Impact

from .health import problem_lines
from .options import command
from .session import opened, say, show, wants_json
from .text import moment, table
from .usage import people

commands = click.Group()

_DEEPEST_INDENT = 24
"""Below this level a line gives its depth as a number, so that a long chain stays narrow."""
_WORDS = {"up": "upstream", "down": "downstream"}
_STYLES = ["tree", "json", "mermaid"]
_format_option = partial(click.option, "--format", "style", default="tree", help="How to show it.")
_query_option = click.option(
    "--show-query", is_flag=True, help="Print SPARQL that selects the same assets."
)


@command(commands, GetLineage, omit=["edges"])
@_format_option(type=click.Choice([*_STYLES, "svg"]))
@_query_option
def lineage(style: str, show_query: bool, **fields: Any) -> None:
    """Show where an asset or a column comes from, or goes.

    \b
    Examples:
      catagraph lineage daily_revenue
      catagraph lineage fact_orders.amount --direction both --format mermaid
      catagraph lineage fact_orders --direction both --format svg > lineage.svg
    """
    is_picture = style == "svg" and not (wants_json() or show_query)
    if is_picture and (fields.pop("limit"), fields.pop("after")) != (None, None):
        raise UsageError("A picture has no pages. Leave out --limit and --after.")
    with opened() as catalog:
        if is_picture:
            say(catalog.picture(**fields))
            return
        result = catalog.lineage(**fields, edges=wants_json() or style != "tree")
    _show(result, style, fields["direction"], show_query=show_query)


@command(commands, Impact, omit=["edges"])
@_format_option(type=click.Choice(_STYLES))
@_query_option
def impact(style: str, show_query: bool, **fields: Any) -> None:
    """Show what a change would break, and who to tell.

    \b
    Examples:
      catagraph impact fact_orders
      catagraph impact fact_orders.amount --type dashboard --json
      catagraph impact warehouse --limit 50
    """
    with opened() as catalog:
        result = catalog.impact(**fields, edges=wants_json() or style != "tree")
    _show(result, style, "down", show_query=show_query)


def _show(result: Lineage, style: str, direction: str, *, show_query: bool) -> None:
    if show_query:
        say(result.query)
    else:
        show(result, mermaid if style == "mermaid" else partial(tree, direction=direction))


def tree(result: Lineage, direction: str) -> str:
    """Each asset once, under the neighbour that is nearest to the root.

    The counts and who to tell come after a small tree, and before a large one or a page.
    """
    summary = result.summary or LineageSummary.of(result)
    counts, to_tell = _summary(result, summary, direction), _who_to_tell(summary)
    lines = [f"{result.root.type} {result.root.full_name}"]
    for way in _WORDS if direction == "both" else [direction]:
        # Something on a cycle lies both ways. It is shown upstream.
        ways = (way, "both") if way == "up" else (way,)
        nodes = [node for node in result.nodes if node.direction in ways]
        lines += [f"{_WORDS[way]}:"] if direction == "both" and nodes else []
        lines += _branches(result.root, nodes)
    problems = [*_health(result), *_failing_tests(result)]
    if result.summary:
        lines = [counts, *to_tell, "", *lines, *_page(result), *problems]
    else:
        lines += [counts, *problems, *to_tell]
    if rows := table(people(result.queried_by)):
        lines += ["", "Queried directly in the last 30 days by:", *(f"  {row}" for row in rows)]
    return "\n".join(lines)


def _branches(root: Asset, nodes: list[Node]) -> Iterator[str]:
    shown = {node.id for node in nodes}
    children = defaultdict(list)
    for node in nodes:
        children[node.via.id if node.via.id in shown else root.id].append(node)

    def branches_of(parent: Asset, indent: str, level: int) -> list[tuple[Node, str, int, bool]]:
        below = children[parent.id]
        return [(node, indent, level, node is below[-1]) for node in reversed(below)]

    waiting = branches_of(root, "", 1)
    while waiting:
        node, indent, level, is_last = waiting.pop()
        is_deep = level > _DEEPEST_INDENT
        is_detached = is_deep or (level == 1 and node.via.id != root.id)
        place = [f"depth {node.depth}, via {node.via.full_name}"] if is_detached else []
        yield f"{indent}{'└─' if is_last else '├─'} {_label(node, place)}"
        deeper = indent if level >= _DEEPEST_INDENT else indent + ("   " if is_last else "│  ")
        waiting += branches_of(node, deeper, level + 1)


def _label(node: Node, notes: list[str]) -> str:
    if node.failing_tests:
        notes = [counted(len(node.failing_tests), "failing test"), *notes]
    notes = [*_certainty_notes(node), *notes]
    if node.last_seen:
        notes = [*notes, f"last seen {moment(node.last_seen)}"]
    if node.direction == "both":
        notes = ["also downstream", *notes]
    label = f"{node.type} {node.full_name}" + (f" ({'; '.join(notes)})" if notes else "")
    return f"{label}  [{', '.join(o.name for o in node.owners)}]" if node.owners else label


def _certainty_notes(node: Node) -> list[str]:
    return ["possible"] * (node.certainty == "possible") + ([node.why] if node.why else [])


def _summary(result: Lineage, summary: LineageSummary, direction: str) -> str:
    where = _WORDS.get(direction, "upstream or downstream")
    columns = sum(each.count for each in summary.counts if each.type == "column")
    possible = sum(each.count for each in summary.counts if each.certainty == "possible")
    assets = summary.nodes - columns - possible
    shaped = sum(n.count for n in summary.counts if n.type == "column" and n.reason == "rows")
    counts = [
        counted(count, noun) + words
        for count, noun, words in (
            (columns, "column", f" ({shaped:,} only filtered or joined)" if shaped else ""),
            (assets, "asset", ""),
            (possible, "asset", " that no column mapping rules out"),
        )
        if count
    ]
    found = ", and ".join(counts) or (
        "none passes the filters" if result.hidden else "unknown" if result.warnings else None
    )
    return " ".join([f"{where.capitalize()}: {found or 'nothing found'}.", *_omissions(result)])


def _omissions(result: Lineage) -> Iterator[str]:
    if result.hidden:
        yield f"The filters leave out {counted(result.hidden, 'dependant')}."
    if result.truncated:
        yield "More lies beyond this depth."
    yield from result.warnings


def _page(result: Lineage) -> Iterator[str]:
    if result.summary and (total := result.summary.nodes) > len(result.nodes):
        onward = (
            f"For the next, give --after {result.next}" if result.next else "They are the last."
        )
        end = result.offset + len(result.nodes)
        shown = f"These are {result.offset + 1:,} to {end:,} of {total:,}. {onward}"
        yield shown if result.nodes else f"The earlier pages hold all {total:,}."


def _health(result: Lineage) -> list[str]:
    """Failing tests have their own list."""
    if not (found := result.health):
        return []
    problems = [each for each in found.problems if each.kind != "failingTest"]
    return ["", f"Health: {found.summary}", *problem_lines(problems)]


def _failing_tests(result: Lineage) -> list[str]:
    rows = [
        [f"  {test.status.lower()}", ".".join(filter(None, (test.asset, test.column))), test.name]
        for test in result.failing_tests
    ]
    return ["", "Failing tests, here and upstream:", *table(rows)] if rows else []


def _who_to_tell(summary: LineageSummary) -> list[str]:
    rows = []
    for owner in summary.to_tell:
        holders = owner.inherited_from
        through = (
            f"as owner of {holders[0]}" + " and others" * (len(holders) > 1) if holders else ""
        )
        reach = ", ".join(filter(None, (owner.email, owner.contact)))
        rows.append(
            [f"  {owner.type} {owner.name}", f"{owner.affected:,} affected", reach, through]
        )
    if summary.unowned:
        rows.append(["  no owner", f"{summary.unowned:,} affected", "", ""])
    return ["", "Who to tell:", *table(rows)] if rows else []


def mermaid(result: Lineage) -> str:
    keys: dict[str, str] = {}
    lines = ["flowchart LR"]

    def key(asset: Asset) -> str:
        if asset.id not in keys:
            keys[asset.id] = f"n{len(keys)}"
            notes = (
                "".join(f" ({n})" for n in _certainty_notes(asset))
                if isinstance(asset, Node)
                else ""
            )
            lines.append(f'  {keys[asset.id]}["{asset.type}: {_escaped(asset.full_name)}{notes}"]')
        return keys[asset.id]

    for asset in (result.root, *result.nodes):
        key(asset)
    links = [f"  {key(edge.upstream)} --> {key(edge.downstream)}" for edge in result.edges]
    joined = {frozenset((edge.upstream.id, edge.downstream.id)) for edge in result.edges}
    # An edge's pipeline, what a container holds, and a foreign key are joined by a dotted line.
    links += [
        f"  {key(node.via)} -.- {key(node)}"
        for node in result.nodes
        if frozenset((node.via.id, node.id)) not in joined
    ]
    links += [f"  style {key(node)} stroke:red" for node in result.nodes if node.failing_tests]
    if omissions := " ".join([*_omissions(result), *_page(result)]):
        links.append(f'  note>"{_escaped(omissions)}"]')
    return "\n".join([*lines, *links, "  style n0 stroke-width:3px"])


def _escaped(text: str) -> str:
    return re.sub(r"""["#&<>`\\%;$]""", lambda match: f"#{ord(match[0])};", text)
