"""How the platforms' dialects differ in what a name means."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import sqlglot
from sqlglot import exp
from sqlglot.dialects.dialect import NormalizationStrategy

_NAMES = {"sqlserver": "tsql", "synapse": "tsql", "postgresql": "postgres", "glue": "spark"}
_FOLDINGS: dict[NormalizationStrategy, Callable[[str], str]] = {
    NormalizationStrategy.UPPERCASE: str.upper,
    NormalizationStrategy.LOWERCASE: str.lower,
}
_STANDARD = ("postgres", "tsql", "fabric", "oracle")
_PSEUDOCOLUMNS = {
    "bigquery": "_partitiontime _partitiondate _table_suffix _file_name",
    "databricks": "_metadata",
    "duckdb": "rowid user current_role current_schema",
    "oracle": "rowid rownum level user sysdate",
    "postgres": "ctid tableoid xmin xmax user current_role",
    "redshift": "user sysdate",
    "snowflake": "metadata$action metadata$isupdate metadata$row_id metadata$filename",
    "spark": "_metadata",
    "sqlite": "rowid _rowid_",
}


@dataclass(frozen=True, slots=True)
class Dialect:
    name: str
    """As sqlglot has it. Empty for a platform that it does not know."""
    grammar: sqlglot.Dialect
    fold: Callable[[str], str]
    pseudocolumns: frozenset[str]
    has_lateral_aliases: bool
    """Whether later outputs and WHERE can name an output."""
    has_late_aliases: bool
    """Whether expressions in GROUP BY, HAVING, QUALIFY and ORDER BY can."""
    has_dotted_fields: bool
    has_whole_rows: bool
    has_json_arrows: bool
    has_implicit_recursion: bool
    binds_stars: bool
    """Whether a view depends on every column that a * stood for when the view was made."""
    puts_join_columns_first: bool
    """Whether a * begins with the columns of USING."""

    def meant(self, name: exp.Expr) -> str:
        return name.name if name.args.get("quoted") else self.fold(name.name)

    def folded(self, name: exp.Expr) -> str:
        """Equal for the names that the platform takes for the same."""
        return name.name.lower() if self.fold is str else self.meant(name)


@cache
def dialect_of(platform: str) -> Dialect:
    name = _NAMES.get(platform, platform)
    name = name if sqlglot.Dialect.get(name) else ""
    grammar = sqlglot.Dialect.get_or_raise(name)
    late_only = ("bigquery", "mysql", "trino", "presto", "athena", "hive")
    return Dialect(
        name,
        grammar,
        fold=_FOLDINGS.get(grammar.normalization_strategy, str) if name else str,
        pseudocolumns=frozenset(_PSEUDOCOLUMNS.get(name, "").split()),
        has_lateral_aliases=name not in (*_STANDARD, *late_only),
        has_late_aliases=name not in _STANDARD,
        has_dotted_fields=name not in ("postgres", "mysql", "sqlite", "snowflake"),
        has_whole_rows=name not in ("snowflake", "mysql", "sqlite", "tsql"),
        has_json_arrows=name in ("", "postgres", "duckdb", "mysql", "sqlite"),
        has_implicit_recursion=name in ("tsql", "fabric", "oracle", "snowflake", "sqlite"),
        binds_stars=name in (*_STANDARD, "redshift", "mysql"),
        puts_join_columns_first=name not in ("duckdb", "sqlite", "clickhouse"),
    )
