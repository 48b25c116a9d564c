"""Browse: a tree of the catalog, beside the list of what the chosen branch holds."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from starlette.responses import Response

from kg import NotFoundError
from kg.model.entities import ancestors
from kg.model.filters import ListScope
from kg.model.model import Model
from kg.model.search_syntax import filter_for
from kg.operations.browsing import (
    CountDbtProjects,
    GetEntityList,
    GetListedEntities,
    ListedEntity,
)
from kg.operations.view import View

from ..http.calls import Call
from ..http.parameters import Whole
from . import links, rendering
from .contents import USED_AS, Contents, FilteredList, ListPlace
from .wording import other_name

router = rendering.router()

GroupName = Literal[
    "services", "dbt", "others", "domains", "products", "glossaries", "tags", "teams"
]
_BRANCHES = 50
_OPTIONAL = ("dbt", "others")
"""The groups that the tree leaves out while they are empty."""


@dataclass(frozen=True, slots=True)
class TreeRoot:
    """A root of the tree."""

    name: GroupName
    title: str
    icon: str
    created: tuple[str, ...] = ()
    """The types that people create in it. It lists those of the first."""

    @property
    def path(self) -> str:
        return f"/browse/{self.name}"

    def address(self, key: str) -> str:
        """Of a branch, whose key is an entity's id or a dbt project's name."""
        return links.to(self.path, **{"in": key})

    def source(self, key: str, offset: int = 0) -> str:
        """The URL that a script loads the branches inside a branch from."""
        return links.to(f"{self.path}/branches", **{"in": key, "offset": offset or None})

    def scope(self, model: Model, key: str = "") -> ListScope:
        if self.name == "dbt":
            return ListScope(project=key)
        if key:
            return ListScope(under=key)
        return ListScope(outermost=self._types(model))

    def _types(self, model: Model) -> Collection[str]:
        if self.name == "others":
            assets = model.expand_targets(("asset",))
            return sorted(name for name in assets if not model.types[name].container)
        return self.created[:1] or model.services


GROUPS: dict[GroupName, TreeRoot] = {
    each.name: each
    for each in (
        TreeRoot("services", "Services", "service"),
        TreeRoot("dbt", "dbt projects", "model"),
        TreeRoot("others", "Other assets", "anything"),
        TreeRoot("domains", "Domains", "domain", ("domain",)),
        TreeRoot("products", "Data products", "product", ("dataProduct",)),
        TreeRoot("glossaries", "Glossaries", "term", ("glossary", "glossaryTerm")),
        TreeRoot("tags", "Tags", "tag", ("classification", "tag")),
        TreeRoot("teams", "Teams", "team", ("team", "user")),
    )
}


def group_of(type_name: str) -> GroupName:
    """Where in Browse a type that people create belongs."""
    return next(name for name, group in GROUPS.items() if type_name in group.created)


@dataclass(frozen=True, slots=True)
class TreeBranch:
    key: str
    name: str
    address: str
    holds: int
    icon: str
    platform: str | None = None
    """Shown in place of the icon."""
    note: str = ""
    """What tells a service from another of its name."""


@dataclass(frozen=True, slots=True)
class TreeLevel:
    """Some of the branches inside one branch."""

    group: TreeRoot
    key: str
    branches: list[TreeBranch]
    end: int
    """The offset of the next ones."""
    total: int
    opened: dict[str, "TreeLevel"] = field(default_factory=dict)
    """The level inside each branch that is open, by the branch's key."""


def level(
    view: View, group: TreeRoot, key: str = "", offset: int = 0, size: int = _BRANCHES
) -> TreeLevel:
    if group.name == "dbt" and not key:
        projects = [*CountDbtProjects().run(view).items()]
        shown = projects[offset : offset + size]
        branches = [TreeBranch(n, n, group.address(n), count, "model", "dbt") for n, count in shown]
        return TreeLevel(group, key, branches, offset + size, len(projects))
    found = GetEntityList(group.scope(view.model, key), size, offset).run(view)
    rows = found.rows if found.offset == offset else []
    return TreeLevel(group, key, [_branch(group, e) for e in rows], offset + size, found.total)


def _branch(group: TreeRoot, row: ListedEntity) -> TreeBranch:
    it, is_service = row.caption, "cg:Service" in row.entity.type.classes
    has_list = row.holds or it.type in USED_AS
    address = group.address(it.id) if has_list else links.entity(it.id)
    if not is_service:
        return TreeBranch(it.id, it.name, address, row.holds, it.kinds[0])
    note = ", ".join(filter(None, (it.kinds[0].removesuffix(" service"), other_name(row.entity))))
    return TreeBranch(it.id, it.name, address, row.holds, it.kinds[0], it.platform, note)


def _tree(view: View, chosen: TreeRoot, keys: list[str]) -> list[TreeLevel]:
    """The first level of each group. The chosen one is open along `keys`, from the outermost."""
    roots = [level(view, e, size=_BRANCHES if e is chosen else 1) for e in GROUPS.values()]
    current = next(each for each in roots if each.group is chosen)
    for key in keys:
        if chosen.name != "dbt" and all(each.key != key for each in current.branches):
            current.branches.extend(_branch(chosen, e) for e in GetListedEntities([key]).run(view))
        current = current.opened.setdefault(key, level(view, chosen, key))
    return [e for e in roots if e.total or e.group is chosen or e.group.name not in _OPTIONAL]


@router.get("/browse", role="reader", pool="projected")
def browse_all(call: Call) -> Response:
    return browse(call, "services")


@router.get("/browse/{group}", role="reader", pool="projected")
def browse(call: Call, group: GroupName, in_: str = "") -> Response:
    chosen, entity, keys, projects = GROUPS[group], None, [in_] * bool(in_), None
    place = ListPlace.of(call, chosen.path, {"in": in_} if in_ else {})
    with call.session.view() as view:
        if group == "dbt" and not in_:
            lists, projects = [], CountDbtProjects().run(view)
        elif group == "dbt":
            if in_ not in CountDbtProjects().run(view):
                raise NotFoundError(f'There is no dbt project "{in_}". Look for it in Browse.')
            scope, search = chosen.scope(view.model, in_), filter_for("project", in_)
            lists = [FilteredList(view, place, "contents", "Contents", scope, search)]
        elif in_:
            entity = view.find_entity(in_)
            if entity.is_edge:
                raise NotFoundError("That is an edge, which holds nothing. Open one of its ends.")
            keys = [each.id for each in (entity, *ancestors(entity, view.entity))][::-1]
            lists = Contents(view, entity, place).lists
        else:
            lists = [FilteredList(view, place, "contents", chosen.title, chosen.scope(view.model))]
        tree = _tree(view, chosen, keys)
    return rendering.page(
        call,
        "browse.html",
        group=chosen,
        tree=tree,
        keys=keys,
        entity=entity,
        lists=lists,
        projects=projects,
    )


@router.get("/browse/{group}/branches", role="reader", pool="projected")
def branches(call: Call, group: GroupName, in_: str = "", offset: Whole = 0) -> Response:
    """The items that a script puts into the tree when a branch is opened."""
    with call.session.view() as view:
        found = level(view, GROUPS[group], in_, offset)
    return rendering.page(call, "branches.html", level=found)
