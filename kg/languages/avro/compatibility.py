"""Avro's schema resolution, with each failure reported as a conflict."""

from collections.abc import Iterator
from functools import cache

from kg.languages.avro.parser import UNDEFINED, AvroField, Type
from kg.languages.compatibility import PairStep, trace
from kg.languages.errors import excerpt
from kg.languages.schema import Conflict, SchemaSides, field_name

_PROMOTIONS = {
    "int": ("long", "float", "double"),
    "long": ("float", "double"),
    "float": ("double",),
    "string": ("bytes",),
    "bytes": ("string",),
}

Findings = Iterator[Conflict | PairStep[tuple[Type, Type]]]


def resolve(reader: Type, writer: Type, sides: SchemaSides) -> list[Conflict]:
    choices = cache(_by_label)

    def compare(pair: tuple[Type, Type]) -> Findings:
        reading, written = pair
        if "union" not in (reading.kind, written.kind) and _choose(choices(reading), written):
            yield from _contents(reading, written, sides)
            return
        for branch in written.branches:
            if chosen := _choose(choices(reading), branch):
                yield PairStep((), (chosen, branch))
            else:
                yield Conflict((), _mismatch(reading, branch, sides))

    return trace([(reader, writer)], compare)


def _by_label(reader: Type) -> dict[tuple[str, str], Type]:
    """The reader's branches by the kinds and names that they match. The first branch wins."""
    labelled: dict[tuple[str, str], Type] = {}
    for branch in reader.branches:
        labelled.setdefault((branch.kind, branch.name), branch)
    for branch in reader.branches:
        for alias in branch.aliases:
            labelled.setdefault((branch.kind, alias), branch)
        labelled.setdefault((branch.kind, "*." + _short(branch)), branch)
    return labelled


def _choose(labelled: dict[tuple[str, str], Type], written: Type) -> Type | None:
    labels = [(written.kind, written.name), (written.kind, "*." + _short(written))]
    labels += [(kind, "") for kind in _PROMOTIONS.get(written.kind, ())]
    return next((labelled[label] for label in labels if label in labelled), None)


def _short(named: Type) -> str:
    return named.name.rpartition(".")[2]


def _mismatch(reader: Type, written: Type, sides: SchemaSides) -> str:
    if UNDEFINED in (written.kind, reader.kind):
        cure = "One of them is not defined, so the checker cannot decide. Add its definition."
    elif written.name and reader.kind == written.kind:
        cure = f'Keep the name, or list "{written.name}" in the "aliases" of {reader.display}.'
    elif written.kind == "null" or reader.kind == "union":
        cure = f"Allow {written.display} in both, or add a new field instead."
    else:
        cure = "Keep the type, or add a new field with a default instead."
    return (
        f"The type is {reader.display} in {sides.reader}, which cannot read "
        f"{written.display} from {sides.writer}. {cure}"
    )


def _contents(reader: Type, writer: Type, sides: SchemaSides) -> Findings:
    if _changes_meaning(reader, writer):
        kept = "precision and the scale" if reader.decimal and writer.decimal else "logical type"
        yield Conflict(
            (),
            f"The type is {reader.display} in {sides.reader} but {writer.display} in "
            f"{sides.writer}, so values would be misread. Keep the {kept}, or add a new field "
            "instead.",
        )
    if reader.kind == "record":
        written = {field.name: field for field in writer.fields}
        for field in reader.fields:
            yield from _field(field, written, sides)
    elif reader.kind == "enum":
        yield from _symbols(reader, writer, sides)
    elif reader.kind == "fixed" and reader.attributes["size"] != writer.attributes["size"]:
        yield Conflict(
            (),
            f"The size of {reader.name} is {reader.attributes['size']} in {sides.reader} but "
            f"{writer.attributes['size']} in {sides.writer}. Keep the size, or add a new field.",
        )
    elif reader.inner:
        yield PairStep((), (reader.inner[0], writer.inner[0]))


def _changes_meaning(reader: Type, writer: Type) -> bool:
    """Adding or dropping a logical type keeps the value. But a decimal never reads as a string."""
    if reader.meaning and writer.meaning:
        return reader.meaning != writer.meaning
    return bool(reader.decimal or writer.decimal) and reader.kind != writer.kind


def _field(field: AvroField, written: dict[str, AvroField], sides: SchemaSides) -> Findings:
    path = (field_name(field.name),)
    sources = [written[name] for name in (field.name, *field.aliases) if name in written]
    # Libraries differ on whether a name or an alias wins, so each has to be readable.
    for source in sources:
        yield PairStep(path, (field.type, source.type))
    if not sources and "default" not in field.attributes:
        yield Conflict(
            path,
            f"The field has no default in {sides.reader} and is missing from {sides.writer}. "
            "Give it a default, or keep it in both.",
        )


def _symbols(reader: Type, writer: Type, sides: SchemaSides) -> Findings:
    missing = [symbol for symbol in writer.attributes["symbols"] if symbol not in reader.symbols]
    if missing and "default" not in reader.attributes:
        yield Conflict(
            (),
            f"The enum {reader.name} has {excerpt(', '.join(missing))} in {sides.writer} but not "
            f'in {sides.reader}. Keep the symbols in both, or give the enum a "default" first.',
        )
