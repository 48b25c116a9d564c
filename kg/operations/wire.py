"""What a server and `Client` agree on: results and errors with all their fields."""

from dataclasses import dataclass, field

from kg import errors
from kg.findings import Finding

MEDIA_TYPE = "application/vnd.catagraph+json"
"""A result's own attributes, of which its plain JSON leaves some out."""
END_OF_STREAM = b"\0"
"""No export holds this byte. The result follows it, being unknown when the headers are sent."""
PROPOSED = 202
"""The status of a write that has become a proposal. Its body is that of an error."""
WARNING_HEADER = "catagraph-warning"
"""What a write that returns no report has to say, percent-encoded."""

_BY_KIND: dict[str, type[errors.CatagraphError]] = {
    "refused": errors.RefusedError,
    "proposed": errors.ProposedError,
    "ambiguous": errors.AmbiguousError,
    "notFound": errors.NotFoundError,
    "unreadable": errors.UnreadableError,
    "denied": errors.DeniedError,
    "limit": errors.LimitError,
    "expired": errors.ExpiredError,
    "usage": errors.UsageError,
    "unavailable": errors.CatagraphError,
}


@dataclass(frozen=True, slots=True)
class Failure:
    kind: str
    message: str
    findings: list[Finding] = field(default_factory=list)
    reference: str = ""
    candidates: list[str] = field(default_factory=list)
    proposal: int = 0

    @classmethod
    def of(cls, error: errors.CatagraphError) -> "Failure":
        kind = next(kind for kind, known in _BY_KIND.items() if isinstance(error, known))
        if isinstance(error, errors.AmbiguousError):
            return cls(kind, str(error), [], error.reference, error.candidates)
        if isinstance(error, errors.ProposedError):
            return cls(kind, str(error), proposal=error.number)
        return cls(
            kind, str(error), error.findings if isinstance(error, errors.RefusedError) else []
        )

    def as_error(self) -> errors.CatagraphError:
        match self.kind:
            case "refused":
                return errors.RefusedError(self.findings)
            case "proposed":
                return errors.ProposedError(self.message, self.proposal)
            case "ambiguous":
                return errors.AmbiguousError(self.reference, self.candidates)
            case kind if kind in _BY_KIND and kind != "unavailable":
                return _BY_KIND[kind](self.message)
        return errors.UnavailableError(self.message)
