"""RDF in any syntax: the catalog's own vocabulary, SKOS and DCAT."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from pyoxigraph import Quad

from kg.findings import Origin
from kg.formats.base import Format, InputFile, OriginalInput, ReadContext
from kg.formats.json_text import Value
from kg.formats.rdf import parsing
from kg.model.records import Reading
from kg.model.structure import Document


class LinkedDataFormat(Format):
    suffixes = tuple(parsing.SYNTAXES)
    first_lines = parsing.FIRST_LINES
    keys = ("@context", "@graph", "@id", "@type")
    is_rdf = True

    def __init__(self, context: ReadContext) -> None:
        super().__init__(context)
        self._nodes: list[Value] = []
        """The JSON-LD objects of the current file. They may refer to each other."""

    @classmethod
    def files_beside(cls, path: Path, start: str) -> Iterable[Path]:
        return parsing.context_files(path) if "@context" in start else ()

    def read_file(self, file: InputFile) -> Iterator[Reading]:
        syntax = parsing.SYNTAXES[file.suffix]
        return self._checked(partial(parsing.from_text, file.text, syntax, file.location), file)

    def read_object(self, data: Document, origin: Origin, file: InputFile) -> Iterable[Reading]:
        self._nodes.append(Value(data, origin))
        return ()

    def finish_file(self, file: InputFile) -> Iterator[Reading]:
        nodes, self._nodes = self._nodes, []
        self.context.has_other_inputs = True
        data, stored = [each.data for each in nodes], self.context.stored_context
        parse = partial(parsing.from_json_ld, data, file.name, file.location, stored)
        return self._checked(parse, file, nodes)

    def _checked(
        self, parse: Callable[[], list[Quad]], file: InputFile, values: Sequence[Value] = ()
    ) -> Iterator[Reading]:
        triples = cache(parse)
        original = OriginalInput(Origin(file.name), self.source_of_records(), values, triples)
        return self.context.checked(original, lambda: self._readings(triples(), file))

    def _readings(self, triples: list[Quad], file: InputFile) -> Iterator[Reading]:
        from kg.formats.rdf.reader import read

        return read(triples, file.name, self.context.source_name(), self.context.directory)
