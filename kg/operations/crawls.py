"""The crawls that a server repeats, as its admins see, add, start and remove them in the pages."""

from kg.errors import NotFoundError, UnavailableError, UsageError
from kg.ledger.crawls import Crawls
from kg.model.crawls import CrawlSettings, CrawlStatus
from kg.model.statements import check_source
from kg.operations.base import Admin, Read, Session
from kg.operations.view import View
from kg.runtime.store import Store


class ListCrawls(Read[list[CrawlStatus]], frozen=True):
    """Those of this node's `catagraph.yaml`, and then those that were added."""

    def run(self, view: View) -> list[CrawlStatus]:
        return _statuses(view.store, Crawls(view.ledger.database))


def _statuses(store: Store, crawls: Crawls) -> list[CrawlStatus]:
    requests, polls = crawls.requests(), crawls.polls()
    taken = {each.database for each in store.configured_crawls}

    def status(each: CrawlSettings, *, is_in_file: bool) -> CrawlStatus:
        last_run, age, failure, held = polls.get(each.name) or (None, 0, None, None)
        is_due = each.name in requests or age >= each.every
        next_run = None if is_due or last_run is None else last_run + each.every * 1000
        is_superseded = not is_in_file and each.database in taken
        return CrawlStatus(each, is_in_file, is_superseded, last_run, next_run, failure, held)

    in_file = [status(each, is_in_file=True) for each in store.configured_crawls]
    return in_file + [status(each, is_in_file=False) for each, _ in crawls.added()]


class SaveCrawl(Admin[str], frozen=True):
    """Schedules a crawl of a database, in place of any earlier one, and has it run now."""

    url: str
    every: int
    service: str | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()

    def run(self, session: Session) -> str:
        from kg.runtime.crawl_urls import TypedUrl

        url, ledger = TypedUrl.parse(self.url), session.store.ledger
        name = url.source
        check_source(name)
        if not all(map(str.isprintable, (self.service or "", *self.include, *self.exclude))):
            raise UsageError("A service and a pattern are printable characters. Type them again.")
        if any(each.database == name for each in session.store.configured_crawls):
            raise UsageError("The server's catagraph.yaml has a crawl of this database already.")
        try:
            url.checked(self.allow)
        except UnavailableError as error:
            raise UsageError(str(error)) from None
        options = self.service, self.include, self.exclude, self.allow
        with ledger.transaction():
            crawls = Crawls(ledger.database)
            settings = CrawlSettings(name, name, self.every, *options)
            crawls.save(settings, ledger.encryption.encrypted(self.url))
            crawls.request(name)
            ledger.audit.note(session.actor, "crawl.saved", name)
        return name


class StartCrawl(Admin[None], frozen=True):
    """Has a crawl run as soon as the node that does it is free."""

    name: str
    accepted: str | None = None
    """The loss that the retirement guard has held back. The run may cause this one and no other."""

    def run(self, session: Session) -> None:
        ledger = session.store.ledger
        with ledger.transaction():
            crawls = Crawls(ledger.database)
            found = (e for e in _statuses(session.store, crawls) if e.settings.name == self.name)
            if not (status := next(found, None)):
                raise NotFoundError(f"There is no crawl named {self.name!r}.")
            if self.accepted not in (None, status.held):
                raise UsageError("The crawl has run again since, with another outcome. Look at it.")
            crawls.request(self.name, self.accepted)
            action = "crawl.accepted" if self.accepted else "crawl.started"
            ledger.audit.note(session.actor, action, self.name, self.accepted or "")


class RemoveCrawl(Admin[None], frozen=True):
    """Ends a crawl that was added, and forgets its URL. What it has written stays."""

    name: str

    def run(self, session: Session) -> None:
        ledger = session.store.ledger
        with ledger.transaction():
            crawls = Crawls(ledger.database)
            if all(settings.name != self.name for settings, _ in crawls.added()):
                raise NotFoundError(f"No crawl named {self.name!r} was added in the pages.")
            crawls.remove(self.name)
            ledger.audit.note(session.actor, "crawl.removed", self.name)
