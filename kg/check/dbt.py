"""What a dbt manifest would change. It was built for another target, maybe with no catalog.json."""

from collections import defaultdict
from contextlib import closing, suppress
from graphlib import TopologicalSorter

from kg.check import dbt_columns, dbt_nodes
from kg.check.changes import (
    ANY_COLUMN,
    ChangeSet,
    ColumnUse,
    Consumer,
    Loss,
    Revision,
    folded,
    is_complete,
)
from kg.check.dbt_columns import (
    ColumnChange,
    StoredModel,
    UnknownColumnsError,
    has_current_sql,
)
from kg.check.dbt_metrics import LayerComparison
from kg.check.dbt_nodes import BUILT, Match, StoredNodes, moved, path_in
from kg.findings import Finding, Origin
from kg.formats.dbt import UnreadManifest, manifest
from kg.formats.dbt.nodes import MALFORMED, milliseconds, parents, seed_checksum, words
from kg.formats.dbt.stored import CATALOG_COMMAND, CATALOG_PART
from kg.ledger.ledger import Ledger
from kg.model import identity, names
from kg.model.contracts import Layout, columns_in
from kg.model.entities import Entity
from kg.model.finder import Subject
from kg.model.foreign.resolver import Resolver
from kg.model.records import Record, Rejection
from kg.model.structure import Document
from kg.sql import lineage as sql_lineage

_FEWEST_ALIASED = 3
"""If at least this many tables all have new names, the target probably renames them."""
_FROM_DATA = (
    "The model may take its columns from the data. If the tables that it reads were built with "
    "--empty, build them with rows."
)


def _has_old_catalog(unread: UnreadManifest) -> bool:
    with suppress(*MALFORMED):
        found, own = (unread.catalog or {})["metadata"], unread.data["metadata"]
        is_earlier = milliseconds(found["generated_at"]) < milliseconds(own["generated_at"])
        return is_earlier and found["invocation_id"] != own["invocation_id"]
    return False


class ManifestComparison:
    def __init__(self, changes: ChangeSet, unread: UnreadManifest, service: str | None) -> None:
        self._changes, self._ledger, self._origin = changes, changes.ledger, Origin(unread.file)
        self._service = service
        with closing(Ledger(None)) as empty:  # Its table names must not match stored ones.
            given = (unread.file, None, service, Resolver(empty))
            self._project = project = manifest.project(unread.data, unread.catalog, *given)
            self._paths = {key: path_in(naming.path) for key, naming in project.namings.items()}
            self._nodes = StoredNodes(changes, project.name, [*self._paths], service)
            self._matches = self._nodes.matches(self._paths)
            self._built = {k: match for k, match in self._matches.items() if k in project.built}
            both = (*self._paths.values(), *(each.path for each in self._nodes.stored.values()))
            places = {part for path in both for part in path[:2]}
            self._models = {
                key: StoredModel(self._ledger, project, key, match.entity, places)
                for key, match in self._built.items()
            }
            for node in project.built.values():
                if isinstance(sql := node.get("compiled_code"), str):
                    node["compiled_code"] = dbt_columns.with_all_rows(sql)
            project.queries.leftovers = unread.leftovers
            project.recall(self._ledger, self._nodes.sources)
            self._from_data = self._keep_sql_from_data()
            project.assume(self._columns_of_inputs())
            self._readings = list(project.readings())
        self._entities = {
            project.namings[key].reference: match.entity for key, match in self._matches.items()
        }
        self._stored_by_id = {match.entity.id: match for match in self._nodes.stored.values()}
        self._stored_by_name: dict[tuple[str, ...], list[Match]] = defaultdict(list)
        for match in self._stored_by_id.values():
            self._stored_by_name[folded(match.path[-1:])].append(match)
        self._has_old_catalog = _has_old_catalog(unread)
        self._parents: dict[str, set[str]] = defaultdict(set)
        """The ids of the stored tables that each of its tables reads."""

    def _keep_sql_from_data(self) -> set[str]:
        """Gives production's SQL to the models that only this build's rows can have changed.

        A model that takes its columns from the data loses them in a build with `--empty`, and so
        do the models after it. Returns the unique ids of all those.
        """
        project, same, found = self._project, set[str](), set[str]()
        with suppress(*MALFORMED):
            if not any(map(project.queries.is_from_data, self._models)):
                return set()
            above = {key: project.declared(key) - {key} for key in self._matches}
            for key in TopologicalSorter(above).static_order():
                if key not in self._matches or not (above[key] <= same and self._keeps_name(key)):
                    continue
                if key not in self._models or self._models[key].has_same_code:
                    same.add(key)
                    if above[key] & found or project.queries.is_from_data(key):
                        found.add(key)
                        project.nodes[key] |= {"compiled_code": None, "compiled_sql": None}
        return found

    def _columns_of_inputs(self) -> dict[str, list[str]]:
        """What a `*` over a source or a seed stands for, unless that is now another table."""
        return {
            key: [column["name"] for column in match.entity.document.get("columns", ())]
            for key, match in self._matches.items()
            if key.startswith(("source.", "seed."))
            and self._keeps_name(key)
            and is_complete(match.entity, self._ledger.statements(match.entity.id))
        }

    def _is_changed(self, key: str) -> bool:
        with suppress(*MALFORMED):
            return key not in self._models or self._models[key].is_changed
        return True

    def _keeps_name(self, key: str) -> bool:
        return folded(self._matches[key].path[2:]) == folded(self._paths[key][2:])

    def compare(self) -> None:
        changes = self._changes
        if not self._nodes.stored:
            where = f"the service {self._service}" if self._service else "the catalog"
            self._add_unchecked_project(
                f"{where} does not have the project {self._project.name}. Ingest its manifest "
                "from production, give that as --base, or accept a new project with --waive."
            )
        rejected = [each.finding for each in self._readings if isinstance(each, Rejection)]
        changes.unchecked += rejected
        records = [each for each in self._readings if isinstance(each, Record)]
        edges = [each for each in records if each.body["entityType"] == "lineage"]
        stated = [each for source in self._nodes.sources for each in changes.stated_by(source)]
        layer = LayerComparison(changes, self._project, self._nodes.sources, stated)
        self._edges(edges, [] if rejected else stated, layer.unresolved)
        for key in sorted(self._project.built):
            with suppress(*MALFORMED):
                self._undeclared_uses(key)
        self._tables()
        self._new_models()
        tables = [each for each in records if each.body["entityType"] == "table" and each.names]
        self._columns(tables)
        dropped = defaultdict(list)
        for each in (e.subject for e in changes.losses if e.change == "dropped" and e.subject.path):
            dropped[each.entity.id].append(each)
        for record in (each for each in tables if each.part != CATALOG_PART):
            with suppress(*MALFORMED):
                self._hidden_uses(record.names[0].text, dropped)
        self._tests()
        if not rejected:
            layer.compare(records, {key: match.entity for key, match in self._matches.items()})

    def _columns(self, tables: list[Record]) -> None:
        found = {r.names[0].text: r.body for r in tables if r.part == CATALOG_PART}
        declared = {r.names[0].text: r.body for r in tables if r.part != CATALOG_PART}
        stored = {self._project.namings[k].full_name: m.entity for k, m in self._matches.items()}
        for key in (each for each in declared if each in self._models):
            entity = self._matches[key].entity
            try:
                in_warehouse = found.get(key) if self._is_catalog_current(key) else None
                change = self._models[key].compare(declared[key], in_warehouse, stored)
            except UnknownColumnsError as error:
                self._unknown_columns(key, str(error))
            except MALFORMED as error:
                self._add_unchecked(
                    entity, f"its node is not as dbt writes it ({error!r}). Run dbt parse."
                )
            else:
                if change.is_partial:
                    cure = f"Run {CATALOG_COMMAND} in production too."
                    self._unknown_columns(key, f"its former columns are not all known. {cure}")
                why = [_FROM_DATA] if self._project.queries.is_from_data(key) else []
                self._changes.compare(entity, change.old, change.new, *why, roughly=change.is_rough)
                self._uncompared_types(entity, change)
                self._revise(entity, change, declared[key])

    def _is_catalog_current(self, key: str) -> bool:
        """A catalog.json from an earlier run says nothing about a model that has changed."""
        if key in self._from_data:
            return False
        is_built = key.startswith("seed.") or has_current_sql(self._project, key)
        return not self._is_changed(key) or (is_built and not self._has_old_catalog)

    def _unknown_columns(self, key: str, message: str) -> None:
        """Nothing tells whether a seed with no hash has changed, so that is only a warning."""
        entity = self._matches[key].entity
        if key.startswith("seed.") and not seed_checksum(self._project.nodes[key]):
            message = f"dbt gives no hash of its content, and {message}"
            self._changes.unrelated_warnings.append(self._finding(entity, message))
        else:
            self._add_unchecked(entity, message)

    def _uncompared_types(self, entity: Entity, change: ColumnChange) -> None:
        for path in columns_in(entity, entity.document):
            if len(path) > 1 or path[0].casefold() not in change.untyped:
                continue
            subject, is_new_known = Subject(entity, path), change.new.get(folded(path)) != {}
            message = "it is computed otherwise now, and its " + (
                f"former type is not known. Run {CATALOG_COMMAND} in production too."
                if is_new_known
                else f"new type is not known. Run dbt build and {CATALOG_COMMAND}."
            )
            finding = Finding(message, "", subject.full_name, "column").at(self._origin)
            if is_new_known:
                self._changes.warnings.append(finding)
            else:
                self._changes.possible_losses.append((Loss(subject, "narrowed"), finding))

    def _new_models(self) -> None:
        project = self._project
        for key in project.built.keys() - self._matches.keys() if self._nodes.stored else ():
            if key.startswith("model.") and not has_current_sql(project, key):
                message = "it is new, and has no compiled SQL. Run dbt compile."
                self._changes.unchecked.append(Finding(message, "", key).at(self._origin))

    def _revise(self, entity: Entity, change: ColumnChange, declared: Document) -> None:
        """A model's constraints are those that its project declares."""
        statements = (
            s for s in self._ledger.statements(entity.id) if s.source in self._nodes.sources
        )
        former = next((s.body for s in statements if s.lists and "dataModel" in s.body), {})
        before, after = (
            Layout(columns).constrained_as(Layout.of(entity, body))
            for columns, body in ((change.old, former), (change.new, declared))
        )
        cure = f"Run {CATALOG_COMMAND}, or enforce a dbt contract on the model."
        self._changes.revisions.append(Revision(entity, before, after, cure))

    def _undeclared_uses(self, key: str) -> None:
        """Records the tables that a model's SQL names without `ref`. They follow no rename."""
        changes, project = self._changes, self._project
        if not ((traced := project.traced(key)) and traced.problems):
            return
        written = {*map(folded, sql_lineage.tables(project.queries.sql[key], project.adapter))}
        end = self._matches[key].entity if key in self._matches else None
        named = (each for path in written for each in self._stored_by_name.get(path[-1:], ()))
        tables = {match.entity.id: match for match in named}
        for edge in self._ledger.referring(end.id, ["lineage"], fields_only=False) if end else ():
            if start := self._ledger.entity(edge.end_ids[0]):
                path = tuple(names.split(start.full_name)[1:])
                tables[start.id] = self._stored_by_id.get(start.id) or Match(start, path)
        for declared in {key, *project.declared(key)} & self._matches.keys():
            tables.pop(self._matches[declared].entity.id, None)
        for _, match in sorted(tables.items()):
            path = folded(match.path)
            if written.isdisjoint((path, path[1:], path[2:])):
                continue
            changes.link(match.entity, end, end.full_name if end else key, {}, is_changed=True)
            if end:
                changes.set_use(match.entity, end, ANY_COLUMN)
                changes.refs.discard(identity.edge_id(match.entity.id, end.id))

    def _hidden_uses(self, key: str, dropped: dict[str, list[Subject]]) -> None:
        """`dropped` has the columns that each table loses, by its id."""
        changes, project = self._changes, self._project
        entity = self._matches[key].entity if key in self._matches else None
        name, traced = entity.full_name if entity else key, project.traced(key)
        above = self._parents[project.namings[key].reference]
        lost_above = [each for parent in sorted(above) for each in dropped.get(parent, ())]
        needed = (
            dbt_nodes.used_from_parents(self._ledger, project, key, entity) if lost_above else set()
        )
        used = [each for each in lost_above if each.path[0].lower() in needed]
        for parent in {each.entity.id: each.entity for each in used}.values():
            use = ColumnUse(frozenset(folded(c.path[:1]) for c in used if c.entity.id == parent.id))
            changes.consumers[parent.id].append(Consumer(entity, name, use))
            if entity:
                changes.set_use(parent, entity, use)
        if traced and traced.missing and self._is_changed(key):
            self._unknown_names(key, entity, traced.missing)
        if entity is None:
            return
        own = ColumnUse(
            frozenset((each,) for each in dbt_nodes.used_by_settings(project.nodes[key]))
        )
        changes.consumers[entity.id].append(Consumer(entity, name, own))
        if traced and traced.problems:
            gone = project.unfound(key) & dbt_nodes.used_before(self._ledger, entity)
            if gone := gone - {each.path[0].lower() for each in lost_above}:
                detail = f"Its SQL reads what is no longer there: {', '.join(sorted(gone))}."
                changes.losses.append(Loss(Subject(entity), "broken", (detail,)))

    def _tests(self) -> None:
        """A test that reads a dropped column fails the build, and dbt skips what follows it."""
        lost = defaultdict(set)
        for each in (e.subject for e in self._changes.losses if e.change == "dropped"):
            lost[each.entity.id].add(folded(each.path))
        tests = {k: n for k, n in self._project.nodes.items() if k.startswith("test.")}
        for key, node in tests.items():
            with suppress(*MALFORMED):
                for parent in self._matches.keys() & parents(node):
                    table = self._matches[parent].entity.id
                    read = {(name,) for name in dbt_nodes.used_by_test(node, parent)}
                    if used := read & lost[table]:
                        consumer = Consumer(None, key, ColumnUse(frozenset(used)), "data test")
                        self._changes.consumers[table].append(consumer)

    def _unknown_names(self, key: str, entity: Entity | None, missing: set[str]) -> None:
        """Warns of unknown columns. A source may have gained one since it was last seen."""
        sql = entity.document.get("dataModel", {}).get("sql", "") if entity else ""
        dropped = {e.subject.path[0].lower() for e in self._changes.losses if e.subject.path}
        if new := sorted(missing - dropped - words(sql)):
            message = (
                f"its SQL now reads {', '.join(new)}, which none of its tables is known to have. "
                f"Correct that, or run dbt build and {CATALOG_COMMAND}."
            )
            new_model = Finding(message, "", key).at(self._origin)
            self._changes.warnings.append(self._finding(entity, message) if entity else new_model)

    def _finding(self, entity: Entity, message: str) -> Finding:
        return Finding(message, "", entity.full_name, "table").at(self._origin)

    def _add_unchecked(self, entity: Entity, message: str) -> None:
        self._changes.unchecked.append(self._finding(entity, message))

    def _add_unchecked_project(self, message: str) -> None:
        finding = Finding(message, "", self._project.name, "project").at(self._origin)
        self._changes.unchecked.append(finding)

    def _tables(self) -> None:
        changes, matches = self._changes, self._matches
        kept = {match.entity.id for match in matches.values()}
        gone = {
            match.entity.id: Loss(Subject(match.entity), "dropped")
            for key, match in self._nodes.stored.items()
            if key.startswith(BUILT) and match.entity.id not in kept
        }
        changes.losses += gone.values()
        built = self._built
        renamed = {key for key in built if not self._keeps_name(key)}
        if len(renamed) == len(built) >= _FEWEST_ALIASED:
            self._add_unchecked_project(
                "every table has another name here. If only this target names them so, "
                "accept that with --waive."
            )
            renamed = {
                k
                for k in renamed
                if built[k].path[2].casefold() not in self._paths[k][2].casefold()
            }
        elsewhere = moved(built, self._paths, self._project.nodes)
        for key in sorted(renamed | elsewhere):
            place = names.join(self._paths[key][:2])
            details = [f"Its name becomes {self._paths[key][2]}."] * (key in renamed)
            details += [f"It is built in {place}, which looks like a move."] * (key in elsewhere)
            changes.losses.append(Loss(Subject(built[key].entity), "renamed", tuple(details)))

    def _entity(self, reference: str) -> Entity | None:
        """The name of an exposure or a metric is the same in every build."""
        if reference.startswith("table:"):
            return self._entities.get(reference)
        return self._changes.entity(reference)

    def _edges(self, edges: list[Record], stated: list[Entity], unresolved: set[str]) -> None:
        """The project decides what its models and metrics read, whoever else has stated the edge.

        An exposure only describes a dashboard, so to edit or remove it ends no use. The assets
        in `unresolved` may still read all that they did.
        """
        changes = self._changes
        built = {match.entity.id for k, match in self._nodes.stored.items() if k.startswith(BUILT)}
        decided = built | changes.defined - unresolved
        changes.unstated |= {e.id for e in stated if e.is_edge and e.end_ids[1] in decided}
        by_source: set[str] = set()
        for record in edges:
            body = record.body
            start, end = self._entity(body["fromEntity"]), self._entity(body["toEntity"])
            if start is None:
                continue
            self._parents[body["toEntity"]].add(start.id)
            is_table = body["toEntity"].startswith("table:") and len(record.names) > 1
            name = record.names[1].text if is_table else body["toEntity"].partition(":")[2]
            use = changes.link(
                start,
                end,
                end.full_name if end else name,
                body["lineageDetails"],
                is_changed=is_table and self._is_changed(name),
            )
            is_decided = is_table or bool(end and end.id in changes.defined)
            if end:
                changes.set_use(start, end, use if is_decided else ANY_COLUMN)
            if end and is_decided and record.names:
                is_ref = record.names[0].text.startswith(BUILT)
                (changes.refs if is_ref else by_source).add(identity.edge_id(start.id, end.id))
        changes.refs -= by_source
