"""Search results, events, tokens and webhooks as text for people."""

import textwrap

from api.cli.text import counted, difference, moment, table
from kg.ledger.tokens import Token
from kg.ledger.webhooks import Webhook
from kg.model.events import EventPage
from kg.search.answers import Hit, SearchResult


def _gist(hit: Hit) -> str:
    about = f"has {', '.join(hit.columns)}" if hit.columns else hit.description or ""
    return textwrap.shorten(about, 60, placeholder=" ...")


def search(result: SearchResult, offset: int) -> str:
    lines = table([[hit.type, hit.full_name, _gist(hit)] for hit in result.hits])
    end = offset + len(result.hits)
    more = f" For more, use --offset {end}." if end < result.total else ""
    lines.append(f"{counted(result.total, 'hit')}.{more}")
    for facet, counts in result.facets.items() if more else ():
        if commonest := [f"{value} ({count:,})" for value, count in counts.items()][:5]:
            lines.append(f"  by {facet}: {', '.join(commonest)}")
    return "\n".join(lines)


def events(page: EventPage) -> str:
    lines = []
    for event in page.events:
        subject = f"{event.type} {event.full_name or event.id}"
        author = f" by {event.author}" if event.author else ""
        lines.append(f"{event.sequence}  {moment(event.time)}  {subject} {event.kind}{author}")
        lines += [f"  {c.field}: {difference(c)}" for c in event.changes if c.field != "deleted"]
    return "\n".join(
        [*lines, f"For {'more' if page.more else 'later ones'}, use --after {page.cursor}."]
    )


def tokens(found: list[Token]) -> str:
    if not found:
        return "There is no token, so a server on loopback is open to this machine."
    rows = [[t.name, t.id, t.role + ", bot" * t.bot, t.state, moment(t.expires_at)] for t in found]
    return "\n".join(table([["token", "id", "role", "state", "expires"], *rows]))


def webhooks(found: list[Webhook]) -> str:
    if not found:
        return "There is no webhook."
    rows = [[w.name, w.url, str(w.delivered), str(w.failures), w.last_error or ""] for w in found]
    return "\n".join(table([["webhook", "URL", "served through", "failures", "last error"], *rows]))
