"""What a reader's rules for objects and arrays demand of the writer."""

from collections.abc import Callable
from functools import cache

from kg.languages.fields import field_name
from kg.languages.json_schema import bounds
from kg.languages.json_schema.claims import Claim, Findings, Writers, kinds_of, step
from kg.languages.json_schema.nodes import Budget, Node
from kg.languages.schema import Conflict, Sides


class Containers:
    def __init__(self, holds: Callable[[Claim], bool], budget: Budget, sides: Sides) -> None:
        self._holds = holds
        self._budget = budget
        self._sides = sides
        # The same choice has to be the same node, or a recursive claim would never repeat.
        self._either = cache(lambda *options: Node(any_of=list(options)))

    def of_object(self, reader: Node, writers: Writers) -> Findings:
        sides = self._sides
        promised = bounds.required(writers)
        for name in bounds.required([reader]):
            if name not in promised:
                yield Conflict(
                    (field_name(name),),
                    f"The field is required in {sides.reader} but may be missing in "
                    f"{sides.writer}. Make it optional, or keep it required in both.",
                )
        everyone = (reader, *writers)
        cost = 1 + sum(1 + len(node.patterns) for node in everyone) // 4
        for name in dict.fromkeys(name for node in everyone for name in node.properties):
            self._budget.spend(cost)
            yield from self._property(name, reader, writers)
        yield from self._other_properties(reader, writers)
        for names in reader.linked("propertyNames"):
            yield step(names, [n for w in writers for n in w.linked("propertyNames")], "string")

    def _property(self, name: str, reader: Node, writers: Writers) -> Findings:
        sides, path = self._sides, (field_name(name),)
        written = [node for writer in writers for node in writer.for_property(name)]
        is_declared = any(name in writer.properties for writer in writers)
        for reading in reader.for_property(name):
            following = step(reading, written, path=path)
            if not reading.kinds and kinds_of(written):
                yield Conflict(
                    path,
                    f"The field may be written under {sides.writer}, but {sides.reader} forbids "
                    "it. Keep it in both, as an optional property.",
                )
            elif is_declared or not all(self._holds(Claim(node, ())) for node in written):
                yield following
            elif not self._holds(following.pair):
                yield Conflict(
                    path,
                    f"The field has a rule in {sides.reader} but is not declared in "
                    f"{sides.writer}, whose object is open: its data may already hold any value "
                    'under this name. Set "additionalProperties": false from the first version '
                    "on, and optional fields can be added under BACKWARD. To keep objects open, "
                    "add fields under FORWARD, or use NONE for this one change.",
                )

    def _other_properties(self, reader: Node, writers: Writers) -> Findings:
        rules: list[tuple[str | None, Node]] = list(reader.patterns.items())
        rules += [(None, node) for node in reader.linked("additionalProperties")]
        for pattern, reading in rules:
            written = []
            for writer in writers:
                self._budget.spend(1 + len(writer.patterns))
                if pattern is not None and pattern in writer.patterns:
                    written.append(writer.patterns[pattern])
                elif rest := writer.linked("additionalProperties"):
                    rest += [
                        node
                        for other, node in writer.patterns.items()
                        if pattern is not None or other not in reader.patterns
                    ]
                    written.append(rest[0] if len(rest) == 1 else self._either(*rest))
            if not reading.kinds and kinds_of(written) and not any(w.any_of for w in written):
                yield Conflict(
                    (),
                    f"The object may have undeclared properties in {self._sides.writer} that "
                    f'{self._sides.reader} forbids. Keep "additionalProperties" the same in both, '
                    "or use the level NONE for this one change.",
                )
            else:
                yield step(reading, written)

    def of_array(self, reader: Node, writers: Writers) -> Findings:
        longest = -bounds.tightest(writers, "array", -1)[0]
        for index in range(1 + max(len(node.prefix) for node in (reader, *writers))):
            self._budget.spend(1 + len(writers) // 4)
            for reading in reader.for_item(index) if index < longest else ():
                yield step(reading, [node for w in writers for node in w.for_item(index)])
        found = [each for writer in writers for each in writer.contained]
        for wanted, least, most in reader.contained:
            has_enough = least == 0 or any(
                fewest >= least and self._holds(step(wanted, [node]).pair)
                for node, fewest, _ in found
            )
            has_no_more = most >= longest or any(
                limit <= most and self._holds(step(node, [wanted]).pair) for node, _, limit in found
            )
            if not (has_enough and has_no_more):
                yield Conflict(
                    (),
                    f"The checker cannot decide whether each array of {self._sides.writer} has "
                    f'what "contains" asks for in {self._sides.reader}. Keep it the same in both.',
                )
