"""Adding and removing models and policies."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from kg.errors import RefusedError, UsageError
from kg.findings import Finding
from kg.governance import model_files, policies, proofreading
from kg.governance.answers import Addition, PolicyReport
from kg.governance.drift import Drift
from kg.governance.policies import Policy
from kg.governance.report import report
from kg.ledger.definitions import MODES, Definition, Kind, Mode
from kg.ledger.ledger import Ledger
from kg.model.actors import Actor
from kg.model.files import Files
from kg.model.model import Model
from kg.runtime.store import Store
from kg.write import migration


def _check_name(kind: str, name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise UsageError(f"{name!a} cannot name a {kind}. Give --name, with letters, digits and -.")


def _proofread(store: Store, policy: Policy) -> Iterator[Finding]:
    misspelt = proofreading.misspellings(policy, store.ledger.model)
    for message in (*misspelt, *proofreading.unknown_names(policy, store.ledger)):
        yield Finding(f"{policy.heading}: {message}", policy=policy.name)


def add_policy(
    store: Store, name: str, text: str, mode: Mode, limit: int | None, actor: Actor
) -> Addition:
    """The report comes first, so that a policy whose query runs away is never in force."""
    ledger = store.ledger
    _check_name("policy", name)
    if mode not in MODES:
        raise UsageError(f"Unknown mode {mode!r}. Use one of: {', '.join(MODES)}.")
    proofreading.check(text, name)
    policy = policies.compiled("policy", name, mode, text, ledger.model)
    warnings = list(_proofread(store, policy))
    if not policy.targets:
        cure = "".join(f"\n{each.message}" for each in warnings) or " Add sh:targetClass."
        raise UsageError(f"{name}: no shape has a target, so it would pass everything.{cure}")
    found = report(store, [policy], limit)
    with ledger.write_lock, ledger.definitions.changing(ledger.model):
        definition = _define(ledger, "policy", name, mode, {policies.FILE: text}, actor)
    return Addition.of(definition, warnings, found)


def remove_policy(store: Store, name: str, actor: Actor) -> None:
    definitions = store.ledger.definitions
    with store.ledger.write_lock, definitions.changing(store.ledger.model):
        _define(store.ledger, "policy", name, definitions.find("policy", name).mode, {}, actor)


def _define(
    ledger: Ledger, kind: Kind, name: str, mode: Mode, files: Files, actor: Actor
) -> Definition:
    definition = ledger.definitions.add(kind, name, mode, files, actor.name)
    if definition not in ledger.definitions.current:
        action, detail = "added" if files else "removed", f"version {definition.version}, {mode}"
        ledger.audit.note(actor, f"{kind}.{action}", f"{kind}:{name}", detail if files else "")
    return definition


def policy_report(store: Store, name: str | None, limit: int | None) -> PolicyReport:
    ledger = store.ledger
    if name is None:
        return report(store, list(policies.in_force(ledger)), limit)
    kind = "model" if name.startswith("model:") else "policy"
    definition = ledger.definitions.find(kind, name.removeprefix("model:"))  # type: ignore[arg-type]
    return report(store, [policies.of(definition, ledger.model)], limit)


def add_model(store: Store, name: str, given: Files, actor: Actor) -> Addition:
    _check_name("model", name)
    model_files.require_readable(name, given)
    return _remodel(store, name, dict(sorted(given.items())), actor)


def remove_model(store: Store, name: str, actor: Actor) -> Addition:
    with store.ledger.write_lock:
        return _remodel(store, store.ledger.definitions.find("model", name).name, {}, actor)


def _remodel(store: Store, name: str, given: Files, actor: Actor) -> Addition:
    ledger = store.ledger
    with ledger.write_lock:
        old = ledger.model
        added = {key: each for key, each in sorted({**old.added, name: given}.items()) if each}
        new, warnings = _checked(added, name)
        new = old if added == old.added else new
        with ledger.snapshot():
            _refuse(list(migration.orphans(ledger, new)))
        is_changed = new.fingerprint != old.fingerprint
        watched = [d for d in ledger.definitions.current if is_changed and d.mode != "audit"]
        watched = [each for each in watched if (each.kind, each.name) != ("model", name)]
        before = _violations(store, watched)
        # A query needs the graph, which is only made anew once the model has been stored.
        refusing = [d for d in watched if d.mode == "enforce" and not policies.of(d, new).queries]
        with ledger.definitions.changing(new):
            definition = _define(ledger, "model", name, "enforce", given, actor)
            if is_changed:
                start = ledger.head
                _refuse(migration.migrate(ledger, old, actor.name))
                ledger.audit.note_changes(actor, start, ledger.head, f"model {name}")
            if new is not old:
                _refuse(_new_violations(store, [definition, *refusing], before))
        store.follow_model()
        warnings += _new_violations(store, [d for d in watched if d not in refusing], before)
    others = (each for each in ledger.definitions.current if each.kind == "policy")
    warnings += [f for each in others for f in _proofread(store, policies.of(each, new))]
    return Addition.of(definition, warnings)


def _violations(store: Store, definitions: list[Definition]) -> list[Finding]:
    return report(store, [policies.of(d, store.ledger.model) for d in definitions], None).violations


def _new_violations(
    store: Store, definitions: list[Definition], old: list[Finding]
) -> list[Finding]:
    """Where a result points to, and how it names a term, may have changed with the model."""
    now = _violations(store, definitions)
    more = Counter((f.policy, f.entity) for f in now) - Counter((f.policy, f.entity) for f in old)
    return [finding for finding in now if (finding.policy, finding.entity) in more]


def _checked(added: Mapping[str, Files], name: str) -> tuple[Model, list[Finding]]:
    """All the models are checked, because one may build on another."""
    _refuse(list(model_files.faults(added)))
    model = Model(added)
    drifts = {each: Drift(model, each) for each in added}
    try:
        _refuse([fault for drift in drifts.values() for fault in drift.faults()])
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"a schema or a context has a form that cannot be read ({error!r})."
        cure = "Check each $ref and each x- keyword."
        raise RefusedError([Finding(f"{cause} {cure}", file=name)]) from None
    return model, list(drifts[name].warnings()) if name in drifts else []


def _refuse(findings: list[Finding]) -> None:
    if findings:
        raise RefusedError(findings)
