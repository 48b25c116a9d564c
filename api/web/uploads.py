"""The upload page, which previews files and then ingests them, and spreadsheets to download.

The server keeps no file between the two steps: upload.js sends the files for each.
"""

import base64
import binascii
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

import msgspec
from starlette.responses import Response

from kg import DeniedError, ProposedError, RefusedError, UsageError
from kg.operations.files import EXPORT_MEDIA_TYPES, Export, in_memory
from kg.operations.ingestion import Ingest
from kg.operations.uploads import WatchedIngest, Watcher

from ..http.bodies import Body
from ..http.calls import Call
from ..http.errors import status_of
from ..http.parameters import convert, parse_query
from ..http.responses import Opener, Stream
from . import diffs, rendering

router = rendering.router()

_MOST_FINDINGS = 5000
_running: dict[tuple[object, str], Watcher] = {}
"""This node's uploads in progress, by their caller and the key that the page has chosen."""


class _UploadForm(msgspec.Struct, frozen=True):
    name: list[str]
    content: list[str]
    """Each file's bytes, in the URL-safe Base64."""
    step: Literal["preview", "apply", "force"] = "preview"
    key: str = ""
    source: str = ""
    service: str = ""
    dialect: str = ""
    database: str = ""
    topic: str = ""
    sync: str = ""
    moved: str = ""

    @classmethod
    def of(cls, body: Body) -> "_UploadForm":
        pairs = parse_query(body.text())
        files = {key: [value for k, value in pairs if k == key] for key in ("name", "content")}
        return convert(dict(pairs) | files, cls)

    def operation(self, body: Body) -> Ingest:
        paths = [Path(Path(each).name) for each in self.name]
        if not paths or not len({*paths}) == len(paths) == len(self.content):
            raise UsageError("Choose one or more files, each with a name of its own.")
        try:
            contents = dict(zip(paths, map(base64.urlsafe_b64decode, self.content), strict=True))
        except (binascii.Error, ValueError):
            raise UsageError("A file did not arrive whole. Choose it again.") from None
        options: dict[str, Any] = {
            key: getattr(self, key).strip() or None
            for key in ("source", "service", "dialect", "database", "topic")
        }
        options |= {"sync": bool(self.sync), "moved": bool(self.moved)}
        options["force"] = self.step == "force"
        return Ingest(in_memory(contents, body.meter), dry_run=self.step == "preview", **options)


def _page(call: Call, status: int = 200, **outcome: Any) -> Response:
    nothing: dict[str, Any] = dict.fromkeys(("report", "watcher", "proposal", "error", "loss"))
    with call.session.view() as view:
        services = " ".join(view.model.services)
    return rendering.page(
        call,
        "upload.html",
        status,
        services=services,
        most=_MOST_FINDINGS,
        most_mib=call.state.settings.max_upload_mib * 3 // 4,  # Base64 adds a third.
        readable=diffs.readable,
        **nothing | outcome,
    )


@router.get("/upload", role="reader")
def page(call: Call) -> Response:
    return _page(call)


@router.post("/upload", role="editor", pool="bulk", is_upload=True)
def upload(call: Call, body: Body) -> Response:
    form, watcher = _UploadForm.of(body), Watcher()
    _running[call.requester, form.key] = watcher
    try:
        ingest = form.operation(body)
        report = call.session.run(WatchedIngest(ingest, watcher))
        if loss := report.held_loss:  # The page shows all that would go, and asks.
            ingest = msgspec.structs.replace(ingest, force=True, dry_run=True)
            watcher = _running[call.requester, form.key] = Watcher()
            report = call.session.run(WatchedIngest(ingest, watcher))
    except ProposedError as proposed:
        return _page(call, proposal=proposed.number)
    except (RefusedError, UsageError) as error:
        if isinstance(error, DeniedError):
            call.note_denial(error, "POST /upload")
        return _page(call, status_of(error), error=str(error))
    finally:
        _running.pop((call.requester, form.key), None)
    return _page(call, report=report, watcher=watcher, is_preview=ingest.dry_run, loss=loss)


@router.get("/upload/progress", role="reader")
def progress(call: Call, key: str = "") -> dict[str, Any]:
    """It is empty if the upload has ended, or runs on another node."""
    watcher = _running.get((call.requester, key))
    return dict(zip(("stage", "done", "total"), watcher.progress, strict=True)) if watcher else {}


@router.get("/download", role="reader")
def download(
    call: Call,
    format: Literal["xlsx", "csv"] = "xlsx",
    type: str = "",
    service: str = "",
    domain: str = "",
) -> Stream:
    """A data dictionary, or with the type `glossaryTerm` the glossaries."""
    content = "glossary" if type.startswith("glossary") else "dictionary"
    name = "-".join(filter(None, (service.strip(), domain.strip(), f"{content}.{format}")))
    headers = rendering.download_headers(name, EXPORT_MEDIA_TYPES[format])
    services, domains, types = (tuple(filter(None, [e.strip()])) for e in (service, domain, type))

    def produce(open_body: Opener) -> None:
        body = cache(partial(open_body, headers))
        call.session.run(Export(body, format, services, domains, types))

    return Stream(produce)
