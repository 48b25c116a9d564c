"""Proves that every document valid under the writer is valid under the reader, or says why not."""

from typing import Any

from kg.languages.compatibility import TOO_INTRICATE, trace
from kg.languages.encoding import shown
from kg.languages.errors import MAX_STEPS
from kg.languages.json_schema import claims
from kg.languages.json_schema.claims import (
    ContainerRules,
    Findings,
    SubschemaClaim,
    WritableValues,
    Writers,
    excluded,
    kinds_of,
    open_choice,
    step,
)
from kg.languages.json_schema.nodes import (
    Budget,
    InconclusiveError,
    NodeEquality,
    SchemaNode,
    Validation,
    type_names,
)
from kg.languages.schema import Conflict, SchemaSides


def prove(reader: SchemaNode, writer: SchemaNode, sides: SchemaSides) -> list[Conflict]:
    try:
        return trace([step(reader, [writer]).pair], _Prover(sides).examine)
    except (InconclusiveError, RecursionError):
        return [TOO_INTRICATE]


class _Prover:
    def __init__(self, sides: SchemaSides) -> None:
        self._sides = sides
        self._budget = Budget(2 * MAX_STEPS)
        self._equality = NodeEquality(self._budget)
        self._writable = WritableValues(self._budget)
        self._validation = Validation(self._budget, formats=True)
        self._containers = ContainerRules(self._holds, self._budget, sides)
        self._assumed: dict[SubschemaClaim, None] = {}
        self._refuted: set[SubschemaClaim] = set()

    def examine(self, claim: SubschemaClaim) -> Findings:
        """The conflicts of one claim, and the claims that it rests on."""
        reader, writers, kind = claim.reader, claim.writers, claim.kind
        self._budget.spend(1 + len(writers) // 4)
        if any(self._equality.same(reader, writer) for writer in writers):
            return
        if kind is None:
            yield from self._kinds(reader, writers)
        elif self._writable.is_empty(writers, kind):
            return
        elif (values := self._writable.values(writers, kind)) is not None:
            yield from self._values(reader, values)
        elif branches := open_choice(writers):
            yield from (step(reader, (*writers, branch), kind) for branch in branches)
        elif kind not in reader.kinds:
            yield self._retyped(reader, [kind])
        else:
            yield from self._rules(reader, writers, kind)
            yield from self._logic(reader, writers, kind)

    def _holds(self, claim: SubschemaClaim) -> bool:
        """Whether a claim is proved. One that recurs is about a smaller value, so it is assumed."""
        before = len(self._assumed)
        pending = [claim]
        while pending:
            if (current := pending.pop()) in self._assumed:
                continue
            self._assumed[current] = None
            if current in self._refuted or not self._defer(current, pending):
                self._refuted |= {claim, current}
                while len(self._assumed) > before:
                    self._assumed.popitem()
                return False
        return True

    def _defer(self, claim: SubschemaClaim, pending: list[SubschemaClaim]) -> bool:
        for item in self.examine(claim):
            if isinstance(item, Conflict):
                return False
            pending.append(item.pair)
        return True

    def _kinds(self, reader: SchemaNode, writers: Writers) -> Findings:
        kinds = kinds_of(writers)
        lost = [
            k for k in kinds if k not in reader.kinds and not self._writable.is_empty(writers, k)
        ]
        if lost:
            yield self._retyped(reader, lost)
        yield from (step(reader, writers, kind) for kind in kinds if kind in reader.kinds)

    def _retyped(self, reader: SchemaNode, lost: list[str]) -> Conflict:
        return Conflict(
            (),
            f"The type is {' or '.join(type_names(reader.kinds)) or 'none at all'} in "
            f"{self._sides.reader}, which cannot read {' or '.join(type_names(lost))} from "
            f"{self._sides.writer}. Keep the type, or add a new field instead.",
        )

    def _values(self, reader: SchemaNode, values: list[Any]) -> Findings:
        try:
            lost = [value for value in values if not self._validation.accepts(reader, value)]
        except InconclusiveError:
            self._budget.spend()
            yield self._undecided("the rules")
            return
        if lost:
            yield Conflict(
                (),
                f"A value may be {shown(lost).removeprefix('[').removesuffix(']')} in "
                f"{self._sides.writer} but not in {self._sides.reader}. Allow it in both.",
            )

    def _rules(self, reader: SchemaNode, writers: Writers, kind: str) -> Findings:
        if "enum" in reader.checks:
            yield Conflict(
                (),
                f"The values are limited to {shown(reader.checks['enum'])} in "
                f"{self._sides.reader} but not in {self._sides.writer}. Keep the same list in "
                "both, or add a new field instead.",
            )
        yield from claims.narrowed(reader, writers, kind, self._sides)
        if kind == "object":
            yield from self._containers.of_object(reader, writers)
        elif kind == "array":
            yield from self._containers.of_array(reader, writers)
        yield from (self._undecided(f'"{keyword}"') for keyword in sorted(reader.opaque))

    def _logic(self, reader: SchemaNode, writers: Writers, kind: str) -> Findings:
        yield from (step(part, writers, kind) for part in reader.parts)
        for keyword, branches in (("anyOf", reader.any_of), ("oneOf", reader.one_of)):
            if branches:
                yield from self._choice(keyword, branches, writers, kind)
        if "not" in reader.links and not self._apart(reader.links["not"], writers, kind):
            yield self._undecided('"not"')
        if "if" in reader.links:
            yield from self._condition(reader, writers, kind)

    def _choice(
        self, keyword: str, branches: list[SchemaNode], writers: Writers, kind: str
    ) -> Findings:
        possible = [branch for branch in branches if not self._apart(branch, writers, kind)]
        if len(possible) == 1:
            yield step(possible[0], writers, kind)
        elif self._is_void(writers, kind):
            return
        elif not possible:
            yield Conflict(
                (),
                f'No branch of "{keyword}" in {self._sides.reader} takes one of the forms that '
                f"{self._sides.writer} allows. Keep the branch in both.",
            )
        elif keyword == "oneOf":
            yield Conflict(
                (),
                f"The checker cannot decide whether each value of {self._sides.writer} matches "
                f'just one branch of "oneOf" in {self._sides.reader}. Tell the branches apart by '
                'a required property with a "const", or use "anyOf".',
            )
        elif not any(self._holds(SubschemaClaim(branch, writers, kind)) for branch in possible):
            yield self._undecided('"anyOf"')

    def _is_void(self, writers: Writers, kind: str) -> bool:
        """Whether a chosen `oneOf` branch is covered by another, so that it never matches alone."""
        return any(
            self._covers(other, chosen, kind)
            for writer in writers
            for chosen in writer.one_of
            if chosen in writers
            for other in writer.one_of
            if other is not chosen
        )

    def _condition(self, reader: SchemaNode, writers: Writers, kind: str) -> Findings:
        test = reader.links["if"]
        theirs = [(writer.links["if"], writer) for writer in writers if "if" in writer.links]
        if "then" in reader.links and not self._apart(test, writers, kind):
            known = [n for t, w in theirs if self._covers(t, test, kind) for n in w.linked("then")]
            yield step(reader.links["then"], (*writers, test, *known), kind)
        if "else" in reader.links and not self._holds(SubschemaClaim(test, writers, kind)):
            known = [n for t, w in theirs if self._covers(test, t, kind) for n in w.linked("else")]
            yield step(reader.links["else"], (*writers, test.negation, *known), kind)

    def _covers(self, wider: SchemaNode, narrower: SchemaNode, kind: str) -> bool:
        self._budget.spend()
        return self._holds(step(wider, [narrower], kind).pair)

    def _apart(self, node: SchemaNode, writers: Writers, kind: str) -> bool:
        """Whether no written value is valid under the node."""
        if self._writable.is_empty((*writers, node), kind):
            return True
        return any(self._covers(other, node, kind) for other in excluded(writers))

    def _undecided(self, what: str) -> Conflict:
        return Conflict(
            (),
            f"The checker cannot decide whether all that {self._sides.writer} allows passes "
            f"{what} in {self._sides.reader}. Keep this part the same in both, or set the "
            "compatibility level to NONE for this change.",
        )
