"""URLs, patterns and documents, without a database."""

import sys

import pytest

from kg import UnreadableError, UsageError
from kg.connectors import passwords
from kg.connectors.databases import addresses


@pytest.fixture(autouse=True)
def _variables(monkeypatch):
    for name in ("PGHOST", "PGPORT", "PGDATABASE", "UNSET"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PW", "p@ss/w%41rd?&")
    monkeypatch.setenv("PORT", "6543")
    monkeypatch.setenv("WHOLE", "postgres://me:hunter2@db/shop")


@pytest.mark.parametrize(
    ("url", "source"),
    [
        ("postgres://me:${PW}@DB/shop?sslmode=require", "postgres://db:5432/shop"),
        ("postgresql+psycopg2://db:${PORT}/shop", "postgres://db:6543/shop"),
        ("${WHOLE}", "postgres://db:5432/shop"),
        ("postgresql://me@[::1]", "postgres://[::1]:5432/me"),
        ("postgresql:///shop?host=/run/postgresql&port=5433", "postgres://localhost:5433/shop"),
        ("snowflake://me@Org-Account/shop/public?role=r", "snowflake://org-account/SHOP"),
        ("snowflake://me@org-account.snowflakecomputing.com/shop", "snowflake://org-account/SHOP"),
        ("mysql+pymysql://me@db/shop", "mysql://db:3306/shop"),
        ("sqlite:////data/shop.db", "sqlite:///data/shop.db/default"),
        ("duckdb:////data/lake.duckdb", "duckdb:///data/lake.duckdb/lake"),
    ],
)
def test_a_source_is_named_by_its_location_and_database(url, source):
    assert addresses.parse(url).source(None) == f"crawl:{source}"


def test_a_variable_may_hold_any_character():
    address = addresses.parse("postgres://me:${PW}@db/shop?sslpassword=${PW}")
    assert address.url.password == address.url.query["sslpassword"] == "p@ss/w%41rd?&"
    assert "ss/w" not in repr(address)


@pytest.mark.parametrize(
    ("url", "says"),
    [
        ("shop.db", "not a database URL"),
        ("postgres://me:hunter2/shop", "not a database URL"),
        ("postgres://me:x@hunter2@127.0.0.1/shop", "Write it as %40"),
        ("postgres://me:${UNSET}@127.0.0.1/shop", "UNSET, which is not set"),
        ("postgres://127.0.0.1", "names no database"),
        ("snowflake://me:hunter2@127.0.0.1:1", "snowflake://user@account/database"),
        ("postgres://me:hunter2@127.0.0.1:1/shop?sslmod=x", 'invalid connection option "sslmod"'),
        ("sqlite://shop.db", "sqlite:///relative/path.db"),
        ("duckdb:///:memory:", "has to name a file"),
        ("postgress://me:hunter2@127.0.0.1/shop", "no driver for postgress://. Check the spelling"),
        ("mysql+pymysql://me:hunter2@127.0.0.1:1/shop", "Install the Python module pymysql."),
    ],
)
def test_a_bad_url_is_a_usage_error(cli, url, says):
    error = cli("crawl", url, code=2).err
    assert says in error and "hunter2" not in error and error.count("\n") == 1


def test_a_missing_extra_is_named(catalog, monkeypatch, tmp_path):
    (tmp_path / "lake.db").touch()
    monkeypatch.setitem(sys.modules, "duckdb_engine", None)
    monkeypatch.setattr("sqlalchemy.dialects.registry.impls", {})
    with pytest.raises(UsageError, match=r"Run: pip install 'catagraph\[duckdb\]'$"):
        catalog.crawl(f"duckdb:///{tmp_path}/lake.db")


@pytest.mark.parametrize("pattern", ["shop.public.orders", "", "public."])
def test_a_pattern_has_one_part_or_two(catalog, pattern):
    with pytest.raises(UsageError, match=r"neither schema nor schema\.table"):
        catalog.crawl("sqlite:///shop.db", include=[pattern])


@pytest.mark.parametrize("crawl", ["null", '{"source": "s"}', '{"schemas": 3}'])
def test_a_malformed_document_is_unreadable(catalog, tmp_path, crawl):
    (tmp_path / "crawl.json").write_text(f'{{"catagraphCrawl": {crawl}}}')
    with pytest.raises(UnreadableError, match=r"crawl\.json:1: this is not a crawl"):
        catalog.ingest(tmp_path / "crawl.json")


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://me:hunter2@db/shop", "postgresql://me:${PASSWORD}@db/shop"),
        ("postgresql://me:a?b=hunter2@db/shop", "postgresql://me:${PASSWORD}@db/shop"),
        ("postgresql://me:${PW}@db:5432/shop?sslmode=require", None),
        ("postgresql://db:5432/shop?password=a@hunter2", "postgresql://db:5432/shop?password=${PASSWORD}"),
        ("postgresql://db:5432/shop?user=me@corp", None),
        ("kafka://b?ssl.key.pem=hunter2&timeout=1", "kafka://b?ssl.key.pem=${SSL_KEY_PEM}&timeout=1"),
        ("https://r?token=hunter2&key=own.pem", "https://r?token=${TOKEN}&key=own.pem"),
        ("bigquery://p?credentials_base64=hunter2", "bigquery://p?credentials_base64=${CREDENTIALS_BASE64}"),
    ],
)  # fmt: skip
def test_a_url_is_shown_with_variables_for_its_secrets(url, shown):
    assert passwords.as_variables(url) == (shown or url)
