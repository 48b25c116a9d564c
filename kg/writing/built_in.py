"""The classifications that every catalog starts with."""

from collections.abc import Iterator

from kg.model import identity
from kg.model.records import Record
from kg.model.statements import SYSTEM

_DESCRIPTIONS = {
    "PII": "Whether data can identify a person.",
    "PII.Sensitive": "Identifies a person, who could be harmed if it got out.",
    "PII.NonSensitive": "Is about a person, but is public or harmless by itself.",
    "PII.None": "Was checked, and identifies no one.",
    "PersonalData": "How privacy law treats data.",
    "PersonalData.Personal": "Relates to a person who can be identified.",
    "PersonalData.SpecialCategory": "Personal data with extra protection, such as health records.",
    "Tier": "How much the business depends on an asset.",
    "Tier.Tier1": "Critical: the business stops or misreports without it.",
    "Tier.Tier2": "Important to the whole company.",
    "Tier.Tier3": "Important to one department.",
    "Tier.Tier4": "Used by one team.",
    "Tier.Tier5": "Private or unused.",
}
_PROPAGATING = ("PII.Sensitive", "PersonalData")
"""Not all of `PII`: what is made from a harmless column and another need not be harmless."""


def records() -> Iterator[Record]:
    for name, description in _DESCRIPTIONS.items():
        entity_type = "tag" if "." in name else "classification"
        body: dict[str, object] = {
            "entityType": entity_type,
            "id": identity.fixed_id(entity_type, name),
            "fullyQualifiedName": name,
            "description": description,
        }
        if entity_type == "classification":
            body["mutuallyExclusive"] = True
        if name in _PROPAGATING:
            body["propagates"] = True
        yield Record(body, source=SYSTEM)
