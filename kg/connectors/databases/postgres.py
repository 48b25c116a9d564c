"""PostgreSQL, read from `pg_catalog`."""

import os
from collections.abc import Mapping

from sqlalchemy import URL, Engine, NullPool, create_engine

from kg.connectors.databases.database import Database
from kg.formats.crawl_document import Column, Key, KeyKind, Schema, Table, TableKind, TableName

_TABLE_KINDS: dict[str, TableKind] = {
    "r": "Regular",
    "p": "Partitioned",
    "f": "Foreign",
    "v": "View",
    "m": "MaterializedView",
}
_KEY_KINDS: dict[str, KeyKind] = {"p": "PRIMARY_KEY", "u": "UNIQUE", "f": "FOREIGN_KEY"}

# With no search path, a view's SQL names the schema of each table, whoever asks for it.
_SETTINGS = """SELECT set_config('search_path', '', true), set_config('lock_timeout', '10s', true),
    set_config('statement_timeout', '10min', true)"""
_DATABASE = """SELECT datname, shobj_description(oid, 'pg_database')
    FROM pg_database WHERE datname = current_database()"""
_SCHEMAS = """SELECT nspname, obj_description(oid, 'pg_namespace'),
        has_schema_privilege(oid, 'USAGE')
    FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' ORDER BY 1"""
_RELATIONS = """pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace AND n.nspname = :schema
    AND c.relkind IN ('r', 'p', 'f', 'v', 'm')"""
_TABLES = f"""SELECT c.relname, c.relkind, obj_description(c.oid, 'pg_class')
    FROM {_RELATIONS} ORDER BY 1"""
_COLUMNS = f"""SELECT c.relname, a.attname, format_type(a.atttypid, a.atttypmod), a.attnotnull,
        d.description, CASE t.typtype WHEN 'e' THEN 'enum' WHEN 'c' THEN 'struct'
            WHEN 'd' THEN format_type(t.typbasetype, t.typtypmod) END
    FROM {_RELATIONS}
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    JOIN pg_type t ON t.oid = a.atttypid
    LEFT JOIN pg_description d
        ON d.objoid = c.oid AND d.classoid = 'pg_class'::regclass AND d.objsubid = a.attnum
    ORDER BY c.oid, a.attnum"""
_NAMES = """ARRAY(SELECT a.attname::text FROM unnest(k.{0}) WITH ORDINALITY u(number, position)
    JOIN pg_attribute a ON a.attrelid = k.{1} AND a.attnum = u.number ORDER BY u.position)"""
# A key that points at a partitioned table has a copy for each partition.
_KEYS = f"""SELECT c.relname, k.contype, {_NAMES.format("conkey", "conrelid")},
        tn.nspname, t.relname, {_NAMES.format("confkey", "confrelid")}
    FROM {_RELATIONS}
    JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype IN ('p', 'u', 'f')
    LEFT JOIN pg_constraint original ON original.oid = k.conparentid
    LEFT JOIN pg_class t ON t.oid = k.confrelid
    LEFT JOIN pg_namespace tn ON tn.oid = t.relnamespace
    WHERE original.conrelid IS DISTINCT FROM k.conrelid"""
_VIEWS = f"""SELECT c.relname, pg_get_viewdef(c.oid, true), ARRAY(
        SELECT DISTINCT ARRAY[tn.nspname::text, t.relname::text]
        FROM pg_rewrite r
        JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
            AND d.refclassid = 'pg_class'::regclass AND d.refobjid <> c.oid
        JOIN pg_class t ON t.oid = d.refobjid AND t.relkind IN ('r', 'p', 'f', 'v', 'm')
        JOIN pg_namespace tn ON tn.oid = t.relnamespace
        WHERE r.ev_class = c.oid AND r.ev_type = '1')
    FROM {_RELATIONS} WHERE c.relkind IN ('v', 'm') AND c.relname = ANY(:names)"""


class Postgres(Database):
    @classmethod
    def engine(cls, url: URL) -> Engine:
        usual = {
            "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", "10"),
            "application_name": "catagraph",
            "client_encoding": "utf8",
        }
        return create_engine(
            url,
            poolclass=NullPool,
            isolation_level="REPEATABLE READ",
            execution_options={"postgresql_readonly": True},
            # A pool such as PgBouncer may not keep prepared statements.
            connect_args={key: value for key, value in usual.items() if key not in url.query}
            | {"prepare_threshold": None},
        )

    def identify(self) -> tuple[str, str | None]:
        [(name, comment)] = self.rows(_DATABASE)
        return name, comment

    def schemas(self) -> list[Schema]:
        return [
            Schema(name, comment, error=None if is_usable else "this user lacks USAGE on it")
            for name, comment, is_usable in self.rows(_SCHEMAS)
        ]

    def tables(self, schema: str) -> list[Table]:
        self.rows(_SETTINGS)
        found = self.rows(_TABLES, schema=schema)
        return [Table(name, _TABLE_KINDS[kind], comment) for name, kind, comment in found]

    def describe(self, schema: str, tables: Mapping[str, Table]) -> None:
        for name, *column in self.rows(_COLUMNS, schema=schema):
            if name in tables:
                tables[name].columns.append(Column(*column))
        for name, kind, columns, *target, target_columns in self.rows(_KEYS, schema=schema):
            if name in tables:
                other = TableName(self.name, *target) if kind == "f" else None
                tables[name].keys.append(Key(_KEY_KINDS[kind], columns, other, target_columns))
        views = [name for name, table in tables.items() if table.is_view]
        for name, sql, reads in self.rows(_VIEWS, schema=schema, names=views):
            tables[name].sql = sql
            tables[name].reads = [TableName(self.name, *each) for each in reads]
