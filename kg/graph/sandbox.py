"""Runs users' queries in worker processes, on copies of the graph, and stops them at a limit."""

import json
import queue
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from kg.cancellation import checkpoint
from kg.errors import LimitError, UnavailableError, UsageError
from kg.graph.past import PastGraph
from kg.graph.projection import Projection
from kg.graph.rewriting import rewrite
from kg.graph.scans import FilteredScan
from kg.graph.steps import Step
from kg.ledger.ledger import Ledger
from kg.model import identity, terms
from kg.model.entailment import Entailment
from kg.model.limits import MEBIBYTE
from kg.model.model import Model
from kg.model.sparql import (
    LAST_SEEN,
    MAX_QUERY_CHARACTERS,
    ON_REQUEST,
    STATED_BY,
    USAGE,
    QueryLimits,
    ResultFile,
)
from kg.usage.triples import UsageTriples, last_seen_triples

_FEW_TERMS, _ENTITIES_PER_LOOKUP = 1000, 4
"""Looking up a term's triples takes about as long as reading those of this many entities."""
_MOST_TERM_BYTES = 1_500_000
_POLL_SECONDS = 0.02
"""How often a worker's memory is checked."""
_CURE = "Narrow it, or add a LIMIT."


@dataclass(slots=True, eq=False)
class _Checkpoint:
    path: Path
    sequence: int
    added: int
    """The hash of the triples that it has besides the graph's."""
    users: int = 0


class Checkpoints:
    """Unchanging copies of the graph. Queries share the newest until something is written."""

    def __init__(self, graph: Projection, folder: Path) -> None:
        self._graph = graph
        self._folder = folder
        self._lock = threading.Lock()
        self._newest: _Checkpoint | None = None

    @contextmanager
    def reaching(self, sequence: int, added: str = "") -> Iterator[Path]:
        """`added` has N-Triples that the copy gets besides."""
        with self._lock:
            newest = self._newest
            if newest is None or newest.sequence < sequence or newest.added != hash(added):
                self._graph.follow(sequence)
                reached, path = self._graph.sequence, self._new_path("graph")
                path = self._graph.extend_to(path, added) if added else self._graph.copy_to(path)
                self._replace(_Checkpoint(path, reached, hash(added)))
            checkpoint = self._newest
            assert checkpoint is not None
            checkpoint.users += 1
        try:
            yield checkpoint.path
        finally:
            with self._lock:
                checkpoint.users -= 1
                self._discard_if_done(checkpoint)

    @contextmanager
    def altered(self, pending: Iterable[Step], updates: Iterable[str] = ()) -> Iterator[Path]:
        """A copy of the graph with this thread's uncommitted changes, `pending` and `updates`."""
        path = self._new_path("pending")
        try:
            yield (path := self._graph.fork_to(path, pending, updates))
        finally:
            _remove(path)

    def _new_path(self, kind: str) -> Path:
        return self._folder / f"{kind}-{secrets.token_hex(8)}"

    def forget(self) -> None:
        with self._lock:
            self._replace(None)

    def _replace(self, checkpoint: _Checkpoint | None) -> None:
        former, self._newest = self._newest, checkpoint
        if former:
            self._discard_if_done(former)

    def _discard_if_done(self, checkpoint: _Checkpoint) -> None:
        is_done = not checkpoint.users and checkpoint is not self._newest
        if is_done and checkpoint.path.parent == self._folder:
            _remove(checkpoint.path)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


class _WorkerProcess:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("worker.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the parent, which may want to drain.
        )
        self._usage = psutil.Process(self._process.pid)
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._listen, name="sparql worker", daemon=True).start()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as output:
            for line in output:
                self._lines.put(line)
        self._lines.put(b'["crashed"]')

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    @property
    def memory(self) -> int:
        try:
            return self._usage.memory_info().rss
        except psutil.Error:
            return 0

    def ask(
        self, job: dict[str, object], limits: QueryLimits, is_closed: Callable[[], bool]
    ) -> list[str]:
        assert self._process.stdin
        with suppress(OSError):  # If it is dead, the listener says so.
            self._process.stdin.write(json.dumps(job).encode() + b"\n")
            self._process.stdin.flush()
        deadline = time.monotonic() + limits.seconds
        while self.memory <= limits.mebibytes * MEBIBYTE:
            with suppress(queue.Empty):
                return list(json.loads(self._lines.get(timeout=_POLL_SECONDS)))
            if time.monotonic() > deadline:
                return ["time"]
            if is_closed():
                return ["closed"]
            checkpoint()
        return ["memory"]

    def kill(self) -> None:
        assert self._process.stdin
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()


class Sandbox:
    """Keeps a worker process for each concurrent query. Nothing else may use its `folder`."""

    def __init__(self, graph: Projection, ledger: Ledger, folder: Path | None) -> None:
        try:
            if folder:
                folder.mkdir(exist_ok=True)
            self._folder = folder or Path(tempfile.mkdtemp(prefix="catagraph-"))
        except OSError as error:
            raise _no_room(error) from error
        self._ledger = ledger
        self.checkpoints = Checkpoints(graph, self._folder)
        self._with_more = Checkpoints(graph, self._folder)
        self._usage_triples = UsageTriples(ledger)
        self._is_closed = False
        self._idle: list[_WorkerProcess] = []

    def close(self) -> None:
        """Kills the idle workers. A running query notices, and stops its own."""
        self._is_closed = True
        while self._idle:
            self._idle.pop().kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    def forget(self) -> None:
        """Drops the copies of the graph, each as soon as no query uses it."""
        self.checkpoints.forget()
        self._with_more.forget()
        self._usage_triples.forget()

    def run(
        self,
        query: str,
        limits: QueryLimits,
        solutions_as: str,
        graphs_as: str,
        namespace: str | None = None,
        past: tuple[PastGraph, Model] | None = None,
    ) -> ResultFile:
        if len(query) > MAX_QUERY_CHARACTERS:
            most = f"{MAX_QUERY_CHARACTERS:,}"
            raise UsageError(f"The query is longer than {most} characters. Split it.")
        model = past[1] if past else self._ledger.model
        prefixes = self._ledger.model.prefixes | model.prefixes
        rewritten = rewrite(query, prefixes, model.entailment)
        requested = rewritten.names & ON_REQUEST
        if past and requested:
            name = terms.shorten(min(requested)[1:-1])
            raise UsageError(f"{name} cannot be read as of a time. Ask for today's.")
        work: dict[str, object] = {"query": query, "prefixes": prefixes, "namespace": namespace}
        work |= {"solution_format": solutions_as, "graph_format": graphs_as}
        try:
            with self._graph(requested, past[0] if past else None) as graph:
                since = time.monotonic()
                if rewritten.is_open:
                    paths = self._paths_in(graph, model.entailment, limits)
                    narrowed = None
                    if scan := rewritten.scan:
                        narrowed = self._narrowed(graph, scan, paths, work, limits, since)
                    rewritten = rewrite(query, prefixes, model.entailment, paths, narrowed)
                work |= {"entailed": rewritten.text, "describing": rewritten.describing}
                return self.work(graph, work, limits, since)
        except OSError as error:
            raise _no_room(error) from error

    def _graph(
        self, requested: frozenset[terms.Term], past: PastGraph | None
    ) -> AbstractContextManager[Path]:
        if past:
            return nullcontext(past.for_a_worker())
        return self._extended(requested) if requested else self.present()

    def _paths_in(
        self, graph: Path, entailment: Entailment, limits: QueryLimits
    ) -> dict[terms.Term, str]:
        """A large ontology has thousands of properties that nothing uses, and these are slow."""
        links = " ".join(entailment.links)
        query = f"SELECT ?p {{ VALUES ?p {{ {links} }} FILTER EXISTS {{ ?s ?p ?o }} }}"
        work = {"query": query, "entailed": query, "solution_format": "text/tab-separated-values"}
        with self.work(graph, work, replace(limits, rows=len(entailment.links))).content as rows:
            return entailment.paths_over(set(rows.read().decode().split()))

    def _narrowed(
        self,
        graph: Path,
        scan: FilteredScan,
        paths: dict[terms.Term, str],
        work: dict[str, object],
        limits: QueryLimits,
        since: float,
    ) -> str | None:
        """A pattern for the terms that pass the filters, if looking them up beats reading all."""
        entities = self._ledger.count_live()
        most = max(_FEW_TERMS, entities // _ENTITIES_PER_LOOKUP)
        work = work | {"namespace": None, "solution_format": "text/tab-separated-values"}
        work |= {"rows": most, "bytes": _MOST_TERM_BYTES}

        def run(query: str) -> list[str] | None:
            try:
                answer = self.work(graph, work | {"entailed": query}, limits, since)
            except LimitError:  # The user's own query may still keep within the limits.
                return None
            with answer.content as rows:
                return [line.decode().removesuffix("\n") for line in rows][1:]

        if scan.ends_soon(max(_FEW_TERMS, entities), run):
            return None
        return scan.narrowed(paths, most, run)

    def present(self) -> AbstractContextManager[Path]:
        """A graph with every acknowledged write."""
        return self.checkpoints.reaching(self._ledger.high_water_mark.sequence)

    def _extended(self, requested: frozenset[terms.Term]) -> AbstractContextManager[Path]:
        """As `present`, with sources or usage. They change with no change in the log to follow."""
        sequence = self._ledger.high_water_mark.sequence
        sources = self._ledger.sources.listing() if STATED_BY in requested else ()
        triples = "".join(
            f"<{identity.iri(entity_id)}> {STATED_BY} {terms.text(source)} .\n"
            for entity_id, source in sources
        )
        if LAST_SEEN in requested:
            triples += last_seen_triples(self._ledger)
        if requested & USAGE:
            triples += self._usage_triples.text(requested)
        return self._with_more.reaching(sequence, triples)

    def work(
        self,
        graph: Path,
        work: Mapping[str, object],
        limits: QueryLimits,
        since: float | None = None,
    ) -> ResultFile:
        """Runs one job on a worker. `Job` in worker.py lists the keys of `work`.

        The jobs of one query share its time, which counts from `since` on the monotonic clock.
        """
        left = limits.seconds - (0 if since is None else time.monotonic() - since)
        if left <= 0:
            raise _error("time", "", limits)
        output = self._folder / secrets.token_hex(8)
        job = {
            "prefixes": self._ledger.model.prefixes,
            "bytes": limits.mebibytes * MEBIBYTE,
            "rows": limits.rows,
            **work,
            "graph": str(graph),
            "output": str(output),
            "seconds": left,
        }
        try:
            outcome, *details = self._ask(job, replace(limits, seconds=left))
            if outcome != "answered":
                raise _error(outcome, "".join(details), limits)
            return ResultFile(details[0], output.open("rb"))
        except OSError as error:
            raise _no_room(error) from error
        finally:
            for file in (output, output.with_suffix(".tsv")):
                with suppress(OSError):
                    file.unlink()

    def _ask(self, job: dict[str, object], limits: QueryLimits) -> list[str]:
        worker, is_reusable = self._take_worker(), False
        try:
            outcome = worker.ask(job, limits, lambda: self._is_closed)
            is_small = worker.memory < limits.mebibytes * MEBIBYTE / 4
            is_reusable = is_small and outcome[0] in ("answered", "refused", "rows", "size")
            return outcome
        finally:
            if is_reusable and not self._is_closed:
                self._idle.append(worker)
            else:
                worker.kill()

    def _take_worker(self) -> _WorkerProcess:
        with suppress(IndexError):
            while not (worker := self._idle.pop()).is_alive:
                worker.kill()
            return worker
        return _WorkerProcess()


def _no_room(cause: object) -> UnavailableError:
    return UnavailableError(f"Cannot run the query: {cause}. Check that the disk has room.")


def _error(outcome: str, detail: str, limits: QueryLimits) -> Exception:
    passed = {
        "time": f"{limits.seconds:g} seconds",
        "memory": f"{limits.mebibytes:,} MiB of memory",
        "size": f"{limits.mebibytes:,} MiB of results",
        "rows": f"{limits.rows:,} rows",
    }
    if outcome in passed:
        return LimitError(f"The query was stopped at its limit of {passed[outcome]}. {_CURE}")
    if outcome == "closed":
        return UsageError("The query was stopped, because the catalog was closed.")
    if outcome == "crashed":
        return LimitError("The query crashed its worker. It may be nested too deeply: flatten it.")
    return UsageError(detail) if outcome == "refused" else _no_room(detail)
