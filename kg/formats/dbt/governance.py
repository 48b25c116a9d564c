"""A dbt node's tags, owners and `meta`, and placeholders for the tags and owners that it names."""

from kg.formats.dbt.columns import configured, meta, tag_names
from kg.model import names
from kg.model.structure import Document

TAG_FAMILY = "dbtTags"


class Governance:
    """Collects the placeholders of one record."""

    def __init__(self, groups: dict[str, Document]) -> None:
        self._groups = groups
        self.placeholders: list[Document] = []

    def of_column(self, column: Document) -> Document:
        return {"tags": self._tags(column), "extension": meta(column)}

    def of_node(self, node: Document) -> Document:
        extension = meta(node)
        stated = extension.pop("owner", None)
        owners = [
            self._owner(owner)
            for owner in [*(stated if isinstance(stated, list) else [stated]), node.get("owner")]
            if owner
        ]
        if None in owners:  # It is not in a form that names anyone, so it stays as it is.
            extension["owner"] = stated
        owners += [self._group(str(name)) for name in configured(node, "group")[-1:]]
        return {
            "tags": self._tags(node),
            "owners": list(filter(None, owners)),
            "extension": extension,
        }

    def _placeholder(self, entity_type: str, parts: list[str], **known: object) -> str:
        full_name = names.join(parts)
        fields = {key: value for key, value in known.items() if value and isinstance(value, str)}
        self.placeholders.append(
            {"entityType": entity_type, "fullyQualifiedName": full_name} | fields
        )
        return full_name

    def _tags(self, node: Document) -> list[str]:
        return [f"tag:{self._placeholder('tag', [TAG_FAMILY, tag])}" for tag in tag_names(node)]

    def _owner(self, owner: object) -> str | None:
        """A name or an address means the team or user of that name, or else a new user."""
        details = owner if isinstance(owner, dict) else {"name": owner}
        email = _first(details.get("email"))
        name = details.get("name") or email
        if not isinstance(name, str) or not (name := " ".join(name.split()).removeprefix("@")):
            return None
        email = email or (name if "@" in name else None)
        return self._placeholder("user", [name], email=email, contact=details.get("slack"))

    def _group(self, name: str) -> str:
        owner = self._groups.get(name, {}).get("owner") or {}
        email, contact = _first(owner.get("email")), owner.get("slack") or owner.get("name")
        return f"team:{self._placeholder('team', [name], email=email, contact=contact)}"


def _first(value: object) -> object:
    return next(iter(value), None) if isinstance(value, list) else value
