"""Deletes versions: softly first, and then for good."""

from kg.ledger.schemas import Schemas
from kg.model.subjects import SubjectVersion
from kg.registry.subjects import Code, RegistryError, Settings, Subjects, among

_FIRST_SOFTLY = "is not soft-deleted. Delete it without ?permanent=true first."
_NOW_FOR_GOOD = "is soft-deleted already. To delete it for good, add ?permanent=true."


def of_subject(schemas: Schemas, subject: str, *, permanent: bool) -> list[SubjectVersion]:
    """The versions that are to go."""
    every = Subjects(schemas).versions(subject, "all")
    live = among(every, "live")
    if permanent and live:
        raise RegistryError(Code.SUBJECT_IS_LIVE, f'The subject "{subject}" {_FIRST_SOFTLY}')
    if not (permanent or live):
        raise RegistryError(Code.SUBJECT_IS_DELETED, f'The subject "{subject}" {_NOW_FOR_GOOD}')
    return every if permanent else live


def of_version(
    schemas: Schemas, subject: str, number: int | None, *, permanent: bool
) -> list[SubjectVersion]:
    version = Subjects(schemas).version(subject, number, "all" if number or permanent else "live")
    which = f'Version {version.version} of "{subject}"'
    if permanent and not version.deleted:
        raise RegistryError(Code.VERSION_IS_LIVE, f"{which} {_FIRST_SOFTLY}")
    if version.deleted and not permanent:
        raise RegistryError(Code.VERSION_IS_DELETED, f"{which} {_NOW_FOR_GOOD}")
    return [version]


def delete(schemas: Schemas, going: list[SubjectVersion], *, permanent: bool) -> None:
    """The versions are of one subject."""
    subject = going[0].subject
    Settings(schemas).require_writable(subject)
    for version in going:
        # A soft-deleted schema is still served by its id, and so still needs its references.
        referrers = among(
            schemas.referrers(subject, version.version), "all" if permanent else "live"
        )
        if other := next((each for each in referrers if each not in going), None):
            raise RegistryError(
                Code.REFERENCED,
                f'Version {other.version} of "{other.subject}" refers to version {version.version} '
                f'of "{subject}". Delete that {"for good " * permanent}first.',
            )
    if not permanent:
        for version in going:
            schemas.hide(version)
        return
    for version in going:
        schemas.erase(version)
    if not schemas.versions(subject):
        schemas.set("config", subject, None)
