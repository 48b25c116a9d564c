"""Datasets, pipelines and edges, from the dossiers that events have added to."""

from collections import defaultdict
from collections.abc import Iterator

from kg.findings import Origin
from kg.formats import datasets
from kg.formats.datasets import Flow
from kg.formats.dossiers import Dossiers
from kg.formats.forms import MalformedError, require_storable
from kg.formats.openlineage import assertions, columns, events, runs
from kg.formats.openlineage.accumulation import Accumulation
from kg.formats.openlineage.runs import EVERY_COLUMN
from kg.model import names
from kg.model.foreign import namespaces, platforms
from kg.model.foreign.names import ForeignName, Naming
from kg.model.foreign.resolver import Resolver
from kg.model.records import Reading, Record
from kg.model.structure import Document

_TEAMS = ("team", "group")


class Reader:
    def __init__(self, dossiers: Dossiers, resolver: Resolver) -> None:
        self._dossiers = dossiers
        self._resolver = resolver
        self._reports: list[tuple[assertions.Report, Origin]] = []

    def take(self, data: object, origin: Origin) -> Iterator[Reading]:
        try:
            require_storable(data)
            accumulation = Accumulation(events.parse(data))
        except MalformedError as error:
            yield error.rejection("an OpenLineage event", origin, self._dossiers.source)
        else:
            accumulation.add_to(self._dossiers, origin)
            self._reports += [(report, origin) for report in accumulation.reports]

    def readings(self) -> Iterator[Reading]:
        for text, origin in list(self._dossiers.touched.items()):
            if "runs" in self._dossiers[text]:
                self._note_columns(text, origin)
        for text, origin in self._dossiers.touched.items():
            dossier = self._dossiers[text]
            if "runs" in dossier:
                runs.note_outputs(dossier)
                dossier["runs"] = runs.pruned(dossier["runs"])
                yield from self._job(text, origin)
            else:
                yield self._dataset(text, origin)
        yield from assertions.readings(self._reports, self._naming, self._dossiers.source)
        yield from self._dossiers.readings("facets")

    def _note_columns(self, job: str, origin: Origin) -> None:
        """A schema takes columns back once its run has completed, which a later event may tell."""
        for run in self._dossiers[job]["runs"].values():
            for text, rows in run["outputs"].items():
                if "written" not in (dossier := self._dossiers[text]):
                    continue  # It has been erased, or no event has named it since format 1.
                named = {row[0] for row in rows} - {EVERY_COLUMN}
                columns.note_written(dossier, job, named, run["time"])
                time = run.get("schemas", {}).get(text) if run["state"][1] == "COMPLETE" else None
                if time and columns.take_back(dossier, job, time):
                    self._dossiers.open(text, origin)

    def _naming(self, text: str) -> Naming:
        """A path that has a table's symlink is that table, by its metastore's name if any."""
        dossier = self._dossiers[text]
        own = namespaces.dataset(dossier["namespace"], dossier["name"])
        links = [
            (link["namespace"], link["name"])
            for each in self._dossiers.every(text)
            for link in _facet(each, "symlinks").get("identifiers", ())
            if link.get("type", "").upper() == "TABLE" and own.type == "container"
        ]
        if links:
            link = min(links, key=lambda link: (namespaces.dataset(*link).type != "table", link))
            own = namespaces.table(*link)._replace(text=text)
        return self._resolver.resolve(own)

    def _dataset(self, text: str, origin: Origin) -> Record:
        dossier, naming = self._dossiers[text], self._naming(text)
        described, placeholders = _described(dossier)
        body = datasets.identity(naming) | described
        body |= datasets.holding(naming.type, columns.of(dossier))
        if not any(
            facet for name, (_, facet) in dossier.get("facets", {}).items() if name != "symlinks"
        ):
            body["placeholder"] = True
        source = self._dossiers.source
        return Record(body, origin, source, text, True, placeholders, names=(naming,))

    def _job(self, text: str, origin: Origin) -> Iterator[Record]:
        dossier, source = self._dossiers[text], self._dossiers.source
        name, task = place_of(dossier)
        pipeline = self._resolver.resolve(name)
        described, placeholders = _described(dossier)
        described["lastOutcome"] = runs.outcome(dossier["runs"])
        body = datasets.identity(pipeline)
        body |= {"tasks": [described | {"name": task}]} if task else described
        yield Record(body, origin, source, text, True, placeholders, names=(pipeline,))
        made_by = {"pipeline": [pipeline.reference], "task": task and [names.quote(task)]}
        earlier = self._namings(runs.earlier_outputs(dossier))
        older_sql = {end: dossier["sql"].get(made, (0, {}))[1] for made, end in earlier.items()}
        for (start, end), flow in self._flows(dossier, pipeline).items():
            details = {"source": "OpenLineage"} | flow.details()
            made_by["sqlQuery"] = older_sql.get(end, _facet(dossier, "sql")).get("query")
            is_end = pipeline in (start, end) and not task
            body = datasets.edge(start, end, details if is_end else details | made_by)
            yield Record(body, origin, source, text, True, names=(start, end, pipeline))

    def _flows(self, job: Document, pipeline: Naming) -> dict[tuple[Naming, Naming], Flow]:
        """Where a run links no two datasets, its pipeline is the other end."""
        flows: dict[tuple[Naming, Naming], Flow] = defaultdict(Flow)
        for run in runs.current(job):
            inputs = self._namings(run["inputs"])
            outputs = self._namings([*run["outputs"]])
            if not outputs or (len(inputs) == 1 and [*inputs.values()] == [*outputs.values()]):
                flows.update({(start, pipeline): Flow() for start in inputs.values()})
            for text, end in outputs.items():
                rows = run["outputs"][text]
                starts = inputs | self._namings([dataset for _, dataset, _ in rows if dataset])
                for start in starts.values() or [pipeline]:
                    flows.setdefault((start, end), Flow())
                for column, dataset, read in (row for row in rows if row[1] in starts):
                    flow, read = flows[starts[dataset], end], names.printable(read)
                    if column == EVERY_COLUMN:
                        flow.indirect.add(read)
                    else:
                        flow.mapped.setdefault(names.printable(column), set()).add(read)
        return {
            ends: flow for ends, flow in flows.items() if ends[0].reference != ends[1].reference
        }

    def _namings(self, texts: list[str]) -> dict[str, Naming]:
        """A dataset that has been erased has no dossier."""
        return {text: self._naming(text) for text in texts if self._dossiers[text]}


def place_of(job: Document) -> tuple[ForeignName, str | None]:
    """A job whose name goes on from its parent's is a task of that. Any other is a pipeline."""
    namespace, name, task = job["namespace"], job["name"], None
    parent = _facet(job, "parent").get("job", {})
    if parent.get("namespace") == namespace and name[:-1].startswith(f"{parent['name']}."):
        name, task = parent["name"], names.printable(name[len(parent["name"]) + 1 :])
    platform = platforms.named(_facet(job, "jobType").get("integration", ""))
    return namespaces.job(
        namespace, name, platform.name if platform.holds == "pipeline" else None
    ), task


def _facet(dossier: Document, name: str) -> Document:
    return dossier.get("facets", {}).get(name, (0, {}))[1]  # type: ignore[no-any-return]


def _described(dossier: Document) -> tuple[Document, tuple[Document, ...]]:
    """With a placeholder for each owner. A bare name means a team or a user, or else a new user."""
    owners, placeholders = [], []
    for owner in _facet(dossier, "ownership").get("owners", ()):
        kind, _, name = " ".join(owner["name"].split()).partition(":")
        kind, name = (kind.lower(), name.strip()) if name else ("", kind)
        if name := names.quote(name.removeprefix("@")):
            entity_type = "team" if kind in _TEAMS else "user"
            placeholders.append({"entityType": entity_type, "fullyQualifiedName": name})
            owners.append(f"{entity_type}:{name}" if kind else name)
    description = _facet(dossier, "documentation").get("description")
    return {"description": description, "owners": owners}, tuple(placeholders)
