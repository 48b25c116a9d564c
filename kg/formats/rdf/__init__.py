"""RDF in any syntax: the catalog's own vocabulary, SKOS and DCAT."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from pyoxigraph import Quad

from kg.findings import Origin
from kg.formats.base import Format, InputFile, ReadContext
from kg.formats.rdf import parsing
from kg.model.records import Reading
from kg.model.structure import Document


class LinkedDataFormat(Format):
    suffixes = tuple(parsing.SYNTAXES)
    first_lines = parsing.FIRST_LINES
    keys = ("@context", "@graph", "@id", "@type")

    def __init__(self, context: ReadContext) -> None:
        super().__init__(context)
        self._nodes: list[Document] = []
        """The JSON-LD objects of the current file. They may refer to each other."""

    @classmethod
    def files_beside(cls, path: Path, start: str) -> Iterable[Path]:
        return parsing.context_files(path) if "@context" in start else ()

    def read_file(self, file: InputFile) -> Iterator[Reading]:
        syntax = parsing.SYNTAXES[file.suffix]
        return self._readings(parsing.from_text(file.text, syntax, file.location), file)

    def read_object(self, data: Document, origin: Origin, file: InputFile) -> Iterable[Reading]:
        self._nodes.append(data)
        return ()

    def finish_file(self, file: InputFile) -> Iterator[Reading]:
        nodes, self._nodes = self._nodes, []
        self.context.has_other_inputs = True
        triples = parsing.from_json_ld(nodes, file.name, file.location, self.context.stored_context)
        return self._readings(triples, file)

    def _readings(self, triples: list[Quad], file: InputFile) -> Iterator[Reading]:
        from kg.formats.rdf.reader import read

        return read(triples, file.name, self.context.source_name(), self.context.directory)
