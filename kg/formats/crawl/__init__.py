"""The documents that the built-in connectors fetch."""

from collections.abc import Iterator

from kg.findings import Origin
from kg.formats.base import Format, InputFile
from kg.model.records import Reading
from kg.model.structure import Document

DATABASE_KEY, STREAMS_KEY = "catagraphCrawl", "catagraphStreams"


class CrawlFormat(Format):
    keys = (DATABASE_KEY, STREAMS_KEY)

    def source_of_records(self) -> str | None:
        return self.context.source

    def read_object(self, data: Document, origin: Origin, file: InputFile) -> Iterator[Reading]:
        if STREAMS_KEY in data:
            from kg.formats.crawl.streams import read
        else:
            from kg.formats.crawl.databases import read

        context = self.context
        return read(data, origin, context.source, context.service, context.resolver)
