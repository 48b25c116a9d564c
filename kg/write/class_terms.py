"""A class of a user's ontology as a tag: the glossary term that stands for it."""

import re

from kg.model import names
from kg.model.entities import Entity
from kg.model.ontology import OntologyTerm, terms_of
from kg.model.references import known_as
from kg.model.terms import term
from kg.write.draft import Draft
from kg.write.placement import Placement


def class_named(draft: Draft, text: str) -> OntologyTerm | None:
    """The user's class that has this IRI or prefixed name."""
    if ":" not in text or not draft.model.added:
        return None
    found = terms_of(draft.model).get(term(text, draft.model.prefixes))
    return found if found and found.is_class and found.model else None


def term_for(draft: Draft, placement: Placement, named: OntologyTerm) -> Entity:
    """The term with the class's IRI. A new one goes in its model's glossary."""
    entity = known_as(draft, named.iri)
    if entity is None:
        local = re.split("[/#:]", named.iri.rstrip("/#"))[-1]
        label = " ".join(named.label.split() if named.label != named.name else ())[:250] or local
        name = f"{label} ({named.name})" if draft.named(_full_name(named, label)) else label
        entity = placement.ensure(draft.model.types["glossaryTerm"], [str(named.model), name])
        placement.note_iri(entity, named.iri)
    return entity


def _full_name(named: OntologyTerm, label: str) -> str:
    return names.join([str(named.model), label])
