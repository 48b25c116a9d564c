"""What the DCAT reader and writer agree on."""

from kg.model import vocabulary

PREFIXES = vocabulary.PREFIXES | {"vcard": "http://www.w3.org/2006/vcard/ns#"}

KEYWORDS, THEMES = "Keywords", "Themes"
"""The classification and the glossary for what a catalog places in none."""


def stock_description(type_name: str, full_name: str) -> str:
    """DCAT-AP wants every dataset described."""
    return f"The {type_name} {full_name}."
