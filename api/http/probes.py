"""Probes and metrics."""

import errno
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from starlette.responses import Response

from api.http import metrics, responses
from api.http.application import SubApplication
from api.http.calls import Call
from api.http.openapi import json_of
from api.http.routing import OWN, Router
from kg.model.limits import MEBIBYTE
from kg.runtime.folder import LEDGER_FILE

_router = Router("", "Operation", is_lenient=True)


@_router.head("/health/live", role=None, pool="loop")
@_router.get("/health/live", role=None, pool="loop", gives=json_of("Health"))
def live(call: Call) -> dict[str, str]:
    """Answers for as long as the process does."""
    return {"status": "live"}


@_router.head("/health/ready", role=None, pool="loop")
@_router.get("/health/ready", role=None, pool="loop", gives=json_of("Health"))
def ready(call: Call) -> Response:
    """Answers 503 while the graph or search catches up, the disk is full, or the server drains."""
    store = call.state.store
    if store.folder and (cause := _lack_of_room(store.folder)):
        message = f"The disk of the data folder is full: {cause}. Free some space."
    elif not store.is_ready or call.state.draining.is_set():
        message = "The server is not ready."
    else:
        return responses.json({"status": "ready"})
    return responses.json({"code": 503, "message": message}, 503)


def _lack_of_room(folder: Path) -> str | None:
    """Why writes to the folder would fail for want of space, if they would."""
    try:
        if shutil.disk_usage(folder).free < MEBIBYTE:
            return "less than 1 MiB is free"
        with tempfile.TemporaryFile(dir=folder) as trial:  # A quota shows in no other way.
            trial.write(b"\0")
    except OSError as error:
        return error.strerror if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else None
    if sys.platform != "win32":
        import resource

        most = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
        for file in folder.glob(f"{LEDGER_FILE}*") if most != resource.RLIM_INFINITY else ():
            with suppress(OSError):
                if file.stat().st_size >= most:
                    return "the ledger has reached the limit on a file's size"
    return None


@_router.get("/metrics", role="reader", outlasts_outage=True, gives={"text/plain": {}})
def prometheus(call: Call) -> Response:
    """Metrics for Prometheus."""
    return Response(call.state.metrics.text(), media_type=metrics.MEDIA_TYPE)


app = SubApplication(OWN, ["/health", "/metrics"], [_router])
