"""What a route is given: the request, who made it, and the server's own parts."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from api.http.access import Authenticator, Caller
from api.http.browsers.visits import PageRequest
from api.http.errors import HttpError
from api.http.metrics import Metrics
from api.http.renderings import Renderings
from api.http.responses import Runner
from api.http.settings import Settings
from kg import DeniedError, UnavailableError
from kg.ledger.ledger import Ledger
from kg.ledger.view import View
from kg.local import LocalCatalog
from kg.model.times import parse_time
from kg.operations.base import Session
from kg.registry.registry import Registry
from kg.runtime.denials import Denials
from kg.runtime.store import Store
from kg.writing.writer import Writer


@dataclass(frozen=True, slots=True)
class AppState:
    store: Store
    settings: Settings
    authenticator: Authenticator
    metrics: Metrics
    renderings: Renderings
    registry: Registry
    denials: Denials
    draining: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass(slots=True)
class Call:
    state: AppState
    caller: Caller
    headers: Mapping[str, str]
    protocol: str
    visit: PageRequest
    read_later: Runner
    """For a response that goes on reading while it is sent."""
    warnings: list[str] = field(default_factory=list)
    """Of writes that return no report."""

    @property
    def ledger(self) -> Ledger:
        return self.state.store.ledger

    @property
    def session(self) -> Session:
        return Session(self.state.store, self.caller.acting_by(self.protocol), self.warnings.append)

    @property
    def catalog(self) -> LocalCatalog:
        return LocalCatalog(
            self.state.store, self.caller.acting_by(self.protocol), self.warnings.append
        )

    @property
    def writer(self) -> Writer:
        """For another tool's protocol. With no token, what is written is that tool's word."""
        actor = self.caller.acting_by(self.protocol, unnamed=self.protocol)
        return Writer(self.state.store, actor, self.warnings.append)

    @contextmanager
    def ledger_at(self, as_of: str | None) -> Iterator[View]:
        """A snapshot of the ledger, as it is or as it was."""
        if as_of is None:
            with self.ledger.snapshot():
                yield self.ledger
        else:
            with self.ledger.as_of(parse_time(as_of)) as past:
                yield past

    def note_denial(self, error: DeniedError, route: str) -> None:
        """For one that the route answers itself."""
        detail = f"403 for {route}, from {self.visit.address}"
        self.state.denials.note(self.caller.name or None, self.protocol, error.subject, detail)

    def is_still_allowed(self) -> bool:
        """For a call that lasts, and so may outlast its token."""
        try:
            return self.state.authenticator.identify(self.headers) == self.caller
        except (DeniedError, UnavailableError):
            return False

    def preferred(self, offered: Sequence[str]) -> str | None:
        """The media type that `Accept` likes best. Of equals, the first that is offered."""
        accept = self.headers.get("accept") or "*/*"
        if accept in ("*/*", offered[0]):
            return offered[0]
        weights = dict(map(_weighed, accept.lower().split(",")))

        def weight(media_type: str) -> float:
            ranges = (media_type, f"{media_type.partition('/')[0]}/*", "*/*")
            return next((weights[each] for each in ranges if each in weights), 0)

        best = max(offered, key=weight)
        return best if weight(best) > 0 else None

    def negotiate(self, offered: Sequence[str]) -> str:
        if chosen := self.preferred(offered):
            return chosen
        raise HttpError(406, f"Accept one of: {', '.join(offered)}.")


def _weighed(entry: str) -> tuple[str, float]:
    media_range, *parameters = (part.strip() for part in entry.split(";"))
    try:
        return media_range, next((float(p[2:]) for p in parameters if p.startswith("q=")), 1.0)
    except ValueError:
        return media_range, 0
