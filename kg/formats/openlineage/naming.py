"""Which entity of the catalog an OpenLineage job or dataset is, also across renames.

A key is a job's or a dataset's namespace and name, as one text. Several keys may mean one entity,
such as a table's path and its name in a metastore.
"""

from collections import defaultdict
from collections.abc import Iterator

from kg.findings import Finding, Origin
from kg.formats.openlineage import lifecycle
from kg.formats.source_state import SourceStates
from kg.model import names
from kg.model.entities import Entity
from kg.model.foreign import namespaces, platforms
from kg.model.foreign.names import OPENLINEAGE, ForeignName, Naming
from kg.model.foreign.resolver import Resolver
from kg.model.records import Reading, Renaming
from kg.model.structure import Document


class DatasetNamer:
    """Call `apply_renames` once all events have been added, and before any other method."""

    def __init__(self, states: SourceStates, resolver: Resolver) -> None:
        self._states = states
        self._resolver = resolver
        self._lookup = Resolver(resolver.directory)
        """For names that are only looked up. It binds no location to a service."""
        self._foreign_names: dict[str, ForeignName] = {}
        self._being_renamed: dict[str, Naming] = {}
        """By the key of its new name, an entity under the name that it still has."""
        self._renamed_ids: set[str] = set()
        """An entity is renamed at most once in a write."""
        self._freed_keys: set[str] = set()
        """The keys that stop meaning their stored entity in this write."""
        self._keys_in_write: dict[str, list[str]] = defaultdict(list)
        """The keys that this write touches, by the entity's reference, as in `_all_keys`."""
        self._all_keys: dict[str, list[str]] = {}

    def apply_renames(self) -> Iterator[Reading]:
        """Follows the renames, and opens each other state whose records this write changes."""
        self._resolve_names()
        for key, origin in list(self._states.touched.items()):
            yield from self._resolve_reused_name(key, origin)
        for key, origin in list(self._states.touched.items()):
            yield from self._follow_rename(key, origin)
        for key in self._states.touched:
            self._keys_in_write[self.of(key).reference].append(key)
        self._open_affected_states()

    def of(self, key: str) -> Naming:
        """The entity of a dataset, or the pipeline of a job."""
        return self._being_renamed.get(key) or self._resolver.resolve(self._foreign_name(key))

    def keys(self, key: str) -> list[str]:
        """This key, and the source's other keys for the same dataset."""
        reference = self.of(key).reference
        if reference not in self._all_keys:
            entity = self._stored(key)
            stored = self._stored_keys(entity.id) if entity else []
            same = (k for k in stored if self._states[k] and self.of(k).reference == reference)
            self._all_keys[reference] = [*self._keys_in_write[reference], *same]
        return [*dict.fromkeys([key, *self._all_keys[reference]])]

    def is_gone(self, key: str) -> bool:
        """Whether a dataset does not exist, by the latest news under any of its keys."""
        state = self._states[key]
        if is_job(state):
            return False
        if lifecycle.is_ephemeral(state):
            return True
        states = [self._states[each] for each in self.keys(key)]
        never_existed = all("foretold" in each for each in states) and "lifecycle" not in state
        return never_existed or not max(map(lifecycle.latest, states)).exists

    def is_stored(self, key: str) -> bool:
        return key not in self._freed_keys and self._stored(key) is not None

    def is_recreated(self, key: str) -> bool:
        """Whether this source has seen the dataset since another source dropped it."""
        own, *others = self._states.every(key)
        drops = [each["dropped"] for each in others if "dropped" in each]
        return bool(drops) and lifecycle.latest(own).time >= max(drops)

    def folder(self, key: str) -> str | None:
        """If a path is taken for a table, the container that another tool has for that path."""
        state = self._states[key]
        path = namespaces.dataset(state["namespace"], state["name"])
        if path.type == self.of(key).type:
            return None
        found = self._lookup.stored(self._lookup.resolve(path._replace(text="")))
        if found is None or found.deleted or self._is_only_ours(found):
            return None
        return found.typed_name

    def _resolve_names(self) -> None:
        for key in self._states.touched:
            self.of(key)
        # If one of an entity's keys now means something else, its other keys may have to follow.
        for entity_id in self._resolver.corrected:
            for key in self._stored_keys(entity_id):
                if any(self._states.every(key)):
                    self.of(key)

    def _follow_rename(self, key: str, origin: Origin) -> Iterator[Reading]:
        """Gives the entity of a dataset's last former name the new name, if that is safe."""
        state, new = self._states[key], self.of(key)
        former_keys = [each for each in lifecycle.former_names(state) if self._states[each]]
        if not former_keys or lifecycle.is_gone(state) or self._stored(key):
            return
        old_key = former_keys[-1]
        entity = self._stored(old_key)
        if entity and lifecycle.is_gone(self._states[old_key]) and self._may_rename(entity, new):
            lifecycle.note_renamed(self._states.open(old_key, origin))
            self._renamed_ids.add(entity.id)
            # Until the rename is stored, only the former name leads to the entity.
            self._being_renamed[key] = new._replace(full_name=entity.full_name)
            yield Renaming(entity.id, self._states.source, names.split(new.full_name)[-1])
            message = f"it is the new name of {entity.full_name}."
            yield Finding(message, "", new.full_name, new.type).at(origin)

    def _may_rename(self, entity: Entity, new: Naming) -> bool:
        """The type and container must stay, and no other tool may know the old name."""
        return (
            not entity.deleted
            and entity.type.name == new.type
            and names.split(entity.full_name)[:-1] == names.split(new.full_name)[:-1]
            and entity.id not in self._renamed_ids
            and self._is_only_ours(entity)
        )

    def _resolve_reused_name(self, key: str, origin: Origin) -> Iterator[Renaming]:
        """A renamed entity answers to both names. If the old one is used again, it keeps one.

        After a swap or a rename back, it returns to the old name. Otherwise it keeps the new name,
        and the old one is freed for a new entity.
        """
        state = self._states[key]
        if not lifecycle.is_reused(state):
            return
        is_swap = lifecycle.is_swap(state)
        del state["renamed"]
        entity = self._stored(key)
        if entity is None or entity.id in self._renamed_ids:
            return
        self._renamed_ids.add(entity.id)
        keys = [each for each in self._stored_keys(entity.id) if self._states[each]]
        is_renamed_back = any(each in keys for each in lifecycle.former_names(state))
        returns = (is_swap or is_renamed_back) and not lifecycle.is_gone(state)
        name = self._own_name(key) if returns else names.split(entity.full_name)[-1]
        freed = [each for each in keys if self._own_name(each).casefold() != name.casefold()]
        for each in keys:
            self._states.open(each, origin).pop("renamed", None)
            if returns or each in freed:
                self._resolver.free(self._foreign_name(each))
        self._freed_keys.update(freed)
        yield Renaming(entity.id, self._states.source, name, tuple(map(self._own_name, freed)))

    def _open_affected_states(self) -> None:
        waiting, seen = list(self._states.touched.items()), set(self._states.touched)
        for key, origin in waiting:
            for other in self._affected_by(key):
                self._states.open(other, origin)
                if other not in seen:
                    seen.add(other)
                    waiting.append((other, origin))

    def _affected_by(self, key: str) -> Iterator[str]:
        """Edges lead past a dropped dataset, so its readers depend on its writers' inputs."""
        state = self._states[key]
        for output in state.get("outputs", ()):
            if lifecycle.is_gone(self._states[output]):
                yield from lifecycle.neighbours(self._states, output)
        keys = [] if is_job(state) else self.keys(key)
        if any(lifecycle.is_gone(self._states[each]) for each in keys):
            for each in keys:
                yield each
                yield from lifecycle.neighbours(self._states, each)

    def _foreign_name(self, key: str) -> ForeignName:
        """A key's name, from all sources' states, as a key means the same whoever sends it."""
        if key not in self._foreign_names:
            states = [*filter(None, self._states.every(key))]
            if is_job(states[0]):
                # Only a job's own events tell whether it is a task, and only they bring runs.
                job = next((each for each in states if each["runs"]), states[0])
                self._foreign_names[key] = pipeline_and_task(job)[0]
            else:
                self._foreign_names[key] = _dataset_name(states)._replace(text=key)
        return self._foreign_names[key]

    def _own_name(self, key: str) -> str:
        """The last part of a key's name."""
        return names.printable(self._foreign_name(key).path[-1])

    def _stored(self, key: str) -> Entity | None:
        return self._resolver.stored(self.of(key))

    def _stored_keys(self, entity_id: str) -> list[str]:
        known = self._resolver.directory.identities.names_of(entity_id)
        return [each.text for each in known if each.tool == OPENLINEAGE]

    def _is_only_ours(self, entity: Entity) -> bool:
        return self._resolver.is_told_only_by(entity, [OPENLINEAGE])


def _dataset_name(states: list[Document]) -> ForeignName:
    """A path that has a symlink to a table is that table. A metastore's name is preferred."""
    own = namespaces.dataset(states[0]["namespace"], states[0]["name"])
    if own.type != "container":
        return own
    tables = [
        (link["namespace"], link["name"])
        for state in states
        for link in facet(state, "symlinks").get("identifiers", ())
        if link["name"] and link.get("type", "").upper() == "TABLE"
    ]
    in_metastores = [t for t in tables if t[0] and namespaces.dataset(*t).type == "table"]
    return namespaces.table(*min(in_metastores or tables)) if tables else own


def pipeline_and_task(job: Document) -> tuple[ForeignName, str | None]:
    """The job `a.b` is the task `b` if its parent is the job `a`. Any other job is a pipeline."""
    namespace, name, task = job["namespace"], job["name"], None
    parent = facet(job, "parent").get("job", {})
    if parent.get("namespace") == namespace and name[:-1].startswith(f"{parent['name']}."):
        name, task = parent["name"], names.printable(name.removeprefix(f"{parent['name']}."))
    platform = platforms.named(facet(job, "jobType").get("integration", ""))
    orchestrator = platform.name if platform.holds == "pipeline" else None
    return namespaces.job(namespace, name, orchestrator), task


def is_job(state: Document) -> bool:
    return "runs" in state


def facet(state: Document, name: str) -> Document:
    """The latest facet of this name. Each is stored as a pair of its time and its content."""
    content: Document = state.get("facets", {}).get(name, (0, {}))[1]
    return content
