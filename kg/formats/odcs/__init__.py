"""The Open Data Contract Standard, version 3."""

MARKS = {"kind", "dataContractSpecification"}


def is_contract(data: object) -> bool:
    """Of any version, or of the standard that came before: the reader says which it takes."""
    if not isinstance(data, dict) or "entityType" in data:
        return False
    kinds = ("datacontract", "manageddataset", "virtualdataset")
    return str(data.get("kind")).strip().lower() in kinds or "dataContractSpecification" in data
