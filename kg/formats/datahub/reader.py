"""Applies proposals to dossiers, and makes records of those that they were about."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from kg.errors import UsageError
from kg.findings import Origin
from kg.formats import datasets
from kg.formats.datahub import aspects, patches, proposals
from kg.formats.datahub.naming import Namer
from kg.formats.datahub.proposals import Proposal
from kg.formats.datahub.translation import Translation
from kg.formats.dossiers import Dossiers
from kg.formats.forms import MalformedError
from kg.model.clock import now
from kg.model.foreign import urns
from kg.model.foreign.names import DATAHUB, DBT, Naming
from kg.model.foreign.resolver import Resolver
from kg.model.foreign.urns import Urn
from kg.model.records import Reading, Record
from kg.model.structure import Document

_BOOKKEEPING = ("dataHubIngestionSource", "dataHubExecutionRequest")
"""Each run of the client makes more of these, and they hold its recipe."""
_SCHEMA = "schemaMetadata"
_OF_FIELD = ("globalTags", "glossaryTerms")
"""The aspects of a `schemaField` that its column takes."""


class Reader:
    def __init__(self, dossiers: Dossiers, resolver: Resolver) -> None:
        self._dossiers = dossiers
        self._resolver = resolver
        self._namer = Namer(dossiers, resolver)
        self._stand_ins: dict[Naming, Origin] = {}

    def take(self, data: object, origin: Origin) -> Iterator[Reading]:
        urn = None
        try:
            changed: dict[str, Document] = {}
            observed: dict[str, int] = {}
            for proposal in proposals.parse(data):
                urn = proposal.urn.text
                if proposal.urn.type not in _BOOKKEEPING:
                    held = changed.get(urn, self._aspects(urn))
                    changed[urn] = self._applied(proposal, held)
                    if self._is_observation(proposal):
                        observed[urn] = proposal.observed or now()
        except MalformedError as error:
            yield error.rejection(urn or "a DataHub proposal", origin, self._dossiers.source)
            return
        for text, held in changed.items():
            dossier = self._dossiers.open(text, origin)
            dossier.update(aspects=held) if held else dossier.clear()
            if text in observed:
                dossier["observed"] = observed[text]

    def _is_observation(self, proposal: Proposal) -> bool:
        """Whether it lists a dataset's columns, and not just as before."""
        if proposal.aspect != _SCHEMA or proposal.change in ("PATCH", "DELETE"):
            return False
        dossier = self._dossiers[proposal.urn.text]
        is_news = proposal.value != dossier.get("aspects", {}).get(_SCHEMA)
        return bool(proposal.value.get("fields")) and (is_news or "observed" not in dossier)

    def _aspects(self, text: str) -> Document:
        return self._dossiers[text].get("aspects", {})  # type: ignore[no-any-return]

    def _applied(self, proposal: Proposal, held: Document) -> Document:
        name, value = proposal.aspect, proposal.value
        if proposal.change == "DELETE":
            is_whole = not name or name.endswith("Key")
            return {} if is_whole else {key: each for key, each in held.items() if key != name}
        if proposal.change == "PATCH":
            value = patches.apply(name, held.get(name), value)
        elif proposal.change.startswith("CREATE") and name in held:
            return held
        if name in aspects.FORMS and proposal.urn.type in aspects.PROPERTIES:
            aspects.read(name, value)
            if proposal.change != "PATCH" and name in held:
                value = _with_untold_columns(name, held[name], value)
        elif name in _OF_FIELD and proposal.urn.type == "schemaField":
            aspects.read(name, value)
        elif not name.endswith("Key"):
            kind = proposal.urn.type
            self._dossiers.passed_over[name if kind in aspects.PROPERTIES else f"of {kind}"] += 1
        if aspects.is_outdated(name, value, held.get(name, {})):
            return held
        return held | {name: value}

    def readings(self) -> Iterator[Reading]:
        if self._dossiers.afresh:
            self._protect_production()
        self._pass_on_field_tags()
        self._tell_twins()
        model, source = self._resolver.directory.model, self._dossiers.source
        made = set()
        for text, origin in list(self._dossiers.touched.items()):
            urn, held = urns.parse(text), self._aspects(text)
            try:
                is_told = held or self._dossiers[text].get("fields")
                if is_told and self._is_live(urn) and (naming := self._namer.of(urn)):
                    mention = partial(self._mention, origin)
                    translation = Translation(urn, naming, self._dossiers[text], mention)
                    yield from list(translation.records(model, origin, source))
                    made.add(text)
                elif "twin" in self._dossiers[text] and not held:
                    self._mention(origin, urn)
            except urns.UrnError as error:
                yield from self._refused(text, origin, error)
        for naming, origin in self._stand_ins.items():
            if naming.text not in made:
                body = datasets.identity(naming) | {"placeholder": True}
                yield Record(body, origin, source, naming.text, names=(naming,))
        yield from self._dossiers.readings("aspects, which are kept as they came")

    def _protect_production(self) -> None:
        """Refuses a snapshot of another environment from a source that has production's assets."""
        source, identities = self._dossiers.source, self._resolver.directory.identities
        every = map(urns.parse, self._dossiers.touched)
        found = {urn.parts[2].upper() for urn in every if urn.type in ("dataset", "mlModel")}
        if not found or not found.issubset(urns.NOT_PRODUCTION):
            return
        places = (b.location for b in identities.bindings() if b.tool == DATAHUB)
        known = (k for p in places if urns.is_production(p) for k in identities.names_at(p))
        texts = (k.text for k in known if k.text.startswith(f"{urns.PREFIX}dataset:"))
        if any(source in identities.dossiers(text) for text in texts):
            other = shlex.quote(f"{source}-{min(found).lower()}")
            raise UsageError(
                f"This input is of {min(found)}, and --sync would retire what the source "
                f'"{source}" has of production. Nothing was stored. To load it beside that, '
                f"use --source {other}"
            )

    def _refused(self, text: str, origin: Origin, error: urns.UrnError) -> Iterator[Reading]:
        """The URN stays as it was."""
        del self._dossiers.touched[text]
        yield MalformedError("", str(error)).rejection(text, origin, self._dossiers.source)

    def _pass_on_field_tags(self) -> None:
        """A `schemaField`'s tags go into its dataset's record, so that they leave with that."""
        for text, origin in list(self._dossiers.touched.items()):
            with suppress(urns.UrnError):  # Such a field is only kept as it came.
                urn = urns.parse(text)
                if urn.type != "schemaField" or urns.parse(urn.parts[0]).type != "dataset":
                    continue
                (dataset, path), held = urn.parts, self._aspects(text)
                tags = {name: held[name] for name in _OF_FIELD if name in held}
                if tags:
                    self._dossiers.open(dataset, origin).setdefault("fields", {})[path] = tags
                elif path in self._dossiers[dataset].get("fields", ()):
                    del self._dossiers.open(dataset, origin)["fields"][path]

    def _tell_twins(self) -> None:
        """dbt's dataset may say nothing of the warehouse whose table it is."""
        for text, origin in list(self._dossiers.touched.items()):
            with suppress(urns.UrnError):  # It is reported when its turn comes.
                urn = urns.parse(text)
                is_table = urn.type == "dataset" and urn.platform != DBT
                for twin in self._namer.twins(urn) if is_table else ():
                    if self._dossiers[twin.text].get("twin") != text:
                        self._dossiers.open(twin.text, origin)["twin"] = text

    def _is_live(self, urn: Urn) -> bool:
        """A stateful run keeps its checkpoint on a job of the orchestrator `datahub`."""
        if urn.type not in aspects.PROPERTIES or "urn:li:dataFlow:(datahub," in urn.text:
            return False
        return not aspects.read("status", self._aspects(urn.text).get("status")).removed

    def _mention(self, origin: Origin, urn: Urn) -> Naming | None:
        """What has been removed keeps its edges for its return, if the catalog ever had it."""
        naming = self._namer.of(urn) if urn.type in aspects.PROPERTIES else None
        if naming and not self._is_live(urn):
            return naming if self._resolver.stored(naming) else None
        if naming and not self._aspects(naming.text):
            self._stand_ins.setdefault(naming, origin)
        return naming


def _with_untold_columns(name: str, earlier: Document, value: Document) -> Document:
    """A run that could not list columns, or trace them, does not say that there are none."""
    if name == _SCHEMA and not value.get("fields") and earlier.get("fields"):
        return value | {"fields": earlier["fields"]}
    if name not in ("upstreamLineage", "dataJobInputOutput") or value.get("fineGrainedLineages"):
        return value
    told, kept = aspects.read(name, value), []
    for given in aspects.plain(earlier).get("fineGrainedLineages", ()):
        upstreams = _fields_of(told.starts, given.get("upstreams", []))
        made = given.get("downstreams", [])
        if upstreams and (name == "upstreamLineage" or _fields_of(told.ends, made) == made):
            kept.append(given | {"upstreams": upstreams})
    return value | {"fineGrainedLineages": kept} if kept else value


def _fields_of(holders: list[str], fields: list[str]) -> list[str]:
    prefixes = tuple(f"{urns.PREFIX}schemaField:({each}," for each in holders)
    return [each for each in fields if each.startswith(prefixes)]
