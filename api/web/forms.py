"""What a form has sent."""

from typing import TypeVar

import msgspec

from api.http.bodies import Body
from api.http.routing import convert, parse_query
from kg.model.structure import Document

MEDIA_TYPE = "application/x-www-form-urlencoded"
TAKES: dict[str, Document] = {MEDIA_TYPE: {"type": "object"}}

_Form = TypeVar("_Form", bound=msgspec.Struct)


def read(body: Body, form: type[_Form]) -> _Form:
    """A browser sends each line end as CRLF, whatever was typed."""
    fields = {name: value.replace("\r\n", "\n") for name, value in parse_query(body.text())}
    return convert(fields, form, strict=False)
