"""The parts of a contract that the catalog reads, and the removal of its servers' credentials."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from kg.model import names
from kg.model.foreign.namespaces import without_password
from kg.model.structure import Document

_OF_CONTRACTS = """apiVersion kind id name version status tenant tags domain dataProduct description
    schema servers team roles support price slaDefaultElement slaProperties customProperties
    authoritativeDefinitions contractCreatedTs context"""
_OF_ELEMENTS = """id name physicalName businessName description logicalType physicalType properties
    items map logicalTypeOptions required unique primaryKey primaryKeyPosition partitioned
    partitionKeyPosition classification encryptedName criticalDataElement examples enum quality tags
    transformSourceObjects transformLogic transformDescription dataGranularityDescription synonyms
    relationships deprecated semanticType authoritativeDefinitions customProperties context"""
_SECRET = re.compile(
    r"pass(word|wd|phrase)|pwd|secret|token|credential|(access|api|private).?key", re.IGNORECASE
)
_VARIABLE = re.compile(r"\$\{[^}]*\}")
_HIDDEN = "***"


class ContractError(Exception):
    """Says what is wrong at a JSON Pointer, and how to fix it."""

    def __init__(self, path: str, message: str) -> None:
        self.path, self.message = path, message


class _OdcsStruct(msgspec.Struct, rename="camel"):
    """The standard takes `null` for a field that is left out."""


class ArrayItems(_OdcsStruct):
    logical_type: str | None = None
    physical_type: str | None = None
    logical_type_options: dict[str, Any] | None = None
    properties: "list[Property] | None" = None
    items: "ArrayItems | None" = None
    map: "Map | None" = None


class Map(_OdcsStruct):
    key: ArrayItems | None = None
    value: ArrayItems | None = None


class Element(ArrayItems, kw_only=True):
    name: str
    physical_name: str | None = None
    business_name: str | None = None
    description: str | None = None


class Property(Element, kw_only=True):
    required: bool | None = None
    unique: bool | None = None
    primary_key: bool | None = None
    semantic_type: str | None = None


class Server(_OdcsStruct):
    type: str
    server: str | None = None
    environment: str | None = None
    host: str | None = None
    port: int | str | None = None
    account: str | int | None = None
    region: str | None = None
    location: str | None = None
    project: str | None = None
    catalog: str | None = None
    database: str | None = None
    dataset: str | None = None
    schema: str | None = None
    stream: str | None = None

    def __post_init__(self) -> None:
        """A `${VARIABLE}` is for the machine that tests the data. Here it tells nothing."""
        for name in self.__struct_fields__:
            if name != "type" and "${" in str(getattr(self, name)):
                setattr(self, name, None)


class Member(_OdcsStruct):
    username: str | None = None
    role: str | None = None
    date_out: str | None = None


class Team(_OdcsStruct):
    name: str | None = None
    members: list[Member] | None = None


class Description(_OdcsStruct):
    purpose: str | None = None


class Contract(_OdcsStruct):
    id: str | int
    name: str | None = None
    version: str | int | None = None
    status: str | None = None
    domain: str | None = None
    description: Description | str | None = None
    schema: list[Element] | None = None
    servers: list[Server] | None = None
    team: Team | list[Member] | None = None


def parse(data: Document) -> Contract:
    version = data.get("apiVersion")
    if "dataContractSpecification" in data:
        cure = "Convert it to ODCS v3."
        raise ContractError("", f"this is the Data Contract Specification, not ODCS. {cure}")
    if version is None:
        raise ContractError("/apiVersion", "missing. Only ODCS v3 is read: add one such as v3.1.0.")
    if not re.fullmatch(r"v?3(\..*)?", str(version)):
        cure = "Convert it: v3 has `schema` and `properties` where v2 has `dataset` and `columns`."
        raise ContractError("/apiVersion", f"only ODCS v3 is read, not {version!s:.40}. {cure}")
    try:
        return msgspec.convert(data, Contract)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$")
        path = re.sub(r"[.\[]", "/", place).replace("]", "").rstrip("`")
        is_unquoted = re.search(r"\bstr\b.*got `(int|float|bool)`", cause)
        cure = "Put it in quotes." if is_unquoted else "Write it as ODCS does."
        raise ContractError(path, f"{cause[0].lower()}{cause[1:]}. {cure}") from None


def unknown_fields(data: Document, path: str = "") -> Iterator[tuple[str, str]]:
    """Yields a path and a warning for each unknown field, such as a misspelt `required`."""
    known = (_OF_ELEMENTS if path else _OF_CONTRACTS).split()
    for key in (each for each in data if each not in known):
        hint = names.did_you_mean(str(key)[:100], known)
        yield f"{path}/{key}", f"not a field of ODCS v3. It is kept, and not checked.{hint}"
    inside = "properties" if path else "schema"
    for position, element in enumerate(data.get(inside) or ()):
        yield from unknown_fields(element, f"{path}/{inside}/{position}")
    if path and data.get("items"):
        yield from unknown_fields(data["items"], f"{path}/items")


def without_credentials(value: Any, key: object = "") -> Any:
    """Hides secrets in a value. A custom property's name counts as the key of its value."""
    if isinstance(value, dict):
        named = {"value": value.get("property", key)}
        return {
            k: without_credentials(held, key if _is_secret(key) else named.get(k, k))
            for k, held in value.items()
        }
    if isinstance(value, list):
        return [without_credentials(each, key) for each in value]
    if value is None or _VARIABLE.fullmatch(str(value)):
        return value
    if _is_secret(key):
        return _HIDDEN
    is_address = isinstance(value, str) and "://" in value and key != "description"
    return without_password(value) if is_address else value


def _is_secret(key: object) -> bool:
    return bool(_SECRET.search(str(key)))
