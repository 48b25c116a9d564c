"""What keeps one field of a user's model from being stored, and from becoming its triples."""

import re

from kg.model.model import BUILT_IN, Model
from kg.model.structure import Document, Field, Kind
from kg.model.vocabulary import PREFIXES, shorten, term

_PLAIN = {"string", "integer", "number", "boolean", "null"}
_NUMBERS = {"integer", "number"}
_DATATYPES = {
    "integer": {"integer"},
    "boolean": {"boolean"},
    "decimal": _NUMBERS,
    "double": _NUMBERS,
}
"""The JSON types that these take. Any other datatype takes text."""
_OWN_PROPERTIES = {
    term(name)
    for names in (
        "prov:wasDerivedFrom cg:upstream cg:downstream om:toColumn om:fromColumn",
        "cg:fieldOf cg:position cg:entityType cg:hasDerivedTag om:fullyQualifiedName",
    )
    for name in names.split()
}
_OWN_NAMES = {
    "id",
    "entityType",
    "containedIn",
    "position",
    "fieldOf",
    "derivedTags",
    "placeholder",
}
_SHARED_NAMES = {
    "table": ("name", "displayName", "description", "extension", "toolData", "tags", "owners"),
    "glossaryTerm": ("domains", "synonyms", "iri"),
    "user": ("teams",),
}
"""The catalog reads these in any type, and takes them to be as they are in this one."""


def _json_types(field: Field) -> set[str]:
    if given := field.form.get("type"):
        return {given} if isinstance(given, str) else {*given}
    kinds = {str: "string", int: "integer", float: "number", bool: "boolean"}
    return {kinds.get(type(each), "object") for each in field.form.get("enum", ())}


def of_name(field: Field) -> str | None:
    def form(each: Field) -> object:
        return each.kind, each.many, each.label, _json_types(each), each.form.get("format")

    name, table = field.name, BUILT_IN.types["table"].structure.fields
    is_managed = name == "fullyQualifiedName" or (
        name in table and table[name].kind is Kind.MANAGED
    )
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name):
        return "a field's name has letters, digits and underscores. Rename it."
    if name in _OWN_NAMES or (is_managed and field.kind is not Kind.MANAGED):
        return "the catalog writes a field of this name itself. Rename it."
    ours = [BUILT_IN.types[t].structure.fields[name] for t, n in _SHARED_NAMES.items() if name in n]
    ours += [table["columns"].inner.fields[name]] if name == "masks" else []
    if any(form(each) != form(field) for each in ours):
        return "the catalog has a field of this name in another form. Rename it, or $ref that."
    return None


def of_form(
    model: Model, field: Field, definition: Document, prefixes: dict[str, str], is_asset: bool
) -> str | None:
    """`definition` is the context's, and `is_asset` is about the field's holder."""
    is_mapped = field.in_graph and definition["@id"] is not None
    return _of_schema(model, field, is_mapped and is_asset) or (
        _of_context(model, field, definition, prefixes) if is_mapped else None
    )


def _of_schema(model: Model, field: Field, may_make_edges: bool) -> str | None:
    types, known = _json_types(field), (*model.types, "asset")
    if unknown := [each for each in (*field.targets, field.creates) if each and each not in known]:
        return f'no type is named "{unknown[0]}". Correct x-refers.'
    if field.scope:
        return "x-field-of is for the built-in types alone. Refer to the entity."
    are_assets = model.expand_targets(field.targets) <= model.expand_targets(("asset",))
    if field.edge and not (field.edge in ("in", "out") and may_make_edges and are_assets):
        return 'x-edge is "in" or "out", and needs assets at both ends and a term in the context.'
    if field.is_reference and not field.label and types != {"string", "object"}:
        return 'a reference needs "$ref": "common.json#/$defs/reference".'
    if field.kind is Kind.JSON and (field.many or types != {"object"}):
        return 'what is kept as JSON needs "type": "object".'
    if field.is_nested and (types != {"object"} or (field.many and field.kind is Kind.GROUP)):
        return 'an object needs "type": "object", and in a list an "x-class".'
    if field.in_graph and field.kind is Kind.VALUE and not (types and types <= _PLAIN):
        return 'it needs a plain "type", or "x-graph": "json" or "none".'
    return None


def _of_context(
    model: Model, field: Field, definition: Document, prefixes: dict[str, str]
) -> str | None:
    predicate, coercion = (term(definition.get(key, ""), prefixes) for key in ("@id", "@type"))
    is_iri = field.is_reference or field.form.get("format") == "iri"
    if (field.kind is Kind.GROUP) != (predicate == "@nest"):
        return 'the context maps an object with no "x-class" to "@nest", and nothing else.'
    if predicate in _OWN_PROPERTIES:
        return "the context maps it to a property that the catalog writes itself. Use your own."
    if (coercion == "@id") != is_iri:
        return 'the context needs "@type": "@id" exactly where x-refers or "format": "iri" is.'
    datatype = re.fullmatch(rf"{PREFIXES['xsd']}(\w+)", coercion)
    fits = datatype and _json_types(field) - {"null"} <= _DATATYPES.get(datatype[1], {"string"})
    if coercion not in ("", "@id") and not fits:
        return f'its "type" does not fit the context\'s "@type", {shorten(coercion)}.'
    wrong = "owl:DatatypeProperty" if is_iri or field.is_nested else "owl:ObjectProperty"
    if term(wrong) in model.kinds_of(predicate):
        return f"the ontology has {shorten(predicate, model.prefixes)} as an {wrong}. Correct one."
    return None
