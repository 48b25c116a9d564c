"""Tells the files of another target from those in which a few models have moved.

dbt's files do not name their target, so it is told by where the tables are built.
"""

import shlex
from collections.abc import Mapping

from kg.formats.dbt import nodes
from kg.formats.dbt.nodes import TablePath, folded, setting
from kg.model import names
from kg.model.structure import Document

_FEW = 3


def is_another(built: Mapping[str, Document], before: Mapping[str, TablePath]) -> bool:
    """`built` are a project's models, seeds and snapshots, and `before` is where they were."""
    # Up to dbt 1.5, a deferred node is a copy of production's.
    own = {key: node for key, node in built.items() if not node.get("deferred")}
    old = {key: folded(path) for key, path in before.items()}
    new = {key: folded(nodes.path(node)) for key, node in own.items()}
    both = [key for key in new if key in old]
    if not both:
        schemas = {path[:2] for path in old.values()}
        return bool(old and built) and schemas.isdisjoint(path[:2] for path in new.values())
    moved = {key for key in both if old[key][:2] != new[key][:2]}
    unexplained = {key for key in moved if not _is_configured(own[key], old[key], new[key])}
    is_anchored = any(_follows_target(own[key]) for key in both if key not in moved)
    prefixed = [key for key in both if _has_affix(own[key], old[key][2], new[key][2])]
    half = len(both) / 2
    return (
        bool(unexplained and not is_anchored)
        or len(unexplained) > half
        or len(moved) > max(half, _FEW)
        or len(prefixed) > max(half, 1)
    )


def _custom(node: Document, key: str) -> str:
    return str(setting(node, key) or setting(node, f"target_{key}") or "").casefold()


def _is_configured(node: Document, old: TablePath, new: TablePath) -> bool:
    """Whether a new `database` or `schema` setting, the same for all targets, has moved it."""
    written = node.get("unrendered_config") or {}
    return all(
        was == now
        or (
            _custom(node, key) in now
            and not was.endswith(_custom(node, key))
            and "target" not in str(written.get(key))
        )
        for key, was, now in zip(("database", "schema"), old, new, strict=False)
    )


def _follows_target(node: Document) -> bool:
    """Whether another target would have built it elsewhere."""
    return not _custom(node, "database") and _custom(node, "schema") != folded(nodes.path(node))[1]


def _has_affix(node: Document, old: str, new: str) -> bool:
    """Some projects keep their targets in one schema, under names such as `alice_orders`."""
    return old != new and (old in new or new in old) and _custom(node, "alias") != new


def refusal(
    project: str, source: str, built: Mapping[str, Document], before: Mapping[str, TablePath]
) -> str:
    shown = ""
    for key, node in built.items():
        if key in before and folded(before[key]) != folded(path := nodes.path(node)):
            was = names.join(before[key])
            shown = f"It builds {names.join(path)}, where the catalog has {was}. "
            break
    return (
        f"this is from another target of the project {project}, so none of it was stored. {shown}"
        "To load it apart, add --service NAME. If production has moved, add --moved. If the "
        f"catalog has the wrong target, first run: catagraph sources remove {shlex.quote(source)}"
    )


def names_elsewhere(text: object, node: Document) -> bool:
    """Whether SQL, or a relation's name, has this node's table in another schema instead."""
    relation = str(node.get("relation_name") or "")
    if not isinstance(text, str) or "." not in relation or relation in text:
        return False
    return f".{relation.rpartition('.')[2]}" in text


def is_entry_of(entry: Document, node: Document) -> bool:
    """Whether an entry of `catalog.json` is of the table that its node has now."""
    told = (entry["metadata"].get(key) for key in ("database", "schema", "name"))
    has = (node.get("database"), node.get("schema"), nodes.alias(node))
    return all(
        not (one and other) or _bare(one) == _bare(other)
        for one, other in zip(told, has, strict=True)
    )


def _bare(part: object) -> str:
    return str(part).strip('"`[]').casefold()
