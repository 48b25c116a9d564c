"""An ingestion traces only the models whose SQL or inputs have changed, to the same outcome."""

import random
import re
import zlib

import pytest

from kg import Catalog
from kg.runtime.cache import Cache
from kg.sql import lineage, traces
from kg.sql.rows import Relation
from tests.builders import counts, entity, exported, load, shared
from tests.formats.test_dbt_runs import COLUMNS, MODELS, manifest, warehouse

ALL = len(MODELS) - 1  # One is ephemeral.
VARIANTS = {
    "staged": [
        MODELS["staged"],
        "select * from {raw}",
        "select id, phone as email, cents from {raw} where email > ''",
        "select r.*, code from {raw} r join db.app.outside o on o.id = r.id",
    ],
    "people": [MODELS["people"], "select id, mask(email) as email from {staged}", "select ( from"],
    "mails": [
        MODELS["mails"],
        'select "EMAIL", nvl(cents, 0) as cents from {people}',
        "select email, code from {people}, db.app.outside",
        "select * from db.prod.staged",
        None,
    ],
}
SHAPES = ["id email cents", "id email cents phone", "email id cents", "id EMAIL cents", "id code"]


@pytest.fixture
def traced(monkeypatch):
    """Gives the SQL that has been traced since it was last called."""
    seen, trace = [], lineage.trace
    monkeypatch.setattr(lineage, "trace", lambda sql, *more: seen.append(sql) or trace(sql, *more))
    return lambda: [seen.pop() for _ in range(len(seen))]


def test_only_what_has_changed_is_traced_after_a_restart(tmp_path, target, traced):
    def ingest(*files, **options):
        with Catalog.open(tmp_path) as catalog:
            load(catalog, target(*files), **options)
        return len(traced())

    assert ingest(manifest()) == ALL
    assert ingest(manifest()) == 0
    filtered = manifest(models={"staged": MODELS["staged"] + " where id > 0"})
    assert ingest(filtered, dry_run=True) == 1
    assert ingest(filtered) == 1
    # `people` selects `*` and so gains the column too, which `mails` could now read.
    assert ingest(manifest(models={"staged": "select id, email, cents, phone from {raw}"})) == ALL
    assert ingest(manifest(), warehouse()) == ALL
    assert ingest(manifest(), warehouse(COLUMNS | {"raw": "id email cents fax"}, days_ago=0)) == 1


@pytest.mark.parametrize("package", ["sqlglot", "catagraph", "kg.sql"])
def test_another_tracer_traces_everything(catalog, target, traced, monkeypatch, tmp_path, package):
    load(catalog, target(manifest()))
    traced()
    version = traces.version
    monkeypatch.setattr(traces, "tracer_version", traces.tracer_version.__wrapped__)
    monkeypatch.setattr(traces, "version", lambda name: version(name) + "+" * (name == package))
    if package == "kg.sql":
        for each in filter(lambda each: each.is_file(), traces.files(package).iterdir()):
            (tmp_path / each.name).write_bytes(each.read_bytes())
        monkeypatch.setattr(traces, "files", lambda _: tmp_path)
        load(catalog, target(manifest()))
        assert traced() == []
        (tmp_path / "built_ins.yaml").write_text("other functions")
    load(catalog, target(manifest()))
    assert len(traced()) == ALL


def test_a_trace_holds_only_for_its_dialect_and_for_the_fields_of_structs():
    def outputs(platform, fields, earlier=None):
        found = traces.QueryTraces(platform, earlier)
        result = found.trace(
            "m", 'select "a", s.* from t', lambda _: Relation("t", [*fields], fields)
        )
        return result, found.encoded()

    cases = [(p, {"a": {}, "s": {f: {}}}) for p in ("duckdb", "bigquery") for f in "xy"]
    fresh = [outputs(*each) for each in cases]
    assert len({repr(result) for result, _ in fresh}) == len(cases)
    for _, earlier in fresh:
        assert [outputs(*each, earlier)[0] for each in cases] == [result for result, _ in fresh]


def test_a_lookup_that_fails_is_neither_hidden_nor_remembered():
    def trace(lookup, earlier):
        found = traces.QueryTraces("postgres", earlier)
        return found.trace("m", "select a from t", lookup).problems, found.encoded()

    _, sound = trace(lambda _: Relation("t"), None)
    problems, failed = trace(lambda _: 1 / 0, sound)
    assert problems == ["it cannot be analysed (division by zero)"]
    assert trace(lambda _: Relation("t"), failed)[0] == []


def test_a_damaged_or_blocked_cache_costs_only_time(tmp_path, target, traced):
    project = target(manifest())
    with Catalog.open(tmp_path) as catalog:
        load(catalog, project)
        [file] = (tmp_path / "cache").iterdir()
        for content in (file.read_bytes()[:-9], b"", zlib.compress(b"of another release"), None):
            file.unlink()
            file.mkdir() if content is None else file.write_bytes(content)
            traced()
            assert counts(load(catalog, project))[:2] == (0, 0)
            assert len(traced()) == ALL


def test_an_erasure_empties_the_cache_even_during_an_ingestion(tmp_path, target, monkeypatch):
    update = Cache.update
    with Catalog.open(tmp_path) as catalog:
        load(catalog, target(manifest()))
        assert any((tmp_path / "cache").iterdir())

        def erase_first(*arguments):
            catalog.delete("prod.mails", hard=True, recursive=True)
            update(*arguments)

        monkeypatch.setattr(Cache, "update", erase_first)
        load(catalog, target(manifest(models={"mails": "select id, email from {people}"})))
        assert not (tmp_path / "cache").exists()


def outcome(catalog, *inputs, **options):
    """The report, and all that the catalog then holds, without its ids and times."""
    report = catalog.ingest(*inputs, **options)
    text = re.sub(
        r"\b[0-9a-f]{8}-[0-9a-f-]{27}\b|\b\d{13}\b", "0", exported(catalog, "jsonl").decode()
    )
    return counts(report), report.warnings, report.refused, sorted(text.splitlines())


def changes(chance, target):
    """Yields the inputs and options of one ingestion after another."""
    models, settings, columns, metadata, schema = {}, {}, dict(COLUMNS), {}, "prod"
    for step in range(16):
        compiled, beside, name = MODELS, [], chance.choice([*VARIANTS])
        match chance.randrange(9):
            case 0 | 1:
                models[name] = chance.choice(VARIANTS[name])
            case 2:
                columns[chance.choice([*COLUMNS])] = chance.choice(SHAPES)
                beside = [warehouse(columns, schema, days_ago=20 - step)]
            case 3 | 4:
                table = chance.choice(["app.outside", "app.outside", "app.raw", f"{schema}.people"])
                listed = [{"name": c, "dataType": "TEXT"} for c in chance.choice(SHAPES).split()]
                record = entity("table", f"postgres.db.{table}", columns=listed)
                yield [record], {"source": "other", "sync": True, "force": True}
            case 5:
                metadata = {"adapter_type": chance.choice(["postgres", "bigquery", "snowflake"])}
            case 6:
                compiled = chance.sample([*MODELS], 2)
            case 7:
                settings[name] = {"post-hook": ["select cents from {{ ref('staged') }}"]}
                settings[name] = chance.choice([settings[name], {"alias": f"{name}_{step}"}, {}])
            case 8:
                schema = chance.choice(["prod", "live"])
        files = manifest(schema, compiled, models, None, metadata, **settings), *beside
        yield [target(*files)], {"service": "postgres", "moved": True, "force": True}


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(n, marks=pytest.mark.full) for n in range(6, 60))]
)
def test_the_outcome_is_that_of_tracing_everything(catalog, target, traced, monkeypatch, seed):
    saved = 0
    with Catalog.open(None) as fresh:
        for inputs, options in changes(random.Random(seed), target):
            with monkeypatch.context() as patch:
                patch.setattr(traces.QueryTraces, "_recall", lambda *_: None)
                expected = outcome(fresh, *inputs, **options)
            saved += len(traced())
            assert outcome(catalog, *inputs, **options) == expected
            saved -= len(traced())
    assert saved > 0


def test_a_real_project_is_not_traced_again(catalog, traced):
    project = shared("dbt/quickbooks_postgres_v12")
    first = load(catalog, project / "manifest.json")
    assert len(traced()) == 125
    again = load(catalog, project / "manifest.json")
    assert (traced(), counts(again), again.warnings) == ([], (0, 0, first.created, 0), [])
