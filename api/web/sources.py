"""The admins' page of sources, and of the crawls that the server repeats."""

from typing import Any

import msgspec

from kg import Finding, NotFoundError
from kg.model import filters
from kg.model.crawls import CrawlStatus
from kg.model.names import counted
from kg.operations.crawls import ListCrawls, RemoveCrawl, SaveCrawl, StartCrawl
from kg.operations.entities import ListSources
from kg.operations.ingestion import RemoveSource

from ..http.calls import Call
from . import rendering
from .admin_forms import ActionResult, AdminForm, Question, Tab

router = rendering.router()

_UNITS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}
_PERIODS = (3600, 900, 6 * 3600, 86_400, 7 * 86_400)
"""The choices for a crawl, in seconds. The first is the default."""


def _sources(call: Call) -> dict[str, Any]:
    found = call.session.run(ListSources())
    return {
        "crawls": call.session.run(ListCrawls()),
        "periods": [(str(each), _period(each)) for each in _PERIODS],
        "period": _period,
        "sources": [(each, msgspec.convert(each.errors, list[Finding])) for each in found],
        "origin": call.page_request.origin,
    }


def _period(seconds: int) -> str:
    """As in "every hour" and "every 15 minutes"."""
    unit, length = next(each for each in _UNITS.items() if seconds % each[1] == 0)
    return counted(seconds // length, unit).removeprefix("1 ")


def _crawl(call: Call, name: str) -> CrawlStatus:
    for each in call.session.run(ListCrawls()):
        if each.settings.name == name:
            return each
    raise NotFoundError(f"There is no crawl named {name!r}.")


def _crawl_form(call: Call, name: str) -> AdminForm:
    old = _crawl(call, name).settings
    lists = {"include": "\n".join(old.include), "exclude": "\n".join(old.exclude)}
    others = {"every": str(old.every), "service": old.service or "", "allow": " ".join(old.allow)}
    return AdminForm([("changed", name), *lists.items(), *others.items()])


sources = Tab(router, "sources", _sources, _crawl_form)


@sources.action("save-crawl")
def save_crawl(call: Call, form: AdminForm) -> ActionResult:
    every = int(filters.choice("period", form.text("every"), [*map(str, _PERIODS)]))
    options = (form.text("service") or None, form.each("include"), form.each("exclude"))
    name = call.session.run(SaveCrawl(form.text("url"), every, *options, form.words("allow")))
    if (changed := form.raw("changed")) not in ("", name):
        call.warnings.append(f"That is another database, so {changed} still runs too.")
    return ActionResult(f"Saved {name}. It runs now, and then every {_period(every)}.")


@sources.action("start-crawl")
def start_crawl(call: Call, form: AdminForm) -> ActionResult:
    call.session.run(StartCrawl(name := form.raw("target")))
    return ActionResult(f"Started {name}.")


@sources.action("accept-crawl")
def accept_crawl(call: Call, form: AdminForm) -> Question | ActionResult:
    name, loss = form.raw("target"), form.raw("loss")
    if not form.is_confirmed:
        consequences = [
            f"{loss}.",
            "That can also come from a wrong pattern, or from a user who has lost their rights.",
            "Assets that the crawl can no longer see are retired too, beyond that number.",
            "What people wrote about them is kept, and returns if the crawl finds them again.",
            "The crawl runs again now. If it finds another loss, it is held back again.",
        ]
        return Question(f"Accept what {name} would retire?", consequences, "Retire them")
    call.session.run(StartCrawl(name, loss))
    return ActionResult(f"Started {name}, with that loss accepted.")


@sources.action("remove-crawl")
def remove_crawl(call: Call, form: AdminForm) -> Question | ActionResult:
    name = form.raw("target")
    if not form.is_confirmed:
        consequences = [
            "It runs no more, and its URL and password are deleted.",
            "What it has written stays, until you remove its source too.",
        ]
        return Question(f"Stop {name}?", consequences, "Stop the crawl")
    call.session.run(RemoveCrawl(name))
    return ActionResult(f"Stopped {name}.")


@sources.action("remove", pool="bulk")
def remove_source(call: Call, form: AdminForm) -> Question | ActionResult:
    name = form.raw("target")
    if not form.is_confirmed:
        preview = call.session.run(RemoveSource(name, dry_run=True))
        losses = preview.removed.lines("This removes") or ["No asset, column or edge goes."]
        consequences = [
            *losses,
            f"Entities and edges that are deleted in all: {preview.deleted:,}.",
            *(each.message for each in preview.warnings),
            "All else that the source said is taken back, with its test results, runs and usage.",
            "If the source runs again, it writes anew.",
        ]
        return Question(f"Remove the source {name}?", consequences, "Remove the source")
    report = call.session.run(RemoveSource(name))
    call.warnings += (each.message for each in report.warnings)
    return ActionResult("\n".join([f"Removed the source {name}.", *report.removed.lines()]))
