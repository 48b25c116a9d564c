"""Adds and removes standards."""

from collections.abc import Mapping

from kg.errors import UsageError, Warn
from kg.findings import describe
from kg.ledger.ledger import Ledger
from kg.ledger.standards import Standard
from kg.model.actors import Actor
from kg.model.limits import MAX_STANDARD_BYTES, MEBIBYTE
from kg.model.publishers import PUBLICATIONS


def add(
    ledger: Ledger,
    actor: Actor,
    name: str,
    texts: Mapping[str, str],
    contexts: Mapping[str, str],
    warn: Warn,
) -> Standard:
    """Stores a new version, unless it equals the last. Contexts alone are added to the last."""
    from kg.shacl import validator
    from kg.standards.rules import Rules

    if not texts:
        known = ", ".join(PUBLICATIONS)
        raise UsageError(f"Give the standard's files. Only these need just their name: {known}.")
    standards = ledger.standards
    with ledger.write_lock:
        last = standards.bundle(name) if name in standards.versions else None
        if last and texts.keys() <= set(contexts.values()):
            texts, contexts = _extended(last.texts, last.contexts, texts, contexts)
        if sum(map(len, texts.values())) > MAX_STANDARD_BYTES:
            most = MAX_STANDARD_BYTES // MEBIBYTE
            raise UsageError(f"A standard holds {most} MiB at most. Give fewer files.")
        rules = Rules(texts, contexts, standards.context)
        if rules.shapes:
            validator.validate([], rules.shapes)  # It raises if pySHACL cannot load them.
        if (bundle := rules.bundle) != last:
            with ledger.transaction():
                version = standards.store(name, bundle, actor.name)
                ledger.audit.note(actor, "standard.added", f"standard:{name}", f"version {version}")
        if warnings := list(rules.warnings()):
            warn(describe(warnings))
        return standards.describe(name)


def _extended(
    old_texts: Mapping[str, str],
    old_contexts: Mapping[str, str],
    texts: Mapping[str, str],
    contexts: Mapping[str, str],
) -> tuple[dict[str, str], dict[str, str]]:
    """A new context whose file name is taken by another text is stored under its URL."""
    kept = {url: name for url, name in old_contexts.items() if url not in contexts}
    replaced = set(old_contexts.values()) - set(kept.values())
    merged = {name: text for name, text in old_texts.items() if name not in replaced}
    for url, name in contexts.items():
        kept[url] = name if merged.get(name) in (None, texts.get(name)) else url
        merged[kept[url]] = texts.get(name, "")
    return merged, kept


def remove(ledger: Ledger, actor: Actor, name: str) -> None:
    with ledger.write_lock:
        standard = ledger.standards.describe(name)
        held = [f"--source {each}" for each in standard.sources]
        if held := held + [f"--token {each}" for each in standard.tokens]:
            cure = f"First run: catagraph standard release {' '.join(held)}"
            raise UsageError(f"A source or a token is held to the standard {name}. {cure}")
        with ledger.transaction():
            ledger.standards.store(name, None, actor.name)
            ledger.audit.note(actor, "standard.removed", f"standard:{name}")
