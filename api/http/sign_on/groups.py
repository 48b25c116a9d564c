"""The file that says what each of the provider's groups is given."""

from pathlib import Path

import msgspec

from kg.findings import Origin
from kg.formats import yaml_text
from kg.formats.text import Text, unreadable
from kg.ledger.credentials import ROLES, Role

_CURE = f"A group may have role ({', '.join(ROLES)}), teams (a list of names) and bot (true)."


class Grant(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    role: Role | None = None
    teams: tuple[str, ...] = ()
    bot: bool = False


def load(file: Path) -> dict[str, Grant]:
    origin = Origin(str(file))
    try:
        with file.open("rb") as stream:
            values = list(yaml_text.values(Text(stream, str(file))))
    except OSError as error:
        cure = "Write it, or name another with --oidc-groups."
        raise unreadable(origin, f"{error.strerror}. {cure}") from None
    if faulty := next((value for value in values if value.fault), None):
        raise unreadable(faulty.origin, str(faulty.fault))
    if len(values) != 1 or not isinstance(values[0].data, dict):
        raise unreadable(origin, 'this has to be one mapping. Write "a-group: {role: reader}".')
    grants = {}
    for group, given in values[0].data.items():
        try:
            grants[group] = msgspec.convert(given, Grant)
        except msgspec.ValidationError as error:
            cause = str(error).replace("$.", "")
            raise unreadable(origin, f'group "{group}": {cause}. {_CURE}') from None
    return grants
