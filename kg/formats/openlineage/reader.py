"""Datasets, pipelines and edges, from the states that events have added to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import permutations

from kg.findings import Finding, Origin
from kg.formats import datasets
from kg.formats.datasets import Flow
from kg.formats.messages import MalformedError, require_storable
from kg.formats.openlineage import columns, events, lifecycle, runs, usage
from kg.formats.openlineage.accumulation import Accumulation
from kg.formats.openlineage.naming import DatasetNamer, facet, pipeline_and_task
from kg.formats.openlineage.runs import EVERY_COLUMN, Feed
from kg.formats.source_state import SourceStates
from kg.model import names
from kg.model.entities import ENDS
from kg.model.foreign.names import Naming
from kg.model.foreign.resolver import Resolver
from kg.model.records import Reading, Record
from kg.model.runs import RunReport
from kg.model.structure import Document

_TEAMS = ("team", "group")
_MOST_PASSED = 100
"""The most dropped datasets that one output's lineage is followed through."""
_Flows = dict[tuple[Naming, Naming], Flow]


class OpenLineageReader:
    def __init__(self, states: SourceStates, resolver: Resolver) -> None:
        self._states = states
        self._namer = DatasetNamer(states, resolver)
        self._reports: list[tuple[events.AssertionReport, Origin]] = []
        self._runs: dict[tuple[str, str], Origin] = {}

    def take(self, data: object, origin: Origin) -> Iterator[Reading]:
        try:
            require_storable(data)
            accumulation = Accumulation(events.parse(data))
        except MalformedError as error:
            yield error.rejection("an OpenLineage event", origin, self._states.source)
        else:
            accumulation.add_to(self._states, origin)
            yield from (Finding(each, "/inputs").at(origin) for each in accumulation.warnings)
            self._reports += [(report, origin) for report in accumulation.reports]
            self._runs |= {accumulation.run: origin} if accumulation.run else {}

    def readings(self) -> Iterator[Reading]:
        states, namer = self._states, self._namer
        told = [states[job]["runs"][run_id] for job, run_id in self._runs]
        for (job, run_id), origin in self._runs.items():
            if run_id:  # A job event tells what the job would do, and not what has happened.
                lifecycle.note_run(states, run_id, states[job]["runs"][run_id], origin)
        of_jobs = {
            key: dict(states[key]["runs"]) for key in states.touched if "runs" in states[key]
        }
        for key, origin in list(states.touched.items()):
            if "runs" in (state := states[key]):
                self._note_columns(key, origin)
                runs.note_outputs(state)
                self._note_oldest(key, origin)
                state["runs"] = runs.pruned(state["runs"])
        yield from namer.apply_renames()
        for key, origin in states.touched.items():
            if "runs" in states[key]:
                yield from self._job(key, origin)
            elif not namer.is_gone(key):
                yield from self._dataset(key, origin)
        reports = [each for each in self._reports if not namer.is_gone(each[0].dataset)]
        yield from events.assertion_readings(reports, namer.of, states.source)
        for run in told:
            yield from usage.writes(run, states.source, lambda key: self._namings([key]).get(key))
        with_news = {job for job, _ in self._runs}
        for job, kept in of_jobs.items():
            # A job that has turned out to be a task takes its earlier runs along.
            ids = [each for each in kept if (job, each) in self._runs or job not in with_news]
            yield from self._run_reports(job, kept, ids)
        yield from states.readings("facets")

    def _run_reports(self, job: str, kept: Document, ids: list[str]) -> Iterator[RunReport]:
        """A completed run has built the outputs that it names, and says nothing of the others."""
        pipeline, source = self._namer.of(job), self._states.source
        task = pipeline_and_task(self._states[job])[1] or ""
        for run in (each for run_id in ids for each in runs.executions(kept, run_id, task)):
            named = [feed.output for feed in runs.feeds(kept[run.id]) if feed.output]
            yield RunReport(pipeline.type, pipeline.full_name, source, run, not named)
            for made in self._namings(named if run.status == "Successful" else []).values():
                if made.type != pipeline.type:
                    yield RunReport(made.type, made.full_name, source, run.as_build())

    def _note_columns(self, job: str, origin: Origin) -> None:
        """A schema takes columns back once its run has completed, which a later event may tell."""
        for run in self._states[job]["runs"].values():
            for key, rows in run["outputs"].items():
                if "written" not in (state := self._states[key]):
                    continue  # It has been erased, or no event has named it since format 1.
                told = run.get("lineage", {}).get(key, ())
                named = {row[0] for row in (*rows, *told)} - {EVERY_COLUMN}
                columns.note_written(state, job, named, run["time"])
                time = run.get("schemas", {}).get(key) if run["state"][1] == "COMPLETE" else None
                if time and columns.take_back(state, job, time):
                    self._states.open(key, origin)

    def _note_oldest(self, job: str, origin: Origin) -> None:
        """An output that its job forgets keeps its inputs, so lineage can lead past its drop."""
        state = self._states[job]
        for made in filter(self._states.__getitem__, runs.oldest_outputs(state)):
            time, feed = state["outputs"][made]["time"], runs.last_feed(state, made)
            if feed.inputs and time > self._states[made].get("madeFrom", {}).get("time", 0):
                told = {"time": time, "inputs": feed.inputs, "rows": feed.rows}
                self._states.open(made, origin)["madeFrom"] = told

    def _dataset(self, key: str, origin: Origin) -> Iterator[Record]:
        state, naming, source = self._states[key], self._namer.of(key), self._states.source
        columns.prepare(state)
        described, placeholders = _described(state)
        body = datasets.identity(naming) | described
        body |= datasets.columns_field(naming.type, self._columns(state))
        if not any(
            told for name, (_, told) in state.get("facets", {}).items() if name != "symlinks"
        ):
            body["placeholder"] = True
        defines = self._namer.is_recreated(key)
        yield Record(
            body, origin, source, key, True, placeholders, names=(naming,), defines=defines
        )
        feeds = self._own_feeds(key, state.get("dropped", 0), set())
        for (start, end), flow in self._flows(feeds, None).items():
            body = datasets.edge(start, end, {"source": "OpenLineage"} | flow.details())
            yield Record(body, origin, source, key, True, names=(start, end))
        folder = self._namer.folder(key)
        for ends in permutations((naming.reference, folder)) if folder else ():
            # They are the same data, so what is written to either reaches the readers of both.
            body = {"entityType": "lineage", "lineageDetails": {"source": "OpenLineage"}}
            body |= zip(ENDS, ends, strict=True)
            yield Record(body, origin, source, key, True, names=(naming,))

    def _columns(self, state: Document) -> list[Document]:
        """Until events list its own, a renamed dataset has those of its former name."""
        formers = (self._states[each] for each in reversed(lifecycle.former_names(state)))
        listed = (columns.of(each) for each in (state, *formers) if "written" in each)
        return next(filter(None, listed), [])

    def _own_feeds(self, key: str, since: int, passed: set[str]) -> Iterator[Feed]:
        """What a dataset is made from, by its own facets and by what was renamed to it."""
        state = self._states[key]
        if (told := state.get("lineage")) and told["time"] >= since:
            yield Feed(key, [row[1] for row in told["rows"] if row[1]], told["rows"])
        for former, time in state.get("former", {}).items():
            if time < since or "written" not in (old := self._states[former]):
                continue
            rows = [[each["name"], former, each["name"]] for each in columns.of(old)]
            feed = self._through(Feed(key, [former], rows), former, passed, time)
            # A former name that is in use again is another dataset's.
            yield feed if lifecycle.is_gone(old) else feed._replace(inputs=feed.inputs[1:])

    def _job(self, key: str, origin: Origin) -> Iterator[Record]:
        state, source = self._states[key], self._states.source
        pipeline, task = self._namer.of(key), pipeline_and_task(state)[1]
        described, placeholders = _described(state)
        described["lastOutcome"] = runs.outcome(state["runs"])
        body = datasets.identity(pipeline)
        body |= {"tasks": [described | {"name": task}]} if task else described
        if not (state["runs"] or "facets" in state):  # Only another job's lineage names it.
            body["placeholder"] = True
        yield Record(body, origin, source, key, True, placeholders, names=(pipeline,))
        state.setdefault("outputs", {})
        yield from self._archive(key, origin)
        runs.forget_oldest_outputs(state)
        earlier = [made for made in runs.earlier_outputs(state) if self._states[made]]
        yield from self._edges(key, origin, runs.current(state), earlier, key)

    def _archive(self, job: str, origin: Origin) -> Iterator[Record]:
        """Moves the edges of a job's oldest outputs to a part of the source for each output.

        There they stay, at no cost to later events, until the job gives that output inputs again.
        """
        state = self._states[job]
        for made in filter(self._states.__getitem__, runs.oldest_outputs(state)):
            state["hasArchive"] = True
            feed = runs.last_feed(state, made)
            yield from self._edges(job, origin, [feed], [made], _archived(job, made))
        for made, known in state["outputs"].items() if "hasArchive" in state else ():
            if "inputsTime" in known and made in self._states.touched:
                self._states.other_parts.add(_archived(job, made))

    def _edges(
        self, job: str, origin: Origin, feeds: Iterable[Feed], earlier: list[str], part: str
    ) -> Iterator[Record]:
        """The `earlier` outputs keep the SQL that wrote them."""
        state, source = self._states[job], self._states.source
        pipeline, task = self._namer.of(job), pipeline_and_task(state)[1]
        made_by = {"pipeline": [pipeline.reference], "task": task and [names.quote(task)]}
        sql = state.get("sql", {})
        older_sql = {self._namer.of(made): sql.get(made, (0, {}))[1] for made in earlier}
        for (start, end), flow in self._flows(feeds, pipeline).items():
            details = {"source": "OpenLineage"} | flow.details()
            made_by["sqlQuery"] = older_sql.get(end, facet(state, "sql")).get("query")
            is_end = pipeline.reference in (start.reference, end.reference) and not task
            body = datasets.edge(start, end, details if is_end else details | made_by)
            yield Record(body, origin, source, part, True, names=(start, end, pipeline))

    def _flows(self, feeds: Iterable[Feed], pipeline: Naming | None) -> _Flows:
        """Where a job links a dataset to no other, its pipeline is the other end."""
        flows: _Flows = defaultdict(Flow)
        unfed: list[Naming] = []
        read: list[Naming] = []
        is_exact = False
        for feed in (self._through_dropped(each, set()) for each in feeds):
            inputs, is_exact = self._namings(feed.inputs), is_exact or feed.is_exact
            end = self._namings([feed.output]).get(feed.output) if feed.output else None
            if end is None or [*inputs.values()] == [end]:
                read += inputs.values()
            if end is None:
                continue
            unfed += [] if inputs else [end]
            for start in inputs.values():
                flows.setdefault((start, end), Flow())
            for column, dataset, field in (row for row in feed.rows if row[1] in inputs and row[2]):
                flow, name = flows[inputs[dataset], end], names.printable(field)
                if column == EVERY_COLUMN:
                    flow.indirect.add(name)
                else:
                    flow.mapped.setdefault(names.printable(column), set()).add(name)
        if pipeline:
            flows |= {(start, pipeline): Flow() for start in read if (start, pipeline) not in flows}
            fed = {end.reference for _, end in flows}
            # With exact lineage, the pipeline must not link an input to an unrelated output.
            if not (is_exact and pipeline.reference in fed):
                flows |= {(pipeline, end): Flow() for end in unfed if end.reference not in fed}
        return {
            ends: flow for ends, flow in flows.items() if ends[0].reference != ends[1].reference
        }

    def _through_dropped(self, feed: Feed, passed: set[str]) -> Feed:
        """Data that went through a table which has been dropped still came from its sources."""
        for key in feed.inputs:
            if self._states[key] and self._namer.is_gone(key):
                feed = self._through(feed, key, passed, self._states[key].get("dropped", 0))
        return feed

    def _through(self, feed: Feed, key: str, passed: set[str], time: int) -> Feed:
        """Adds what one of its inputs was made from, until that time."""
        if key in passed or len(passed) >= _MOST_PASSED:
            return feed
        passed.add(key)
        earlier = [
            self._through_dropped(each, passed) for each in self._feeds_of(key, passed, time)
        ]
        origins = defaultdict(list)
        for column, *start in (row for each in earlier for row in each.rows):
            origins[column.casefold()].append(start)
        used = [row for row in feed.rows if row[1] == key and row[2]]
        rows = [[row[0], *start] for row in used for start in origins[row[2].casefold()]]
        rows += ([EVERY_COLUMN, *start] for start in origins[EVERY_COLUMN])
        inputs = [*feed.inputs, *(start for each in earlier for start in each.inputs)]
        return feed._replace(inputs=inputs, rows=[*feed.rows, *rows])

    def _feeds_of(self, key: str, passed: set[str], time: int) -> Iterator[Feed]:
        """A dataset's inputs, from the jobs that wrote it before that time, or else from all."""
        for alias in self._namer.keys(key):
            yield from self._own_feeds(alias, 0, passed)
            jobs = [self._states[job] for job in self._states[alias].get("written", ()) if job]
            jobs = [job for job in jobs if job.get("outputs", {}).get(alias, {}).get("inputs")]
            before = [job for job in jobs if job["outputs"][alias]["time"] <= time]
            told = self._states[alias].get("madeFrom")
            if told and not before and (told["time"] <= time or not jobs):
                yield Feed(alias, told["inputs"], told["rows"])
                continue
            for job in before or jobs:
                yield from (feed for feed in runs.current(job) if feed.output == alias)

    def _namings(self, keys: list[str]) -> dict[str, Naming]:
        """Leaves out erased datasets, and dropped ones that the catalog never stored."""
        namer = self._namer
        known = (key for key in keys if self._states[key])
        return {t: namer.of(t) for t in known if not namer.is_gone(t) or namer.is_stored(t)}


def _archived(job: str, output: str) -> str:
    """The name of an archive part. It is a hash, because the job or the output may be erased."""
    return "archive:" + sha256(f"{job} {output}".encode()).hexdigest()[:32]


def _described(state: Document) -> tuple[Document, tuple[Document, ...]]:
    """The description and owners, with placeholders. A bare name is a team, or else a user."""
    owners, placeholders = [], []
    for owner in facet(state, "ownership").get("owners", ()):
        kind, _, name = " ".join(owner["name"].split()).partition(":")
        kind, name = (kind.lower(), name.strip()) if name else ("", kind)
        if name := names.quote(name.removeprefix("@")):
            entity_type = "team" if kind in _TEAMS else "user"
            placeholders.append({"entityType": entity_type, "fullyQualifiedName": name})
            owners.append(f"{entity_type}:{name}" if kind else name)
    description = facet(state, "documentation").get("description")
    return {"description": description, "owners": owners}, tuple(placeholders)
