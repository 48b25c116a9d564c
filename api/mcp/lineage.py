"""The tools that follow lineage. Their totals are of the whole answer, whichever page is shown."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

from msgspec import Meta

from kg import Asset, Catalog, Lineage, Node, Owner
from kg.model.contracts import FLAG
from kg.model.names import counted
from kg.model.times import iso
from kg.operations.lineage import GetLineage, Impact

from .health import in_brief
from .pages import INCOMPLETE, line, page, some
from .tool import Context, Offset, Seen, Tool
from .usage import queried_by

_Depth = Annotated[
    Annotated[int, Meta(ge=1, le=2**31)] | None,
    Meta(description="The most steps. Without it, all."),
]
_WAYS = {"up": "upstream", "down": "downstream", "both": "upstream or downstream"}
_ONLY_RECORDED = "The catalog knows only the lineage that it has been given."


def lineage(
    context: Context,
    ref: str,
    direction: Any,
    as_of: str | None,
    depth: _Depth = None,
    offset: Offset = 0,
    seen: Seen = "",
) -> str:
    """Traces where an asset or a column comes from (up) or goes (down), nearest first, with
    failing tests on the way. To judge whether a change is safe, use impact instead."""
    answer = context.catalog.lineage(ref, direction=direction, depth=depth, as_of=as_of)
    total = f"{len(answer.nodes):,} {_WAYS[direction]}"
    head = [
        f"{_root(answer, as_of)} has {total}{_kinds(answer.nodes)}",
        *_beyond(answer, depth),
        *_problems(context.catalog, answer, as_of),
    ]
    head += [f"Health: {in_brief(answer.health)}"] if answer.health else []
    if answer.root.type == "column" and direction != "up":
        head.append("Only mapped columns are listed. impact adds assets that may read this one.")
    head += [] if answer.nodes else [*_gaps(answer), _ONLY_RECORDED]
    numbers, feeds, reads = _numbers(answer), defaultdict(list), defaultdict(list)
    for edge in answer.edges:
        feeds[edge.upstream.id].append(edge.downstream)
        reads[edge.downstream.id].append(edge.upstream)

    def row(node: Node) -> str:
        ways = (("down", "feeds", feeds[node.id]), ("up", "reads", reads[node.id]))
        links = [
            f"{verb} {some((_mention(each, numbers) for each in others), 20, 'ask its lineage')}"
            for other_way, verb, others in ways
            if others and node.direction != other_way
        ]
        way = [_WAYS[node.direction].replace(" or ", " and ")] * (direction == "both")
        return _row(node, numbers, [*way, *(links or [f"via {_mention(node.via, numbers)}"])])

    return page(head, answer.nodes, row, offset, "node", narrow="give a depth", seen=seen)


def impact(
    context: Context,
    ref: str,
    as_of: str | None,
    depth: _Depth = None,
    offset: Offset = 0,
    seen: Seen = "",
    **filters: Any,
) -> str:
    """Lists all that depends on an asset, a column or a container, and who to tell before
    changing it. For a column, `possible` marks an asset that may read it, because no column
    mapping rules that out: treat it as affected."""
    catalog = context.catalog
    whole = answer = catalog.impact(ref, depth=depth, edges=False, as_of=as_of)
    total = counted(len(whole.nodes), "dependant")
    head = [f"{_root(whole, as_of)} has {total}{_kinds(whole.nodes)}", *_beyond(whole, depth)]
    if any(each is not None for each in filters.values()):
        answer = catalog.impact(ref, depth=depth, edges=False, as_of=as_of, **filters)
    if hidden := len(whole.nodes) - len(answer.nodes):
        head.append(
            f"{INCOMPLETE} the filters keep {len(answer.nodes):,}. The other {hidden:,} are "
            "affected too: leave the filters out to see them."
        )
    head += [] if whole.nodes else [*_gaps(whole), _ONLY_RECORDED]
    if not offset:
        head += [*_problems(catalog, whole, as_of), *_who_to_tell(answer.nodes)]
        head += queried_by(whole.queried_by)
    numbers = _numbers(answer)

    def row(node: Node) -> str:
        return _row(node, numbers, [f"via {_mention(node.via, numbers)}", *dependant_notes(node)])

    narrow = "filter by type, owner or tag. Those not listed are affected too"
    return page(head, answer.nodes, row, offset, "dependant", narrow=narrow, seen=seen)


def dependant_notes(node: Node) -> list[str]:
    """How sure it is that a dependant is affected, and whose it is."""
    owners = some((each.full_name for each in node.owners), 10)
    doubt = "possible" if node.certainty == "possible" else None
    return [*filter(None, (doubt, node.why)), f"owner {owners or '(none)'}"]


def _root(answer: Lineage, as_of: str | None) -> str:
    return f"#0 {answer.root.type} {answer.root.full_name}" + (f", as of {as_of}," if as_of else "")


def _kinds(nodes: Sequence[Node]) -> str:
    counts = Counter(f"{'possible ' * (n.certainty == 'possible')}{n.type}" for n in nodes)
    listed = ", ".join(f"{kind} {count:,}" for kind, count in counts.most_common())
    return f" ({listed})." if nodes else "."


def _beyond(answer: Lineage, depth: int | None) -> list[str]:
    note = f"{INCOMPLETE} more lies beyond depth {depth}, and is not counted. Leave depth out."
    return [note] * answer.truncated


def _gaps(answer: Lineage) -> list[str]:
    return [f"{INCOMPLETE} {line(warning, 1000)}" for warning in answer.warnings]


def _problems(catalog: Catalog, answer: Lineage, as_of: str | None) -> list[str]:
    holder = catalog.get(answer.root.id.partition("#")[0], as_of=as_of)
    lines = []
    if breaches := holder.get(FLAG):
        lines.append(f"It breaks a contract: {line(' '.join(breaches), 400, 'get the asset')}")
    if tests := answer.failing_tests:
        named = (f"{line(test.full_name, 200)} {test.status}" for test in tests)
        cure = "get each asset that lineage marks"
        lines.append(
            f"{counted(len(tests), 'failing test')} here or upstream: {some(named, 5, cure)}"
        )
    return lines


def _who_to_tell(nodes: Iterable[Node]) -> list[str]:
    counts = Counter(_contact(owner) for node in nodes for owner in node.owners or [None])
    listed = (f"{who}: {count:,}" for who, count in counts.most_common())
    return [f"Who to tell: {some(listed, 12, 'the rows name them')}"] if counts else []


def _contact(owner: Owner | None) -> str:
    if owner is None:
        return "no owner"
    reach = line(" ".join(filter(None, (owner.email, owner.contact))), 100)
    return f"{owner.type} {owner.full_name}{reach and f' ({reach})'}"


def _numbers(answer: Lineage) -> dict[str, int]:
    """A number costs a tenth of a full name, and is the same on every page."""
    return {asset.id: number for number, asset in enumerate([answer.root, *answer.nodes])}


def _mention(asset: Asset, numbers: Mapping[str, int]) -> str:
    return f"#{numbers[asset.id]}" if asset.id in numbers else asset.full_name


def _row(node: Node, numbers: Mapping[str, int], notes: list[str]) -> str:
    failing = [counted(len(node.failing_tests), "failing test")] if node.failing_tests else []
    seen = [f"edge last seen in a query log {iso(node.last_seen)}"] if node.last_seen else []
    name = f"#{numbers[node.id]} {node.type} {node.full_name}"
    return " | ".join([name, f"depth {node.depth}", *notes, *seen, *failing])


_PAGING = ("limit", "after")
"""A tool's page is as long as fits, and `offset` asks for the next."""
TOOLS = (
    Tool(lineage, "Trace lineage", GetLineage, omit=("edges", *_PAGING)),
    Tool(impact, "Find what depends on something", Impact, omit=("edges", "unowned", *_PAGING)),
)
