"""The names of the breaks that are intended."""

from collections.abc import Sequence
from contextlib import suppress

from kg.errors import NotFoundError
from kg.findings import Finding
from kg.ledger.ledger import Ledger
from kg.model import names
from kg.model.finder import find


class Waivers:
    """Each is a subject, or a reference to a column or an asset. An asset's covers its columns."""

    def __init__(self, ledger: Ledger, written: Sequence[str]) -> None:
        self._meant: dict[str, list[str] | None] = dict.fromkeys(written)
        self._used: set[str] = set()
        for text in written:
            with suppress(NotFoundError):
                subject = find(ledger, text)
                if not ledger.contents(subject.entity.id):
                    self._meant[text] = names.split(subject.full_name)

    def cover(self, name: str | None) -> bool:
        parts = names.split(name or "")
        found = {
            text
            for text, meant in self._meant.items()
            if text == name or (meant and parts[: len(meant)] == meant)
        }
        self._used |= found
        return bool(found)

    def idle(self) -> list[Finding]:
        unused = (text for text in self._meant if text not in self._used)
        return [Finding(f"The waiver {text!r} covers nothing. Remove it.") for text in unused]
