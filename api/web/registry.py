"""The registry's subjects, and the differences between their versions."""

import re

import orjson
from starlette.responses import Response

from api.http.calls import Call
from api.http.routing import Lane, Whole
from api.web import diffs, links, rendering
from api.web.diffs import FieldDiff, readable
from api.web.links import Page
from kg import NotFoundError
from kg.ledger.schemas import SubjectVersion
from kg.model.history import Difference
from kg.model.subjects import Content
from kg.registry.dependants import topic_of
from kg.registry.subjects import RegistryError, among

routes = rendering.routes()

_PAGE = 50
_MOST_LINES = 2000


@routes("GET /subjects", "reader", Lane.READ)
def listing(call: Call, name: str = "", deleted: bool = False, offset: Whole = 0) -> Response:
    registry, wanted = call.state.registry, name.strip().casefold()
    with registry.reading() as subjects, registry.settings() as settings:
        groups = subjects.grouped("")
        named = (each for each in groups if wanted in each[0].subject.casefold())
        kept = [each for each in named if deleted or among(each, "live")]
        asked = {"name": name, "deleted": "true" if deleted else None}
        found = Page.of(kept, offset, _PAGE, lambda n: links.to("/subjects", **asked, offset=n))
        rows = [
            (
                latest,
                subjects.schema(latest.schema_id).content.language,
                settings.level(latest.subject),
                topic_of(call.ledger, latest.subject),
            )
            for latest in map(_latest, found.items)
        ]
    told = {"name": name, "deleted": deleted, "is_empty": not groups, "origin": call.visit.origin}
    return rendering.page(call, "registry/subjects.html", found=found, rows=rows, **told)


@routes("GET /subjects/{name}", "reader", Lane.READ)
def one(
    call: Call, name: str, from_: Whole | None = None, to: Whole | None = None, offset: Whole = 0
) -> Response:
    """By default, the latest version beside the one before it."""
    registry = call.state.registry
    with registry.reading() as subjects, registry.settings() as settings:
        if re.fullmatch(r'"\.+"', name) and not call.ledger.schemas.versions(name):
            name = name.strip('"')  # As `links.segment` writes dots.
        try:
            versions = subjects.versions(name, "all")
            new = _latest(versions) if to is None else subjects.version(name, to, "all")
            earlier = [each for each in versions if each.version < new.version] or [new]
            old = _latest(earlier) if from_ is None else subjects.version(name, from_, "all")
        except RegistryError as error:
            raise NotFoundError(str(error)) from None
        before, after = (subjects.schema(each.schema_id).content for each in (old, new))
        level, mode, topic = settings.level(name), settings.mode(name), topic_of(call.ledger, name)
    return rendering.page(
        call,
        "registry/subject.html",
        name=name,
        versions=versions[::-1],
        level=level,
        mode=mode,
        topic=topic,
        old=old,
        new=new,
        content=after,
        changes=_besides_the_text(before, after),
        lines=Page.of(
            _lines(before, after, is_alone=old == new),
            offset,
            _MOST_LINES,
            lambda n: links.to(
                f"/subjects/{links.segment(name)}",
                **{"from": old.version, "to": new.version},
                offset=n,
            ),
        ),
    )


def _latest(versions: list[SubjectVersion]) -> SubjectVersion:
    return (among(versions, "live") or versions)[-1]


def _lines(before: Content, after: Content, *, is_alone: bool) -> list[diffs.DiffLine]:
    if not is_alone:
        return diffs.line_diff(before.text, after.text)
    numbered = enumerate(diffs.lines_of(after.text), start=1)
    return [diffs.DiffLine("", text, new=number) for number, text in numbered]


def _besides_the_text(before: Content, after: Content) -> list[FieldDiff]:
    def parts(content: Content) -> dict[str, object]:
        references = [f"{r.name} ({r.subject}, version {r.version})" for r in content.references]
        rest = {"metadata": content.metadata, "rules": content.rule_set}
        texts = {key: value and orjson.dumps(value).decode() for key, value in rest.items()}
        return {"language": content.language, "references": references, **texts}

    old, new = parts(before), parts(after)
    return readable(
        Difference.of((key,), old[key], new[key]) for key in old if old[key] != new[key]
    )
