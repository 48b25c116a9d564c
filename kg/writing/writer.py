"""Goes with `call.writer`. Use `Session.run`."""

from typing import TypeVar

from kg.operations.base import Session, Write

_T = TypeVar("_T")


class Writer(Session):
    def perform(self, operation: Write[_T]) -> _T:
        return self.run(operation)
