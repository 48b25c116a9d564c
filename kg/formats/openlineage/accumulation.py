"""Adds an event to the dossiers of its job and its datasets."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from kg.findings import Origin
from kg.formats.dossiers import Dossiers
from kg.formats.forms import convert
from kg.formats.openlineage import assertions, columns, events, runs
from kg.formats.openlineage.events import Event, InputField, Named, Subject
from kg.formats.openlineage.runs import EVERY_COLUMN
from kg.model.entities import encode
from kg.model.foreign import namespaces
from kg.model.structure import Document

_DESCRIBING = {"documentation": events.Documentation, "ownership": events.Ownership}
_OF_DATASET = {"schema": events.Schema, "symlinks": events.Symlinks, **_DESCRIBING}
_OF_JOB = {"sql": events.Sql, "jobType": events.JobType, **_DESCRIBING}
_OF_RUN = {"parent": events.Parent, "errorMessage": events.ErrorMessage}
_CHOOSING_ROWS = ("FILTER", "JOIN", "GROUP_BY", "SORT")
_LONGEST_ERROR = 2000
_NO_JOB = ""
"""The writer of what dataset events list."""


class Accumulation:
    """Reads one event whole, so that a malformed one changes nothing."""

    def __init__(self, event: Event) -> None:
        self._time = event.time
        self._subjects: list[tuple[str, Named, Document]] = []
        self._cited: list[tuple[str, str]] = []
        self._schemas: list[tuple[str, Document, str | None]] = []
        """Each with its dataset, and with its writer unless that is an input."""
        self._sql: Document = {}
        self._passed_over: list[str] = []
        self.reports: list[assertions.Report] = []
        if event.dataset:
            self._dataset(event.dataset, "/dataset", _NO_JOB)
        self._run = self._job(event, event.job) if event.job else None

    def add_to(self, dossiers: Dossiers, origin: Origin) -> None:
        dossiers.passed_over.update(self._passed_over)
        for text, named, facets in self._subjects:
            dossier = dossiers.open(text, origin)
            dossier.setdefault("name", named.name)
            for name, facet in facets.items():
                self._note(dossier.setdefault("facets", {}), name, facet)
            is_job = self._run and text == self._run[0]
            place = named.namespace if is_job else namespaces.without_password(named.namespace)
            dossier.setdefault("namespace", place)
            if not is_job:
                columns.prepare(dossier)
        for text, schema, writer in self._schemas:
            columns.add_schema(dossiers[text], schema, self._time, writer)
            if writer == _NO_JOB:
                columns.take_back(dossiers[text], writer, self._time)
        for text, column in self._cited:
            cited = dossiers[text]["cited"]
            cited[column] = max(self._time, cited.get(column, self._time))
        if self._run:
            text, run_id, run = self._run
            known = dossiers[text].setdefault("runs", {})
            known[run_id] = runs.add_up(known.get(run_id, {}), run)
            for made in run["outputs"] if self._sql else ():
                self._note(dossiers[text].setdefault("sql", {}), made, self._sql)

    def _note(self, facets: Document, name: str, facet: Document) -> None:
        """The latest counts. Symlinks add up, since each event may give another."""
        earlier = facets.get(name)
        if name == "symlinks" and earlier and facet:
            both = [*earlier[1].get("identifiers", ()), *facet.get("identifiers", ())]
            distinct = sorted({encode(link): link for link in both}.items())
            facets[name] = [0, {"identifiers": [link for _, link in distinct]}]
        elif earlier is None or (self._time, encode(facet)) > (earlier[0], encode(earlier[1])):
            facets[name] = [self._time, facet]

    def _facets(self, given: Document, forms: Mapping[str, Any], path: str) -> Document:
        """Only what is read is kept: others may hold a job's whole configuration."""
        self._passed_over += given.keys() - forms.keys() - {"columnLineage", assertions.FACET}
        return {
            name: {}
            if facet.get("_deleted")
            else msgspec.to_builtins(convert(facet, forms[name], f"{path}/facets/{name}"))
            for name, facet in given.items()
            if name in forms
        }

    def _mention(self, named: Named, facets: Document) -> str:
        text = namespaces.dataset(named.namespace, named.name).text
        self._subjects.append((text, named, facets))
        return text

    def _dataset(self, dataset: Subject, path: str, writer: str | None = None) -> str:
        facets = self._facets(dataset.every_facet, _OF_DATASET, path)
        for link in facets.get("symlinks", {}).get("identifiers", ()):
            link["namespace"] = namespaces.without_password(link["namespace"])
        schema = facets.pop("schema", {})
        text = self._mention(dataset, facets)
        if schema.get("fields") or dataset.every_facet.get("schema", {}).get("_deleted"):
            self._schemas.append((text, schema, writer))
        self.reports += assertions.reports(dataset.every_facet, text, self._time // 1000, path)
        return text

    def _job(self, event: Event, job: Subject) -> tuple[str, str, Document]:
        given = {k: v for k, v in ((event.run and event.run.facets) or {}).items() if v is not None}
        if "parentRun" in given:  # Its name in early versions.
            given.setdefault("parent", given.pop("parentRun"))
        of_run = self._facets(given, _OF_RUN, "/run")
        error = of_run.pop("errorMessage", {}).get("message", "")
        text = namespaces.job(job.namespace, job.name).text
        of_job = self._facets(job.every_facet, _OF_JOB, "/job")
        self._sql = of_job.get("sql", {})
        self._subjects.append((text, job, of_job | of_run))
        inputs = [self._dataset(d, f"/inputs/{n}") for n, d in enumerate(event.inputs or ())]
        outputs: dict[str, list[list[str]]] = {}
        for position, dataset in enumerate(event.outputs or ()):
            made = self._dataset(dataset, path := f"/outputs/{position}", text)
            facet = dataset.every_facet.get("columnLineage", {})
            lineage = convert(facet, events.ColumnLineage, f"{path}/facets/columnLineage")
            rows = {*self._rows(made, lineage), *map(tuple, outputs.get(made, ()))}
            outputs[made] = sorted(map(list, rows))
        state = (event.event_type or "OTHER") if event.run else "COMPLETE"
        run = {"time": self._time, "state": [self._time, state], "inputs": sorted(set(inputs))}
        run["schemas"] = {made: self._time for made, _, writer in self._schemas if writer == text}
        if len(error) > _LONGEST_ERROR:
            error = f"{error[:_LONGEST_ERROR]} [cut short]"
        return (
            text,
            event.run.run_id if event.run else "",
            run | {"outputs": outputs, "error": error},
        )

    def _rows(self, made: str, lineage: events.ColumnLineage) -> Iterator[tuple[str, ...]]:
        """A column that is made from nothing has a row with no dataset."""
        for column, field in (lineage.fields or {}).items():
            self._cited.append((made, column))
            yield column, "", ""
            for each in field.input_fields or ():
                kinds = [step.subtype in _CHOOSING_ROWS for step in each.transformations or ()]
                if any(kinds):
                    yield EVERY_COLUMN, self._cite(each), each.field
                if not (kinds and all(kinds)):
                    yield column, self._cite(each), each.field
        for each in lineage.dataset or ():
            yield EVERY_COLUMN, self._cite(each), each.field

    def _cite(self, field: InputField) -> str:
        self._cited.append((text := self._mention(field, {}), field.field))
        return text
