import pytest

from api.web import wording
from kg.model.icons import icon, monogram


@pytest.mark.parametrize(
    ("value", "field", "type_name", "shown"),
    [
        (604_800_000, "retentionTime", "topic", "7 days"),
        (5_400_000, "retentionTime", "topic", "1 hour 30 minutes"),
        (86_460_000, "retentionTime", "topic", "1 day"),
        (-1, "retentionTime", "topic", "for ever"),
        (12.5, "duration", "query", "12.5 ms"),
        (-1, "retentionSize", "topic", "no limit"),
        (1_048_576, "maximumMessageSize", "topic", "1 MB"),
        (1536, "size", "file", "1.5 KB"),
        (1536, "size", "container", "1.5 MB"),
        (1, "size", "file", "1 byte"),
        ("MaterializedView", "tableType", "table", "Materialized view"),
        ("PRIMARY_KEY", "constraint", "table", "Primary key"),
        ("PowerBIDataModel", "dataModelType", "", "Power BI data model"),
        (["delete", "compact"], "cleanupPolicies", "topic", "Delete, Compact"),
        ("myOwnText", "description", "table", "myOwnText"),
        (["<b>"], "synonyms", "glossaryTerm", "&lt;b&gt;"),
        (2024, "year", "table", "2024"),
        (False, "isBot", "user", "no"),
    ],
)
def test_a_value_is_put_in_words(value, field, type_name, shown):
    assert wording.in_words(value, field, type_name) == shown


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("displayName", "Display name"),
        ("columns", "Columns"),
        ("columns.userId.dataTypeDisplay", "Column userId: full data type"),
        ('columns."a.b".children.tags.tags', "Column a.b: field tags: tags"),
        ("dataModel.sql", "Data model: SQL"),
        ("extension.costCenter", "Custom property costCenter"),
    ],
)
def test_a_fields_path_is_put_in_words_and_keeps_the_users_names(path, shown):
    assert wording.field_path(path) == shown


def test_kinds_that_are_told_apart_have_icons_of_their_own():
    kinds = [
        *("table", "view", "model", "seed", "source", "snapshot", "database schema", "database"),
        *("topic", "dashboard", "chart", "pipeline", "container", "ML model", "glossary term"),
        *("tag", "team", "user", "domain", "data product", "storage service", "a type of my own"),
    ]
    assert len({*map(icon, kinds)}) == len(kinds)


def test_any_platform_has_a_monogram():
    letters = [monogram(name).letters for name in ("Snowflake", "MongoDB", "Trino", "x")]
    assert letters == ["Sf", "MD", "Tr", "X"]
