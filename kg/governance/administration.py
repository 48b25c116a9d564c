"""Adds and removes policies, and checks a model before it is added."""

import re
from collections.abc import Iterator, Mapping

from kg.errors import RefusedError, UsageError
from kg.findings import Finding
from kg.governance import linting, model_files, policies
from kg.governance.drift import Drift
from kg.governance.policies import Policy
from kg.governance.report import report
from kg.governance.results import Addition
from kg.ledger.definitions import MODES, Definition, Kind, Mode
from kg.ledger.ledger import Ledger
from kg.model import imports
from kg.model.actors import Actor
from kg.model.model import Files, Model, in_folder
from kg.runtime.store import Store


def check_name(kind: str, name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise UsageError(f"{name!a} cannot name a {kind}. Give --name, with letters, digits and -.")


def lint(store: Store, policy: Policy) -> Iterator[Finding]:
    misspelt = linting.misspellings(policy, store.ledger.model)
    for message in (*misspelt, *linting.unknown_names(policy, store.ledger)):
        yield Finding(f"{policy.heading}: {message}", policy=policy.name)


def add_policy(
    store: Store, name: str, text: str, mode: Mode, limit: int | None, actor: Actor
) -> Addition:
    """Reports on a policy, then stores it, so that one whose query runs away is never in force."""
    ledger = store.ledger
    check_name("policy", name)
    if mode not in MODES:
        raise UsageError(f"Unknown mode {mode!r}. Use one of: {', '.join(MODES)}.")
    linting.check(text, name)
    policy = policies.compiled("policy", name, mode, text, ledger.model)
    for fault in linting.unseen(policy.mentioned):
        raise UsageError(f"{name}: {fault}")
    warnings = list(lint(store, policy))
    if not policy.targets:
        cure = "".join(f"\n{each.message}" for each in warnings) or " Add sh:targetClass."
        raise UsageError(f"{name}: no shape has a target, so it would pass everything.{cure}")
    found = report(store, [policy], limit)
    with ledger.write_lock, ledger.definitions.changing(ledger.model):
        definition = define(ledger, "policy", name, mode, {policies.FILE: text}, actor)
    return Addition.of(definition, warnings, found)


def remove_policy(store: Store, name: str, actor: Actor) -> None:
    definitions = store.ledger.definitions
    with store.ledger.write_lock, definitions.changing(store.ledger.model):
        define(store.ledger, "policy", name, definitions.find("policy", name).mode, {}, actor)


def define(
    ledger: Ledger, kind: Kind, name: str, mode: Mode, files: Files, actor: Actor
) -> Definition:
    definition = ledger.definitions.add(kind, name, mode, files, actor.name)
    if definition not in ledger.definitions.current:
        action, detail = "added" if files else "removed", f"version {definition.version}, {mode}"
        ledger.audit.note(actor, f"{kind}.{action}", f"{kind}:{name}", detail if files else "")
    return definition


def chosen_policies(ledger: Ledger, name: str | None) -> list[Policy]:
    """The policy of this name, or all that are in force."""
    if name is None:
        return list(policies.in_force(ledger))
    kind = "model" if name.startswith("model:") else "policy"
    definition = ledger.definitions.find(kind, name.removeprefix("model:"))  # type: ignore[arg-type]
    return [policies.of(definition, ledger.model)]


def checked_model(
    before: Mapping[str, Files], added: Mapping[str, Files], name: str
) -> tuple[Model, list[Finding]]:
    """All the models are checked, because one may build on another."""
    if faults := list(model_files.faults(added)):
        raise RefusedError(faults)
    _check_imports(before, added, name)
    model = Model(added)
    drifts = {each: Drift(model, each) for each in added}
    try:
        faults = [fault for drift in drifts.values() for fault in drift.faults()]
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"a schema or a context has a form that cannot be read ({error!r})."
        cure = "Check each $ref and each x- keyword."
        raise RefusedError([Finding(f"{cause} {cure}", file=name)]) from None
    if faults:
        raise RefusedError(faults)
    return model, list(drifts[name].warnings()) if name in drifts else []


def _check_imports(before: Mapping[str, Files], added: Mapping[str, Files], name: str) -> None:
    """A model's ontologies may import each other, and those of the other models."""
    files = _ontologies(added)
    own = [each for each in files if each.startswith(f"{name}/")]
    cure = "Add that ontology as a model first, or put both in the ontology/ folder of one."
    imports.imported(files, cure, by=own)
    # An import that was unmet already is not this change's fault.
    lost = imports.unmet(files) - imports.unmet(_ontologies(before))
    findings = []
    for file, iri in sorted(lost):
        other = file.partition("/")[0]
        cause = f"the model {other} imports {iri}, which only {name} has."
        findings.append(Finding(f"{cause} Change or remove {other} first.", file=file))
    if findings:
        raise RefusedError(findings)


def _ontologies(models: Mapping[str, Files]) -> imports.Ontologies:
    return {
        f"{model}/ontology/{file}": (f"file:///{model}/{file}", policies.triples_of(text))
        for model, texts in models.items()
        for file, text in in_folder(texts, "ontology").items()
    }
