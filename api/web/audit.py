"""The audit log, for admins."""

from starlette.responses import Response

from api.http.calls import Call
from api.http.errors import status_of
from api.http.responses import Opener, Stream
from api.http.routing import Lane, Whole
from api.web import downloads, links, rendering
from kg import UsageError
from kg.formats import audit as audit_files
from kg.governance.auditing import MOST_ENTRIES
from kg.model.audit import ACTIONS, AuditEntry, AuditFilter, AuditPage, paged
from kg.model.proposals import SUBJECT
from kg.model.times import parse_time
from kg.model.types import LINEAGE

routes = rendering.routes("/audit")

_PAGE = 100


@routes("GET", "admin", Lane.EXPORT)
def log(
    call: Call,
    since: str = "",
    until: str = "",
    actor: str = "",
    protocol: str = "",
    action: str = "",
    entity: str = "",
    before: Whole | None = None,
    format: audit_files.Format | None = None,
) -> Response | Stream:
    """A page, or with `format` a file of all that match."""
    call.state.denials.flush()
    given = {"actor": actor, "protocol": protocol, "action": action, "entity": entity}
    status, error, found = 200, None, AuditPage([], None)
    try:
        start, end = (parse_time(each) if each.strip() else None for each in (since, until))
        wanted = AuditFilter(start, end, **{key: v.strip() or None for key, v in given.items()})
        if format:
            return _file(call, wanted, format)
        found = call.catalog.steward.audit(wanted, before, _PAGE)
    except UsageError as wrong:
        status, error = status_of(wrong), str(wrong)
    return rendering.page(
        call,
        "governance/audit.html",
        status,
        given=given | {"since": since, "until": until},
        actions=ACTIONS,
        entries=[(each, _address(call, each)) for each in found.entries],
        cursor=found.cursor,
        before=before,
        error=error,
    )


def _file(call: Call, wanted: AuditFilter, form: audit_files.Format) -> Stream:
    entries = paged(lambda cursor: call.catalog.steward.audit(wanted, cursor, MOST_ENTRIES))

    def produce(open_body: Opener) -> None:
        body = open_body(downloads.headers(f"audit.{form}", audit_files.MEDIA_TYPES[form]))
        body.writelines(audit_files.lines(entries, form))

    return Stream(produce)


def _address(call: Call, entry: AuditEntry) -> str | None:
    kind, _, name = (entry.subject or "").partition(":")
    if entry.entity_id:
        return links.entity(entry.entity_id) if name and kind != LINEAGE else None
    if kind == SUBJECT and not call.ledger.schemas.versions(name):
        return None
    pages = {"proposal": "/proposals/", SUBJECT: "/subjects/"}
    return pages[kind] + links.segment(name) if name and kind in pages else None
