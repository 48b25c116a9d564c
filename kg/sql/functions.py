"""What is known of the functions that databases have built in."""

import re
from fnmatch import translate
from functools import cache
from importlib.resources import files

import yaml
from sqlglot import exp

from kg.sql.dialects import Dialect

VALUES_NAMES = {"duckdb": ("col{}", 0), "spark": ("col{}", 1), "databricks": ("col{}", 1)}
"""What the columns of VALUES are called, and the first one's number."""

_SHARED_LISTS = {"databricks": "spark", "hive": "spark", "spark2": "spark"}
# There, a user's function cannot hold a query, or has to be called with its schema.
_WITH_HARMLESS_BARE_CALLS = ("sqlite", "tsql", "fabric", "trino", "presto", "athena")
_RUNNING_QUERIES = re.compile(
    r"(cursor|database|query|schema|table)_to_xml\w*|ts_stat|ts_rewrite|crosstab\d?|dblink"
    r"|query|query_table|read_\w+|\w+_scan|openquery|openrowset|table_changes"
)
_KEY_AND_VALUE = ("key", "value")
_COLUMNS = {
    **dict.fromkeys(("json_each_text", "jsonb_each", "jsonb_each_text"), _KEY_AND_VALUE),
    **dict.fromkeys(("json_array_elements", "json_array_elements_text"), ("value",)),
    **dict.fromkeys(("jsonb_array_elements", "jsonb_array_elements_text"), ("value",)),
    "split_to_table": ("seq", "index", "value"),
    "strtok_split_to_table": ("seq", "index", "value"),
    "string_split": ("value", "ordinal"),
    "generator": (),
}
_OF_FLATTEN = ("seq", "key", "path", "index", "value", "this")
_RETURNING_ROWS = {
    *_COLUMNS,
    *("json_each", "json_object_keys", "jsonb_object_keys", "jsonb_path_query", "json_tuple"),
    *("generate_subscripts", "regexp_matches", "regexp_split_to_table", "string_to_table"),
    *("inline_outer", "arrayjoin"),
}


def name_of(call: exp.Expr) -> str:
    if isinstance(call, exp.GenerateSeries):
        return "range" if call.args.get("is_end_exclusive") else "generate_series"
    if isinstance(call, exp.Func) and not isinstance(call, exp.Anonymous):
        return call.sql_name().lower()
    return call.name.lower()


def is_built_in(name: str, dialect: Dialect, *, unless_listed: bool) -> bool:
    """And reads no table. With `unless_listed`, the database's user functions are known."""
    if _RUNNING_QUERIES.fullmatch(name.lower()):
        return False
    if unless_listed or dialect.name in _WITH_HARMLESS_BARE_CALLS:
        return True
    is_parsed = name.upper() in dialect.grammar.parser_class.FUNCTIONS  # With other arguments.
    return is_parsed or bool(_built_in(dialect.name).match(name.lower()))


@cache
def _built_in(dialect: str) -> re.Pattern[str]:
    lists = yaml.safe_load(files("kg.sql").joinpath("built_ins.yaml").read_text())
    names = f"{lists['all']} {lists.get(_SHARED_LISTS.get(dialect, dialect), '')}".split()
    return re.compile("|".join(map(translate, names)))


def returns_rows(node: exp.Expr) -> bool:
    if isinstance(node, exp.Anonymous):
        return node.name.lower() in _RETURNING_ROWS
    return isinstance(node, exp.UDTF | exp.ExplodingGenerateSeries)


def columns_of(call: exp.Expr, dialect: Dialect) -> tuple[str, ...] | None:
    """Of a function in FROM, if they are known."""
    if isinstance(call, exp.Explode) and dialect.name == "snowflake":
        return _OF_FLATTEN
    if isinstance(call, exp.GenerateSeries):
        return ("value" if dialect.name in ("sqlite", "tsql") else name_of(call),)
    return _COLUMNS.get(name_of(call))
