"""What a dbt manifest would change, though it was built elsewhere and may have no catalog."""

from contextlib import closing, suppress

from kg.checking.dbt_nodes import BUILT, Match, Nodes, moved, path_in
from kg.checking.proposals import Columns, Loss, Proposal, Use, columns_in, ends_of, folded
from kg.findings import Finding, Origin
from kg.formats import sql_lineage
from kg.formats.dbt import manifest
from kg.formats.dbt.manifest import CATALOG_PART, MALFORMED
from kg.formats.sql_syntax import filtering_names
from kg.ledger.ledger import Ledger
from kg.model import identity, names
from kg.model.entities import Entity
from kg.model.finder import Subject
from kg.model.foreign.resolver import Resolver
from kg.model.records import Record, Rejection
from kg.model.references import by_name
from kg.model.structure import Document

_FEWEST_ALIASED = 3
"""If this many tables and no fewer than all have other names, the build has given them."""


class Manifest:
    def __init__(
        self,
        proposal: Proposal,
        data: Document,
        catalog: Document | None,
        file: str,
        service: str | None,
    ) -> None:
        self._proposal, self._ledger, self._origin = proposal, proposal.ledger, Origin(file)
        with closing(Ledger(None)) as nowhere:  # Its own names are to mean nothing in the catalog.
            given = (file, None, service, Resolver(nowhere))
            self._project = project = manifest.project(data, catalog, *given)
            self._paths = {key: path_in(naming.path) for key, naming in project.namings.items()}
            self._nodes = Nodes(proposal, project.name, [*self._paths], service)
            self._matches = self._nodes.matches(self._paths)
            project.assume(self._columns_of_inputs())
            self._readings = list(project.readings())
        self._entities = {
            project.namings[key].reference: match.entity for key, match in self._matches.items()
        }
        self._untyped = 0

    def _is_complete(self, entity: Entity) -> bool:
        said = self._ledger.statements(entity.id)
        return any(s.lists and not s.partial and "columns" in s.body for s in said)

    def _columns_of_inputs(self) -> dict[str, list[str]]:
        """What a `*` over a source or a seed stands for."""
        return {
            key: [column["name"] for column in match.entity.document["columns"]]
            for key, match in self._matches.items()
            if key.startswith(("source.", "seed.")) and self._is_complete(match.entity)
        }

    def propose(self) -> None:
        proposal = self._proposal
        if not self._nodes.stored:
            cure = "Ingest its manifest from production, or give that as --base."
            self._doubt(None, f"the catalog does not have the project {self._project.name}. {cure}")
        rejected = [each.finding for each in self._readings if isinstance(each, Rejection)]
        proposal.unchecked += [*rejected, *moved(self._matches, self._paths)]
        records = [each for each in self._readings if isinstance(each, Record)]
        self._edges(
            [r for r in records if r.body["entityType"] == "lineage"], is_whole=not rejected
        )
        self._tables()
        tables = [r for r in records if r.body["entityType"] == "table"]
        found = {r.names[0].text: r.body for r in tables if r.part == CATALOG_PART}
        for record in (each for each in tables if each.part != CATALOG_PART):
            key = record.names[0].text
            if key.startswith(BUILT) and key in self._matches:
                with suppress(*MALFORMED):  # A node that is malformed has been reported.
                    self._columns(key, record.body, found.get(key))
        self._doubt_filters()
        if self._untyped:
            message = (
                f"the types of columns were not compared in {self._untyped:,} of the models, for "
                "that takes a catalog.json on both sides, or an enforced contract."
            )
            proposal.warnings.append(Finding(message, origin=self._origin))

    def _doubt_filters(self) -> None:
        """`select 0 as x ... where x > 0` reads an alias only once the column `x` is gone."""
        proposal = self._proposal
        lost = [each.subject for each in proposal.losses if len(each.subject.path) == 1]
        for key, match in self._matches.items():
            traced = self._project.traced(key)
            outputs = {name.lower() for name in traced.outputs} if traced else set()
            for column in (each for each in lost if each.path[0].lower() in outputs):
                sql = manifest.compiled_sql(self._project.nodes[key])
                is_read = proposal.uses.get(identity.edge_id(column.entity.id, match.entity.id))
                if is_read and column.path[0].lower() in filtering_names(
                    sql, self._project.adapter
                ):
                    proposal.decide(
                        column.entity, match.entity, Use(frozenset([folded(column.path)]))
                    )

    def _doubt(self, entity: Entity | None, message: str) -> None:
        name, kind = (entity.full_name, "table") if entity else (None, None)
        self._proposal.unchecked.append(Finding(message, "", name, kind, self._origin))

    def _tables(self) -> None:
        proposal, matches = self._proposal, self._matches
        kept = {match.entity.id for match in matches.values()}
        gone = {
            match.entity.id: Loss(Subject(match.entity), "dropped")
            for key, match in self._nodes.stored.items()
            if key.startswith(BUILT) and match.entity.id not in kept
        }
        proposal.losses += gone.values()
        built = {key: match for key, match in matches.items() if key.startswith(BUILT)}
        proposal.followers |= {match.entity.id for match in built.values()}
        renamed = [k for k, m in built.items() if folded(m.path[2:]) != folded(self._paths[k][2:])]
        if len(renamed) == len(built) >= _FEWEST_ALIASED:
            self._doubt(None, "every table has another name here, so no renaming could be told.")
            return
        for key in renamed:
            told = f"Its name becomes {self._paths[key][2]}."
            proposal.losses.append(Loss(Subject(built[key].entity), "renamed", (told,)))

    def _entity(self, reference: str) -> Entity | None:
        """An exposure's name is the same in every build."""
        kind, _, name = reference.partition(":")
        if kind == "table":
            return self._entities.get(reference)
        return next((e for e in by_name(self._ledger, name, [kind]) if not e.deleted), None)

    def _edges(self, edges: list[Record], *, is_whole: bool) -> None:
        """The project has the last word on the edges that it has stated, whoever else has."""
        proposal = self._proposal
        for source in self._nodes.sources if is_whole else ():
            for edge in (each for each in proposal.stated_by(source) if each.is_edge):
                end = self._ledger.entity(ends_of(edge)[1])
                if (end and end.type.name == "table") or proposal.listers(edge.id) == {source}:
                    proposal.uses.setdefault(edge.id, None)
        for record in edges:
            body = record.body
            start, end = self._entity(body["fromEntity"]), self._entity(body["toEntity"])
            if start:
                is_table = body["toEntity"].startswith("table:") and len(record.names) > 1
                name = record.names[1].text if is_table else body["toEntity"].partition(":")[2]
                details = body["lineageDetails"]
                use = proposal.link(start, end, end.full_name if end else name, details)
                if end:
                    proposal.decide(start, end, use if is_table else Use(None))

    def _columns(self, key: str, body: Document, in_warehouse: Document | None) -> None:
        match, node = self._matches[key], self._project.nodes[key]
        entity, traced = match.entity, self._project.traced(key)
        has_contract = ((node.get("config") or {}).get("contract") or {}).get("enforced")
        typed = columns_in(entity, in_warehouse or (body if has_contract else {}))
        if traced and traced.has_all_outputs:
            # The SQL is never out of date, as a catalog.json may be. It shows no nested column.
            outputs = {folded([names.printable(name)]) for name in traced.outputs}
            new: Columns = {path: {} for path in outputs}
            new |= {folded(p): column for p, column in typed.items() if folded(p[:1]) in outputs}
            old = self._made_by_sql(key, match)
            old = {path: column for path, column in old.items() if in_warehouse or not path[1:]}
        elif typed:
            new, old = typed, self._known(match)
        else:
            cause = f"in its SQL {traced.problems[0]}" if traced and traced.problems else None
            cure = (
                "Run dbt docs generate."
                if cause or not key.startswith("model.")
                else "Run dbt compile."
            )
            self._doubt(
                entity,
                f"its columns are not known, because {cause or 'it has no compiled SQL'}. {cure}",
            )
            return
        if not (old or self._is_complete(entity)):
            self._doubt(
                entity, "the catalog does not know its columns. Ingest a compiled manifest."
            )
        if in_warehouse and not self._is_complete(entity):
            old, typed = {path: {} for path in old}, {}  # Those types were only documented.
        self._untyped += not typed and bool(self._is_complete(entity) or in_warehouse)
        # Most warehouses report a type otherwise than a contract declares it.
        is_rough = (
            self._is_complete(entity) and not in_warehouse and self._project.adapter != "postgres"
        )
        self._proposal.compare(entity, old, new, roughly=is_rough)

    def _known(self, match: Match) -> Columns:
        """Without those that are only documented, and so may never have been there."""
        entity = match.entity
        held = columns_in(entity, entity.document)
        if self._is_complete(entity):
            return held
        traced = self._former_lineage(entity)
        made = {names.printable(name).casefold() for name in (traced.outputs if traced else ())}
        for edge in self._ledger.referring(entity.id, ["lineage"], fields_only=True):
            if ends_of(edge)[1] == entity.id:
                mapped = edge.document.get("lineageDetails", {}).get("columnsLineage", ())
                made |= {identity.path_of(each["toColumn"])[0].casefold() for each in mapped}
        return {p: c for p, c in held.items() if len(p) == 1 and p[0].casefold() in made}

    def _made_by_sql(self, key: str, match: Match) -> Columns:
        """A table may have more: a snapshot's own columns, or those of a model's earlier runs."""
        known, traced = self._known(match), self._former_lineage(match.entity)
        if traced and traced.has_all_outputs:
            made = {names.printable(name).casefold() for name in traced.outputs}
            return {path: column for path, column in known.items() if path[0].casefold() in made}
        is_snapshot = key.startswith("snapshot.")
        return {
            p: c for p, c in known.items() if not (is_snapshot and p[0].lower().startswith("dbt_"))
        }

    def _former_lineage(self, entity: Entity) -> sql_lineage.QueryLineage | None:
        sql = entity.document.get("dataModel", {}).get("sql")
        return sql_lineage.trace(sql, self._project.adapter, lambda _: None) if sql else None
