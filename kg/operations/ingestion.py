"""An ingestion as an operation: of inputs that are open, or of those that a proposal has kept."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from kg.errors import DeniedError
from kg.formats import bundles, inputs
from kg.formats.file_system import Located
from kg.formats.messages import Message
from kg.model.limits import MEBIBYTE
from kg.model.records import DEFAULT_SOURCE, Reading, ReadsCatalog
from kg.model.reports import IngestReport
from kg.write import ingestion
from kg.write.authorizer import WriteContext
from kg.write.staging import Repetition, StagedInput
from kg.writing.performing import Operation, perform
from kg.writing.requests import IngestOptions

_MOST_KEPT = 32 * MEBIBYTE


def ingest(
    oversight: WriteContext, readings: Iterable[Reading], options: IngestOptions
) -> IngestReport:
    with closing(StagedInput(oversight.ledger.model)) as intake:
        intake.take(readings, oversight.store.progress)
        return ingestion.ingest(oversight, intake, options)


@dataclass(frozen=True, slots=True)
class Upload:
    found: Sequence[Any]
    options: IngestOptions

    def run(self, oversight: WriteContext) -> IngestReport:
        ledger, options = oversight.ledger, self.options
        fallback = oversight.actor.source or DEFAULT_SOURCE
        reader = inputs.Reader(options.source, options.service, options.sync, ledger, fallback)
        reader.topic, reader.moved = options.topic, options.moved
        repetition = Repetition(ledger, self.found, options.source or fallback, options)
        if report := repetition.recall():
            return report
        with ExitStack() as held:

            def readings() -> Iterator[Reading]:
                for reading in reader.read(self.found):
                    if isinstance(reading, ReadsCatalog):
                        held.enter_context(ledger.write_lock)
                    yield reading

            report = ingest(oversight, readings(), options)
        if not reader.looked_beside:
            repetition.remember(report)
        return report

    def run_in(self, session: Any) -> Any:
        return perform(self, WriteContext(session.store, session.actor, session.warn))

    def kept(self) -> "Ingest":
        """Only a request is ever held, and that brings its files along, or else messages."""
        places = [each for each in self.found if isinstance(each, Located)]
        files, room = {}, _MOST_KEPT
        for path in places[0].file_system.sent if places else ():
            with places[0].file_system.open(path) as stream:
                files[str(path)] = stream.read(room + 1)
            if (room := room - len(files[str(path)])) < 0:
                raise DeniedError(
                    f"This needs approval, and a proposal holds {_MOST_KEPT // MEBIBYTE} MiB at "
                    "most. Nothing was stored. Split it, or have an owner write it."
                )
        messages = [each for each in self.found if isinstance(each, Message)]
        return Ingest([str(each.path) for each in places], files, messages, self.options)


class Ingest(Operation, frozen=True, tag="Ingest"):
    paths: list[str]
    files: dict[str, bytes]
    """Those, and the ones beside them."""
    messages: list[Message]
    options: IngestOptions

    def run(self, oversight: WriteContext) -> IngestReport:
        sent = bundles.sent({Path(p): partial(io.BytesIO, each) for p, each in self.files.items()})
        places = [Located(Path(path), sent) for path in self.paths]
        return Upload([*places, *self.messages], self.options).run(oversight)
