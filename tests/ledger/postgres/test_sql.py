"""The same SQL means the same to SQLite and to PostgreSQL."""

from contextlib import closing

import pytest

from kg.ledger.ledger import open_database

QUERIES = [
    ("SELECT version +1 FROM (SELECT 1 AS version) AS one", [], (2,)),
    ("SELECT 'why?'", [], ("why?",)),
    ("SELECT 'it''s ?', CAST(? AS TEXT), 'CROSS JOIN'", ["a"], ("it's ?", "a", "CROSS JOIN")),
    ("SELECT CAST(?2 AS TEXT), CAST(?1 AS TEXT) || ?2", ["a", "b"], ("b", "ab")),
    ("SELECT '100%s', CAST(? AS TEXT)", ["\0\1\2\1\1\0\2"], ("100%s", "\0\1\2\1\1\0\2")),
]


@pytest.mark.parametrize("on_postgres", [False, pytest.param(True, marks=pytest.mark.integration)])
def test_operators_and_literals_are_sent_as_they_are_written(request, on_postgres):
    place = request.getfixturevalue("url") if on_postgres else None
    with closing(open_database(place)) as database:
        for sql, parameters, row in QUERIES:
            assert database.rows(sql, *parameters) == [row], sql
