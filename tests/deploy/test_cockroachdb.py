"""What would be sent to CockroachDB, which itself is not run."""

import re
from contextlib import closing

import psycopg

from kg import Catalog
from kg.ledger.ledger import Ledger
from kg.ledger.postgres.connection import Connection
from tests.builders import ROOT


def test_tables_are_made_in_one_commit_with_only_settings_that_the_page_names(
    postgres, tmp_path, monkeypatch
):
    """PostgreSQL stands in for CockroachDB, without the transaction settings that it lacks."""
    sent, execute = [], Connection.execute

    def recording(self, *statements, **more):
        sent.extend(sql.text.decode() for sql, _ in statements)
        known = [each for each in statements if not each[0].text.startswith(b"SET LOCAL")]
        return execute(self, *known, **more)

    monkeypatch.setattr(Connection, "execute", recording)
    monkeypatch.setattr(psycopg.ConnectionInfo, "parameter_status", lambda *_: "CockroachDB")
    Catalog.open(tmp_path, ledger=postgres.database()).close()

    making = sent[sent.index("BEGIN ISOLATION LEVEL SERIALIZABLE") : sent.index("COMMIT")]
    assert making[1] == "SET LOCAL autocommit_before_ddl = off"
    assert [sql for sql in sent if sql.startswith("CREATE") and sql not in making] == []
    assert not any("COLLATE" in sql or "set_config" in sql for sql in sent)
    page = (ROOT / "docs" / "cockroachdb.md").read_text()
    names = [name for sql in sent for name in re.findall(r"^(?:SET|SHOW) (?:LOCAL )?(\w+)", sql)]
    assert names and [name for name in names if f"`{name}`" not in page] == []


def test_parameters_have_types_and_the_column_of_a_list_is_named(postgres, tmp_path, monkeypatch):
    """CockroachDB needs a type where a function has several forms."""
    sent, execute = [], Connection.execute

    def recording(self, *statements, **more):
        sent.extend(sql.text.decode() for sql, _ in statements)
        return execute(self, *statements, **more)

    with closing(Ledger(postgres.database())) as ledger:
        monkeypatch.setattr(Connection, "execute", recording)
        ledger.labels(["an id"])
        ledger.users_at("ada@example.com")
        ledger.schemas.versions_under("orders")
    for part in ("AS wanted(value)", "lower($2::text)", "length(CAST($1 AS TEXT))"):
        assert any(part in sql for sql in sent), part
