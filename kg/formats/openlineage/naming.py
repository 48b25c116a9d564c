"""Which entity the key of a state means, and whether that exists."""

from collections import defaultdict
from collections.abc import Iterator

from kg.findings import Finding, Origin
from kg.formats.openlineage import lifecycle
from kg.formats.source_state import SourceStates
from kg.model import names
from kg.model.foreign import namespaces, platforms
from kg.model.foreign.names import OPENLINEAGE, ForeignName, Naming
from kg.model.foreign.resolver import Resolver
from kg.model.records import Reading, Renaming
from kg.model.structure import Document


class Namer:
    """Call `settle` once all events have been added, and before anything else."""

    def __init__(self, states: SourceStates, resolver: Resolver) -> None:
        self._states = states
        self._resolver = resolver
        self._reading = Resolver(resolver.directory)
        """For names that are only looked up, and whose locations are not to be bound."""
        self._names: dict[str, ForeignName] = {}
        self._meant: dict[str, Naming] = {}
        """The keys whose entity is being renamed."""
        self._settled: set[str] = set()
        """The ids of the entities whose names this write changes."""
        self._freed: set[str] = set()
        """The keys that this write parts from their entity."""
        self._written: dict[str, list[str]] = defaultdict(list)
        """By reference, the keys of this write."""
        self._keys: dict[str, list[str]] = {}

    def of(self, text: str) -> Naming:
        """A job's is its pipeline's."""
        return self._meant.get(text) or self._resolver.resolve(self._name(text))

    def _name(self, text: str) -> ForeignName:
        if text not in self._names:
            every = [*filter(None, self._states.every(text))]
            if "runs" in every[0]:  # Only a job's own events tell whether it is a task.
                self._names[text] = place_of(next((e for e in every if e["runs"]), every[0]))[0]
            else:
                self._names[text] = _dataset(every)._replace(text=text)
        return self._names[text]

    def keys(self, text: str) -> list[str]:
        """All that this source has for the same dataset, such as its path and its table's name."""
        naming = self.of(text)
        if naming.reference not in self._keys:
            stored = self._resolver.stored(naming)
            known = self._known(stored.id) if stored else []
            same = (k for k in known if self._states[k] and self.of(k)[-2:] == naming[-2:])
            self._keys[naming.reference] = [*self._written[naming.reference], *same]
        return [*dict.fromkeys([text, *self._keys[naming.reference]])]

    def is_gone(self, text: str) -> bool:
        state = self._states[text]
        if "runs" in state:
            return False
        if lifecycle.is_ephemeral(state):
            return True
        every = [self._states[key] for key in self.keys(text)]
        is_foretold = all("foretold" in each for each in every) and "lifecycle" not in state
        return is_foretold or not max(map(lifecycle.latest, every)).exists

    def folder(self, text: str) -> str | None:
        """For a path that is a table, the container that another tool has made of that path."""
        state = self._states[text]
        path = namespaces.dataset(state["namespace"], state["name"])
        if path.type == self.of(text).type:
            return None
        found = self._reading.stored(self._reading.resolve(path._replace(text="")))
        if found is None or found.deleted or self._resolver.is_told_only_by(found, [OPENLINEAGE]):
            return None
        return found.typed_name

    def is_stored(self, text: str) -> bool:
        return text not in self._freed and self._resolver.stored(self.of(text)) is not None

    def is_made_anew(self, text: str) -> bool:
        """Whether this source has seen it since another dropped it."""
        own, *others = self._states.every(text)
        drops = [each["dropped"] for each in others if "dropped" in each]
        return bool(drops) and lifecycle.latest(own).time >= max(drops)

    def _known(self, entity_id: str) -> list[str]:
        known = self._resolver.directory.identities.names_of(entity_id)
        return [each.text for each in known if each.tool == OPENLINEAGE]

    def settle(self) -> Iterator[Reading]:
        """Follows renames, and opens the other states whose records this write changes."""
        states = self._states
        for text in states.touched:
            self.of(text)
        # An entity whose name is now read otherwise moves with all its names, and so whole.
        for text in (k for each in self._resolver.corrected for k in self._known(each)):
            if any(states.every(text)):
                self.of(text)
        for text, origin in list(states.touched.items()):
            yield from self._reuse(text, origin)
        for text, origin in list(states.touched.items()):
            yield from self._rename(text, origin)
        for text in states.touched:
            self._written[self.of(text).reference].append(text)
        waiting, seen = list(states.touched.items()), set(states.touched)
        for text, origin in waiting:
            for other in self._affected(text):
                states.open(other, origin)
                waiting += [] if other in seen else [(other, origin)]
                seen.add(other)

    def _affected(self, text: str) -> Iterator[str]:
        """Edges lead past a dataset that has gone, so its readers follow what its writers say."""
        state = self._states[text]
        for output in state.get("outputs", ()):
            if lifecycle.is_gone(self._states[output]):
                yield from lifecycle.neighbours(self._states, output)
        keys = [] if "runs" in state else self.keys(text)
        if any(lifecycle.is_gone(self._states[key]) for key in keys):
            for key in keys:
                yield key
                yield from lifecycle.neighbours(self._states, key)

    def _rename(self, text: str, origin: Origin) -> Iterator[Reading]:
        """Only if the new name is new in the same container, and no other tool has the entity."""
        state, new = self._states[text], self.of(text)
        formers = [each for each in lifecycle.former_names(state) if self._states[each]]
        if not formers or lifecycle.is_gone(state) or self._resolver.stored(new):
            return
        old, parts = self._states[formers[-1]], names.split(new.full_name)
        entity = self._resolver.stored(self.of(formers[-1]))
        if (
            entity
            and lifecycle.is_gone(old)
            and not entity.deleted
            and (entity.type.name, names.split(entity.full_name)[:-1]) == (new.type, parts[:-1])
            and entity.id not in self._settled
            and self._resolver.is_told_only_by(entity, [OPENLINEAGE])
        ):
            self._states.open(formers[-1], origin)["renamed"] = old["lifecycle"]
            self._settled.add(entity.id)
            # Until the rename is stored, only the former name leads to the entity.
            self._meant[text] = new._replace(full_name=entity.full_name)
            yield Renaming(entity.id, self._states.source, parts[-1])
            message = f"it is the new name of {entity.full_name}."
            yield Finding(message, "", new.full_name, new.type).at(origin)

    def _reuse(self, text: str, origin: Origin) -> Iterator[Renaming]:
        """A former name is in use again, so the entity keeps only one of its names.

        In a swap, or by a rename back, that is the former one.
        """
        state = self._states[text]
        if "renamed" not in state or not lifecycle.is_reused(state):
            return
        time = state.pop("renamed")[0]
        if (entity := self._resolver.stored(self.of(text))) is None or entity.id in self._settled:
            return
        self._settled.add(entity.id)
        keys = [key for key in self._known(entity.id) if self._states[key]]
        is_swap = lifecycle.latest(state).time - time < lifecycle.SWAP
        is_back = is_swap or any(key in keys for key in lifecycle.former_names(state))
        is_back = is_back and not lifecycle.is_gone(state)
        name = self._last_part(text) if is_back else names.split(entity.full_name)[-1]
        freed = [key for key in keys if self._last_part(key).casefold() != name.casefold()]
        for key in keys:
            self._states.open(key, origin).pop("renamed", None)
            if is_back or key in freed:
                self._resolver.free(self._name(key))
        self._freed.update(freed)
        yield Renaming(entity.id, self._states.source, name, (*map(self._last_part, freed),))

    def _last_part(self, text: str) -> str:
        return names.printable(self._name(text).path[-1])


def _dataset(states: list[Document]) -> ForeignName:
    """A path that has a table's symlink is that table, by its metastore's name if any."""
    own = namespaces.dataset(states[0]["namespace"], states[0]["name"])
    links = [
        (link["namespace"], link["name"])
        for each in states
        for link in facet(each, "symlinks").get("identifiers", ())
        if link["name"] and link.get("type", "").upper() == "TABLE" and own.type == "container"
    ]

    def doubt(link: tuple[str, str]) -> tuple[object, ...]:
        return not link[0] or namespaces.dataset(*link).type != "table", link

    return namespaces.table(*min(links, key=doubt)) if links else own


def place_of(job: Document) -> tuple[ForeignName, str | None]:
    """A job whose name goes on from its parent's is a task of that. Any other is a pipeline."""
    namespace, name, task = job["namespace"], job["name"], None
    parent = facet(job, "parent").get("job", {})
    if parent.get("namespace") == namespace and name[:-1].startswith(f"{parent['name']}."):
        name, task = parent["name"], names.printable(name[len(parent["name"]) + 1 :])
    platform = platforms.named(facet(job, "jobType").get("integration", ""))
    return namespaces.job(
        namespace, name, platform.name if platform.holds == "pipeline" else None
    ), task


def facet(state: Document, name: str) -> Document:
    return state.get("facets", {}).get(name, (0, {}))[1]  # type: ignore[no-any-return]
