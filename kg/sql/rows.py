"""What a table, a query or an expression yields, in terms of the columns of tables."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

Fields = Mapping[str, "Fields"]
"""The fields of a struct, or of an array's structs, each with its own."""
BEHIND_A_STAR = "the columns behind a * are not known"


def is_name(text: str) -> bool:
    """Whether the catalog accepts this text as a column's name."""
    return 0 < len(text) <= 1024


class Relation(NamedTuple):
    """A table that a query may read. `columns` is given only if it is known to be complete."""

    key: str
    columns: Sequence[str] | None = None
    fields: Fields | None = None
    """The struct fields of each column, where they are known."""
    some_columns: Sequence[str] = ()
    """Without `columns`, those that it is known to have."""


class SourceColumn(NamedTuple):
    relation: str
    column: str
    path: tuple[str, ...] = ()
    """The path to a field inside the column."""


@dataclass(slots=True)
class QueryLineage:
    outputs: dict[str, set[SourceColumn] | None] = field(default_factory=dict)
    """Each output's sources, in order. A constant has none, and unknown sources are `None`."""
    indirect: set[SourceColumn] = field(default_factory=set)
    """The columns that filter, join, group, sort or limit."""
    read: set[SourceColumn] = field(default_factory=set)
    """The other columns that the query names.

    It breaks without them, but takes no value from them.
    """
    has_all_outputs: bool = False
    problems: list[str] = field(default_factory=list)
    """If there are any, the lineage may be incomplete."""
    relations: set[str] = field(default_factory=set)
    """The keys of the relations that the query reads, even if it needs none of their columns."""
    missing: set[str] = field(default_factory=set)
    """The column names that the query reads and that certainly do not exist, in lower case."""

    @property
    def sources(self) -> set[SourceColumn]:
        """Every column that is used, in any of the three ways."""
        return self.read.union(self.indirect, *filter(None, self.outputs.values()))

    def rename_source(self, relation: str, old: str, new: str) -> None:
        for sources in (self.read, self.indirect, *filter(None, self.outputs.values())):
            found = {
                s for s in sources if (s.relation, s.column.lower()) == (relation, old.lower())
            }
            sources -= found
            sources |= {each._replace(column=new) for each in found}

    def rename_relation(self, old: str, new: str) -> None:
        self.relations = {new if each == old else each for each in self.relations}
        for sources in (self.read, self.indirect, *filter(None, self.outputs.values())):
            found = {each for each in sources if each.relation == old}
            sources -= found
            sources |= {each._replace(relation=new) for each in found}

    def rename_output(self, old: str, new: str) -> None:
        self.outputs = {new if n.lower() == old.lower() else n: s for n, s in self.outputs.items()}


class ValueLineage(NamedTuple):
    sources: frozenset[SourceColumn] = frozenset()
    shaping: frozenset[SourceColumn] = frozenset()
    """The columns that choose the rows of its subqueries."""
    problem: str = ""
    """Why the value may have more sources than these."""
    fields: tuple["OutputColumn", ...] = ()

    @property
    def used(self) -> frozenset[SourceColumn]:
        return self.sources | self.shaping

    def field(self, name: str) -> "ValueLineage":
        """The lineage of a struct's field. An unknown field may come from any part of the value."""
        found = [each.value for each in self.fields if each.name.lower() == name.lower()]
        return merged(found) if found else self._replace(fields=())


def merged(values: Iterable[ValueLineage]) -> ValueLineage:
    """The lineage of a value that is made from all of these. A single value keeps its fields."""
    given = list(values)
    if len(given) == 1:
        return given[0]
    return ValueLineage(
        frozenset().union(*(each.sources for each in given)),
        frozenset().union(*(each.shaping for each in given)),
        next((each.problem for each in given if each.problem), ""),
    )


class OutputColumn(NamedTuple):
    name: str
    """Empty if the query gives the column no name."""
    value: ValueLineage


class Unlisted(NamedTuple):
    """Any number of columns whose names are not known."""

    value_of: Callable[[str], ValueLineage]
    reason: str = BEHIND_A_STAR
    is_of_table: bool = True
    """Whether they are a table's.

    If not, as after UNNEST, their sources are the same for any name.
    """
    without: frozenset[str] = frozenset()
    """Names that are certainly not among them, in lower case."""


@dataclass(frozen=True)
class Rows:
    columns: tuple[OutputColumn, ...] = ()
    unlisted: tuple[Unlisted, ...] = ()
    shaping: frozenset[SourceColumn] = frozenset()
    """The columns that filter, group or sort the rows."""

    def __add__(self, other: "Rows") -> "Rows":
        return Rows(
            self.columns + other.columns,
            self.unlisted + other.unlisted,
            self.shaping | other.shaping,
        )

    @cached_property
    def by_name(self) -> Mapping[str, list[OutputColumn]]:
        found = defaultdict(list)
        for column in self.columns:
            found[column.name.lower()].append(column)
        return dict(found)

    def find(self, name: str) -> ValueLineage | None:
        """Finds a listed column. Letter case counts only if several columns match."""
        found = self.by_name.get(name.lower(), ())
        exact = [each for each in found if each.name == name]
        return merged(each.value for each in exact or found) if found else None

    def may_have(self, name: str) -> list[Unlisted]:
        return [each for each in self.unlisted if name.lower() not in each.without]

    def whole(self) -> ValueLineage:
        """The lineage of a value that is made from every column."""
        rest = (ValueLineage(problem=each.reason) for each in self.unlisted)
        return merged([*(each.value for each in self.columns), *rest])

    def without(self, names: Iterable[str]) -> "Rows":
        folded = {name.lower() for name in names}
        return Rows(
            tuple(each for each in self.columns if each.name.lower() not in folded),
            tuple(each._replace(without=each.without | folded) for each in self.unlisted),
            self.shaping,
        )

    def swapped(self, changes: Mapping[str, OutputColumn]) -> "Rows":
        """Replaces the named columns, keeping their positions."""
        new = {name.lower(): column for name, column in changes.items()}
        columns = [new.get(each.name.lower(), each) for each in self.columns]
        columns += [column for name, column in new.items() if name not in self.by_name]
        return replace(self.without(new), columns=tuple(columns))

    def shaped_by(self, value: ValueLineage) -> "Rows":
        return replace(self, shaping=self.shaping | value.used)


def rows_of(relation: Relation) -> Rows:
    def column(name: str, source: SourceColumn, fields: Fields) -> OutputColumn:
        inner = (column(n, source._replace(path=(*source.path, n)), f) for n, f in fields.items())
        return OutputColumn(name, ValueLineage(frozenset([source]), fields=tuple(inner)))

    def top(name: str) -> OutputColumn:
        return column(name, SourceColumn(relation.key, name), (relation.fields or {}).get(name, {}))

    if relation.columns:
        return Rows(tuple(map(top, relation.columns)))
    spellings: dict[str, str] = {}
    others = Unlisted(lambda n: top(spellings.setdefault(n.lower(), n)).value)
    return Rows(tuple(map(top, relation.some_columns)), (others,))


def made_from(value: ValueLineage, reason: str = BEHIND_A_STAR) -> Rows:
    """Columns of any name, all of which come from one value."""
    return Rows(unlisted=(Unlisted(value.field, reason, is_of_table=False),))


def spread(value: ValueLineage) -> Rows:
    """A struct's fields as columns."""
    return Rows(value.fields) if value.fields else made_from(value)
