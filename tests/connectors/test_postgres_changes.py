"""Renames and partitions, on a real PostgreSQL."""

import shlex

import pytest

from tests.builders import counts, names
from tests.connectors.crawls import crawled, head, impact, keys, tables, upstream

PEOPLE = """CREATE TABLE a (id int, phone text); CREATE TABLE b (id int, phone text);
    CREATE VIEW v AS SELECT phone AS number FROM a"""
services = pytest.mark.parametrize("service", ["wh", None])


@pytest.fixture
def migrate(catalog, postgres, service):
    """After a first crawl and a person's edits, runs SQL and crawls again."""
    url = postgres.database(PEOPLE)
    crawled(catalog, url, service=service)
    catalog.edit("public.a", description="The first.")
    catalog.edit("a.phone", description="Private.")

    def run(sql):
        postgres.execute(url, sql)
        return crawled(catalog, url, service=service)

    return run


def described(catalog):
    """What has a description, by the names that it has now."""
    found = {}
    for table in map(catalog.get, tables(catalog)):
        for each in (table, *table["columns"]):
            name = each["fullyQualifiedName"].split(".", 2)[2]
            found |= {name: each["description"]} if "description" in each else {}
    return found


@services
@pytest.mark.parametrize(
    ("steps", "table", "column"),
    [
        (["ALTER TABLE a RENAME TO c"], "public.c", "phone"),
        (["ALTER TABLE a RENAME phone TO mobile"], "public.a", "mobile"),
        (["ALTER SCHEMA public RENAME TO s; ALTER TABLE s.a RENAME TO c; ALTER TABLE s.c RENAME phone TO mobile"], "s.c", "mobile"),
        (["ALTER TABLE a RENAME TO c", "CREATE TABLE a (id int, phone text)"], "public.c", "phone"),
        (["ALTER TABLE a RENAME TO c", "ALTER TABLE c RENAME TO a"], "public.a", "phone"),
        (["ALTER TABLE a RENAME phone TO mobile", "ALTER TABLE a ADD phone text"], "public.a", "mobile"),
    ],
)  # fmt: skip
def test_a_rename_is_followed(catalog, migrate, steps, table, column):
    before = catalog.get("public.a")["id"]
    assert [migrate(sql).removed.assets.count for sql in steps] == [0] * len(steps)
    assert described(catalog) == {table: "The first.", f"{table}.{column}": "Private."}
    assert catalog.get(table)["id"] == before
    assert len(tables(catalog)) == 3 + steps[-1].startswith("CREATE")
    assert upstream(catalog, "v.number") == {f"{table.split('.')[1]}.{column}"}
    settled = head(catalog)
    migrate("SELECT")
    assert head(catalog) == settled


@pytest.mark.parametrize("service", ["wh"])
@pytest.mark.parametrize(
    ("steps", "columns", "private"),
    [
        (["ALTER TABLE a RENAME mobile TO cell", "ALTER TABLE a ADD phone text"], ["id", "cell", "phone"], ["public.a.cell"]),
        (["ALTER TABLE a RENAME mobile TO cell", "ALTER TABLE a ADD mobile text"], ["id", "cell", "mobile"], ["public.a.cell"]),
        (["ALTER TABLE a DROP mobile CASCADE", "ALTER TABLE a ADD phone text"], ["id", "phone"], []),
        (["DROP TABLE a CASCADE", "CREATE TABLE a (phone text)"], ["phone"], []),
    ],
)  # fmt: skip
def test_a_columns_old_name_can_be_used_again(catalog, migrate, steps, columns, private):
    for sql in ("ALTER TABLE a RENAME phone TO mobile", *steps):
        migrate(sql)
    assert names(catalog.get("public.a")["columns"]) == columns
    assert [name for name, text in described(catalog).items() if text == "Private."] == private


@pytest.mark.parametrize("service", ["wh"])
def test_a_column_that_takes_a_dropped_ones_name_keeps_its_own_edits(catalog, migrate):
    catalog.edit("a.id", description="Dropped.")
    migrate("ALTER TABLE a DROP id")
    migrate("ALTER TABLE a RENAME phone TO id")
    assert described(catalog)["public.a.id"] == "Private."


@services
@pytest.mark.parametrize("drop", [["DROP TABLE c CASCADE", ""], ["DROP TABLE c CASCADE;"]])
def test_a_tables_old_name_can_be_used_again_once_it_is_dropped(catalog, migrate, drop):
    for sql in ("ALTER TABLE a RENAME TO c", *drop[:-1], f"{drop[-1]} CREATE TABLE a (n int)"):
        migrate(sql)
    assert (tables(catalog), described(catalog)) == ({"public.a", "public.b"}, {})


@pytest.mark.parametrize("has_moved", [True, False])
def test_removing_a_crawl_keeps_the_names_that_the_next_one_sees(catalog, postgres, has_moved):
    url = postgres.database(PEOPLE)
    crawled(catalog, url)
    catalog.edit("a.phone", description="Private.")
    postgres.execute(
        url,
        "ALTER TABLE a RENAME phone TO mobile; ALTER TABLE a RENAME TO c; "
        "ALTER SCHEMA public RENAME TO s",
    )
    crawled(catalog, url)
    [source] = catalog.sources()
    if has_moved:
        url = url.replace("127.0.0.1", "localhost")
        crawled(catalog, url)
        assert len(catalog.sources()) == 2
    catalog.remove_source(source.name)
    assert crawled(catalog, url).removed.assets.count == 0
    assert described(catalog) == {"s.c.mobile": "Private."}


@services
@pytest.mark.parametrize(
    "sql",
    [
        "ALTER TABLE a RENAME TO x; ALTER TABLE b RENAME TO a; ALTER TABLE x RENAME TO b",
        "DROP TABLE a CASCADE; CREATE TABLE a (phone text, id int)",
        "ALTER TABLE a RENAME TO old; CREATE TABLE a (id int, phone text)",
        "ALTER TABLE a RENAME id TO x; ALTER TABLE a RENAME phone TO id; ALTER TABLE a RENAME x TO phone",
    ],
)
def test_edits_stay_with_a_name_that_still_exists(catalog, migrate, sql):
    assert migrate(sql).renamed.count == 0
    assert described(catalog) == {"public.a": "The first.", "public.a.phone": "Private."}


@pytest.mark.parametrize("service", ["wh"])
@pytest.mark.parametrize(
    "sql",
    [
        "DROP TABLE a CASCADE; CREATE TABLE c (id int, phone text)",
        "DROP TABLE a CASCADE; CREATE TABLE a (id int, mobile text)",
        "ALTER TABLE a DROP phone CASCADE, ADD mobile text",
    ],
)
def test_dropping_and_recreating_is_not_a_rename(catalog, migrate, sql):
    report = migrate(sql)
    assert report.renamed.count == 0 and "Private." not in described(catalog).values()
    assert report.warnings


def test_a_table_that_is_left_out_stays_when_its_schema_is_renamed(catalog, postgres):
    crawled(catalog, url := postgres.database(PEOPLE))
    postgres.execute(url, "ALTER SCHEMA public RENAME TO s")
    for _ in range(2):
        crawled(catalog, url, exclude=["*.b"])
        assert tables(catalog) == {"s.a", "s.b", "s.v"}


def test_the_same_oid_in_another_database_is_not_a_rename(catalog, postgres):
    original = postgres.database("CREATE TABLE a (x int)", "original")
    crawled(catalog, url := postgres.copy(original))
    postgres.execute(original, "ALTER TABLE a RENAME TO b")
    name = url.rpartition("/")[2]
    for sql in (f"DROP DATABASE {name}", f"CREATE DATABASE {name} TEMPLATE original"):
        postgres.execute(original, sql)
    report = crawled(catalog, url)
    assert (report.renamed.count, counts(report)) == (0, (1, 0, 2, 1))


def test_partitions_belong_to_their_parent(catalog, postgres):
    url = postgres.database("""CREATE SCHEMA parts; CREATE TABLE users (id int PRIMARY KEY);
        CREATE TABLE events (id int PRIMARY KEY, who int, note text) PARTITION BY RANGE (id);
        CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (9) PARTITION BY RANGE (id);
        CREATE TABLE parts.first (note text, who int REFERENCES users, id int NOT NULL);
        ALTER TABLE early ATTACH PARTITION parts.first FOR VALUES FROM (0) TO (1);
        CREATE TABLE notes (event int REFERENCES parts.first (id));
        CREATE VIEW v AS SELECT who FROM parts.first""")
    for include in (["public"], []):
        assert crawled(catalog, url, include=include).warnings == []
        assert tables(catalog) == {"public.users", "public.events", "public.notes", "public.v"}
        assert impact(catalog, "events.who") == {"v.who": "certain"}
        assert impact(catalog, "events.note") == {}
    assert keys(catalog.get("events"))[1:] == [("FOREIGN_KEY", ["who"], "users.id")]
    assert keys(catalog.get("notes")) == [("FOREIGN_KEY", ["event"], "events.id")]


@services
def test_stored_tables_that_are_partitions_pass_the_guard_and_lose_nothing(cli, postgres, service):
    def each(sql):
        return "".join(sql.format(n=n) for n in range(14))

    url = postgres.database(
        "CREATE TABLE events (id int) PARTITION BY LIST (id);"
        + each("CREATE TABLE p{n} (id int); CREATE VIEW v{n} AS SELECT id FROM p{n};")
    )
    crawl = ["crawl", url, *(["--service", service] if service else [])]
    cli(*crawl)
    cli("edit", "p0.id", "--description", "Kept.")
    postgres.execute(url, each("ALTER TABLE events ATTACH PARTITION p{n} FOR VALUES IN ({n});"))
    merged, warning = cli(*crawl, "--json").json["warnings"]
    assert "public.p13" in merged["message"] and "v0.id" in cli("impact", "p0.id").out
    assert cli("impact", "events.id", "--json").out.count('"certain"') == 14
    cli("get", "p1", code=2)
    assert cli("get", "p0.id", "--json").json["description"] == "Kept."
    cli(*shlex.split(warning["message"].partition("catagraph ")[2]))
    assert cli(*crawl, "--json").json["warnings"] == []
    assert cli("get", "events.id", "--json").json["description"] == "Kept."
    postgres.execute(url, "ALTER TABLE events DETACH PARTITION p1; ALTER TABLE p1 ADD own int")
    cli(*crawl)
    assert names(cli("get", "public.p1", "--json").json["columns"]) == ["id", "own"]
    assert names(cli("get", "events", "--json").json["columns"]) == ["id"]
