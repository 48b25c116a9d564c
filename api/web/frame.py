"""What stands at the top of each of an entity's pages."""

from dataclasses import dataclass

from kg.ledger.ledger import Ledger
from kg.model.entities import Entity

_WITH_LINEAGE = {"cg:Asset", "cg:Service"}


@dataclass(frozen=True, slots=True)
class Frame:
    entity: Entity
    above: list[Entity]
    """Its containers, the outermost first."""

    @classmethod
    def of(cls, ledger: Ledger, entity: Entity) -> "Frame":
        above, inner = list[Entity](), entity
        while inner.parent_id and (parent := ledger.entity(inner.parent_id)):
            above.insert(0, inner := parent)
        return cls(entity, above)

    @property
    def title(self) -> str:
        return str(self.entity.document.get("displayName") or self.entity.document["name"])

    @property
    def has_lineage(self) -> bool:
        return not (self.entity.deleted or _WITH_LINEAGE.isdisjoint(self.entity.type.classes))

    @property
    def marks(self) -> list[tuple[str, str]]:
        """Each with its tone."""
        document = self.entity.document
        known = (
            ("deleted", "bad", self.entity.deleted),
            ("deprecated", "warn", document.get("deprecated")),
            ("breaks a contract", "bad", document.get("contractBreaches")),
            ("placeholder", "", document.get("placeholder")),
        )
        return [(mark, tone) for mark, tone, applies in known if applies]

    @property
    def tabs(self) -> list[tuple[str, str]]:
        home, lineage = f"/entity/{self.entity.id}", ["Lineage", "Impact"] * self.has_lineage
        others = [(name, f"{home}/{name.lower()}") for name in (*lineage, "History", "Sources")]
        return [("Overview", home), *others]
