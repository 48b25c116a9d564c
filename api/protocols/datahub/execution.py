"""Runs a GraphQL query, within bounds on what it may cost."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import graphql
from graphql import GraphQLError, GraphQLResolveInfo
from graphql.language import ast

from api.http.calls import Call
from api.protocols.datahub.queries import Queries
from kg import CatagraphError
from kg.model.foreign.urns import UrnError
from kg.model.structure import Document

MOST_TOKENS = 2000
MOST_DEPTH = 16
MOST_FIELDS = 500
"""In the query, with its fragments spelt out."""
MOST_ROOTS = 10
MOST_VALUES = 250_000
"""In the answer."""


class _TooCostlyError(BaseException):
    """It ends the request, where an ordinary error would only empty one field."""


@cache
def _schema() -> graphql.GraphQLSchema:
    return graphql.build_schema(Path(__file__).with_name("schema.graphql").read_text("utf-8"))


@cache
def _attribute(field: str) -> str:
    return re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", field)


class _Resolver:
    def __init__(self) -> None:
        self._values = 0

    def __call__(self, holder: Any, info: GraphQLResolveInfo, **arguments: Any) -> Any:
        self._values += 1
        if self._values > MOST_VALUES:
            raise _TooCostlyError
        name = info.field_name
        value = holder.get(name) if isinstance(holder, dict) else getattr(holder, _attribute(name))
        return value(**arguments) if callable(value) else value


def _check_size(document: ast.DocumentNode) -> None:
    """It comes before validation, whose own cost grows quickly with a query's size."""
    fragments = {
        each.name.value: each
        for each in document.definitions
        if isinstance(each, ast.FragmentDefinitionNode)
    }
    waiting = [(e, 0) for e in document.definitions if isinstance(e, ast.OperationDefinitionNode)]
    nodes: list[tuple[Any, int]] = list(waiting)
    for node, depth in nodes:
        if depth > MOST_DEPTH:
            raise GraphQLError(f"The query is more than {MOST_DEPTH} levels deep. Flatten it.")
        if len(nodes) > MOST_FIELDS:
            raise GraphQLError(f"The query has more than {MOST_FIELDS} fields. Split it.")
        holder = (
            fragments.get(node.name.value) if isinstance(node, ast.FragmentSpreadNode) else node
        )
        inner = holder.selection_set.selections if holder and holder.selection_set else ()
        nodes += ((each, depth + isinstance(each, ast.FieldNode)) for each in inner)
    if sum(depth == 1 and isinstance(node, ast.FieldNode) for node, depth in nodes) > MOST_ROOTS:
        raise GraphQLError(f"The query asks more than {MOST_ROOTS} questions. Split it.")


def execute(
    call: Call, query: str, variables: dict[str, Any] | None, operation_name: str | None
) -> Document:
    try:
        document = graphql.parse(query, max_tokens=MOST_TOKENS)
        _check_size(document)
        if errors := graphql.validate(_schema(), document):
            return {"errors": [error.formatted for error in errors]}
        result = graphql.execute_sync(
            _schema(),
            document,
            Queries(call),
            variable_values=variables,
            operation_name=operation_name,
            field_resolver=_Resolver(),
            type_resolver=lambda node, *_: node.type_name,
        )
    except GraphQLError as error:
        return {"errors": [error.formatted]}
    except RecursionError:
        return {"errors": [{"message": "The query is nested too deeply. Flatten it."}]}
    except _TooCostlyError:
        message = (
            f"The answer has more than {MOST_VALUES:,} values. Ask for fewer results or fields."
        )
        return {"errors": [{"message": message}]}
    for failure in (error.original_error for error in result.errors or ()):
        if failure and not isinstance(
            failure, CatagraphError | UrnError | GraphQLError | TypeError
        ):
            raise failure
    return dict(result.formatted)
