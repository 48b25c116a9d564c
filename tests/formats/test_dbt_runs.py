"""One project through the runs of a week: partial ones, other targets', moves and renames."""

import hashlib
import re
from datetime import UTC, datetime, timedelta

import pytest

from kg.formats.dbt import queries
from tests.builders import counts, entity, live, load, names

MODELS = {
    "staged": "select id, email, cents from {raw}",
    "paid": "select id, {{ euros() }} as amount from {staged}",
    "people": "select * from {staged}",
    "sales": "select p.email, amount from {paid} join {people} p using (id)",
    "mails": "select email from {people}",
}
MACROS = {"euros": "{{ adapter.dispatch('rate')() }}", "default__rate": "cents / 100"}
TABLES = [f"postgres.db.prod.{name}" for name in ("mails", "people", "sales", "staged")]
COLUMNS = {"raw": "id email cents phone", "staged": "id email cents", "people": "id email cents"}


def key(name):
    return "source.shop.app.raw" if name == "raw" else f"model.shop.{name}"


def artifact(kind, metadata=None, **content):
    version = {"dbt_schema_version": f"dbt/{kind}/v12.json", "adapter_type": "postgres"}
    return {"metadata": version | {"project_name": "shop"} | (metadata or {})} | content


def manifest(schema="prod", compiled=MODELS, models=None, macros=None, metadata=None, **settings):
    """`{name}` is a reference, `paid` is ephemeral, and `settings` are the configs by model."""
    models = {name: sql for name, sql in (MODELS | (models or {})).items() if sql}
    macros, settings = MACROS | (macros or {}), {"paid": {"materialized": "ephemeral"}} | settings

    def path(name):
        config = settings.get(name, {})
        own = "_".join(filter(None, (schema, config.get("schema"))))
        return "db", "app" if name == "raw" else own, config.get("alias", name)

    def relation(name):
        return ".".join(f'"{part}"' for part in path(name))

    def render(name):
        sql = models[name].replace("{{ euros() }}", macros["default__rate"])
        return re.sub(
            r"{(\w+)}", lambda m: f"({render('paid')}) x" if m[1] == "paid" else relation(m[1]), sql
        )

    def node(name, kind):
        place = dict(zip(("database", "schema", "alias"), path(name), strict=True))
        known = {"resource_type": kind, "package_name": "shop", "name": name}
        return known | place | {"relation_name": relation(name)}

    nodes = {
        key(name): node(name, "model")
        | {
            "config": settings.get(name, {}),
            "raw_code": sql,
            "checksum": {"name": "sha256", "checksum": hashlib.sha256(sql.encode()).hexdigest()},
            "compiled_code": render(name) if name in compiled else None,
            "depends_on": {"nodes": [*map(key, re.findall(r"{(\w+)}", sql))]},
            "columns": {"id": {"name": "id", "data_type": "int"}} if name == "staged" else {},
        }
        for name, sql in models.items()
    }
    for name in ("raw", "sales"):
        test = {"resource_type": "test", "name": f"{name}_ok"}
        nodes[f"test.shop.{name}"] = test | {"depends_on": {"nodes": [key(name)]}}
    return artifact(
        "manifest",
        metadata,
        nodes=nodes,
        sources={key("raw"): node("raw", "source")},
        macros={
            f"macro.shop.{name}": {"package_name": "shop", "name": name, "macro_sql": sql}
            for name, sql in macros.items()
        },
    )


def warehouse(columns=COLUMNS, schema="prod", days_ago=1, **more):
    entries = {
        key(name): {
            "metadata": {"schema": "app" if name == "raw" else schema, "name": name},
            "columns": {each: {"name": each, "type": "text"} for each in listed.split()},
        }
        for name, listed in columns.items()
    }
    when = {"generated_at": (datetime.now(UTC) - timedelta(days_ago)).isoformat()}
    return artifact("catalog", when, nodes=entries, **more)


def run(which="build", metadata=None, **rows):
    results = [{"unique_id": name.replace("_", ".")} | row for name, row in rows.items()]
    when = {"generated_at": "2024-01-01T00:00:00Z"} | (metadata or {})
    return artifact("run-results", when, args={"which": which}, results=results)


@pytest.fixture
def production(catalog, target):
    passed = run(test_shop_sales={"status": "pass"}, test_shop_raw={"status": "pass"})
    assert load(catalog, target(manifest(), warehouse(), passed)).warnings == []
    load(catalog, entity("classification", "PII", propagates=True))
    catalog.edit("app.raw.email", tags=["PII.Sensitive"])
    return catalog


def tagged(catalog):
    """The models whose `email` has the tag."""
    tables = (catalog.get(name) for name in live(catalog) if not name.endswith(".raw"))
    return [t["name"] for t in tables if any(c.get("tags") for c in t.get("columns", ()))]


def possible(catalog, column="app.raw.id"):
    nodes = catalog.impact(column).nodes
    return sorted(n.full_name.split(".")[3] for n in nodes if n.certainty == "possible")


def warning_text(report):
    return " ".join(each.message for each in report.warnings)


def statuses(catalog):
    return [case.status for case in catalog.tests().cases]


ALL = ["mails", "people", "sales", "staged"]


@pytest.mark.parametrize("compiled", [(), ("people",), ("staged", "mails")])
@pytest.mark.parametrize(
    "beside", [[], [warehouse({"staged": COLUMNS["staged"]})], [warehouse({"people": ""})]]
)
def test_a_partial_run_of_an_unchanged_project_changes_nothing(
    production, target, compiled, beside
):
    report = load(production, target(manifest(compiled=compiled), *beside))
    assert (report.created, report.updated, report.deleted, report.warnings) == (0, 0, 0, [])
    assert (tagged(production), possible(production)) == (ALL, [])
    assert statuses(production) == ["Success"] * 2


def test_columns_that_only_sql_showed_stay(catalog, target):
    created = load(catalog, target(manifest())).created
    assert counts(load(catalog, target(manifest(compiled=())))) == (0, 0, created, 0)
    assert names(catalog.get("people")["columns"]) == ["id", "email", "cents"]


@pytest.mark.parametrize(
    ("change", "model"),
    [
        ({"models": {"mails": "select email, id from {people}"}}, "mails"),
        ({"models": {"paid": "select id, 1 as amount from {staged}"}}, "sales"),
        ({"macros": {"default__rate": "email"}}, "sales"),
    ],
)
def test_a_changed_model_keeps_its_mappings_as_partial(production, target, change, model):
    column = "app.raw.cents" if model == "mails" else "people.cents"
    for _ in range(2):
        report = load(production, target(manifest(compiled=(), **change)))
        assert f"out of date for model.shop.{model}. " in warning_text(report)
        assert (tagged(production), possible(production, column)) == (ALL, [model])
    assert report.updated == 0
    load(production, target(manifest(compiled=())))
    assert possible(production, column) == []


def test_a_model_stored_without_a_checksum_is_compared_by_its_code(catalog, target, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(queries.Queries, "_checksum", lambda *_: None)
        load(catalog, target(manifest()))
    assert "checksum" not in catalog.get("mails")["dataModel"]
    assert "date for model.shop.sales. " in warning_text(
        load(catalog, target(manifest(compiled=())))
    )
    assert len(catalog.history("mails")) == 1
    changed = manifest(compiled=(), models={"mails": "select id as email from {people}"})
    for _ in range(2):
        assert "date for model.shop.mails and 1 more" in warning_text(
            load(catalog, target(changed))
        )


def test_models_that_were_never_compiled_are_possible_and_reported_once(catalog, target):
    [warning] = load(catalog, target(manifest(compiled=()), warehouse())).warnings
    assert "no compiled SQL for model.shop.mails and 3 more" in warning.message
    assert possible(catalog, "app.raw.phone") == ALL


@pytest.mark.parametrize("config", [{"alias": "persons"}, {"schema": "crm"}])
def test_earlier_sql_follows_a_parent_to_its_new_name(production, target, config):
    for _ in range(2):
        report = load(production, target(manifest(compiled=(), people=config)))
        assert "SQL" not in warning_text(report)
        assert (len(tagged(production)), possible(production)) == (4, [])
    compiled = manifest(people=config)["nodes"][key("mails")]["compiled_code"]
    assert production.get("mails")["dataModel"]["sql"] == compiled


def test_a_model_that_comes_back_uncompiled_has_its_lineage_again(production, target):
    load(production, target(manifest(models={"mails": None})))
    load(production, target(manifest(compiled=())))
    assert (tagged(production), possible(production)) == (ALL, [])


def test_sql_that_dbt_2_takes_from_an_earlier_run_proves_nothing(production, target):
    two = {"dbt_version": "2.0.0", "invocation_id": "1"}
    data = manifest(metadata=two)
    data["nodes"][key("mails")]["raw_code"] = "select cents as email from {people}"
    data["nodes"][key("people")]["compiled_code"] = 'select id from "db"."alice"."staged"'
    load(production, target(data, run("test", two)))
    assert (tagged(production), possible(production, "app.raw.cents")) == (ALL, ["mails"])
    load(production, target(data, run("build", two, model_shop_mails={"status": "success"})))
    assert possible(production, "app.raw.cents") == []


def test_a_model_that_failed_keeps_the_lineage_of_the_table_that_is_there(production, target):
    one = {"dbt_version": "1.11.0", "invocation_id": "1"}
    data = manifest(models={"mails": "select 1 / 0 as email from {people}"}, metadata=one)
    load(production, target(data, run("build", one, model_shop_mails={"status": "error"})))
    assert (tagged(production), possible(production, "app.raw.cents")) == (ALL, ["mails"])
    load(production, target(data, run("build", one, model_shop_mails={"status": "success"})))
    assert "mails" not in tagged(production)


def test_a_catalog_with_errors_erases_nothing(production, target):
    report = load(production, target(manifest(), warehouse({}, errors=["permission denied"])))
    assert (report.updated, "lists errors" in warning_text(report)) == (0, True)


def test_an_older_catalog_does_not_beat_a_later_one(production, target):
    load(production, target(manifest(), warehouse({"raw": "id email cents"}, days_ago=2)))
    assert "phone" in names(production.get("app.raw")["columns"])


@pytest.mark.parametrize("days_ago", [0.5, -5])
def test_a_catalog_json_is_dated_by_its_own_time_but_never_in_the_future(
    production, target, days_ago
):
    def other(listed, days_ago):
        data = manifest(models=dict.fromkeys(MODELS), metadata={"project_name": "other"})
        load(
            production, target(data | {"nodes": {}}, warehouse({"raw": listed}, days_ago=days_ago))
        )
        return names(production.get("app.raw")["columns"])

    assert other("id email", 3) == COLUMNS["raw"].split()
    assert other("id email cents", days_ago) == ["id", "email", "cents"]
    load(production, target(manifest(), warehouse({"raw": "id email cents fax"}, days_ago=0)))
    assert "fax" in names(production.get("app.raw")["columns"])


def test_a_star_covers_a_column_that_is_newer_than_the_catalog(production, target):
    wider = manifest(models={"staged": "select id, email, cents, email as copy from {raw}"})
    load(production, target(wider))
    seen = warehouse(dict.fromkeys(("staged", "people"), "id email cents copy"), days_ago=0)
    sources = {key(n): wider["nodes"][key(n)] | {"resource_type": "source"} for n in MODELS}
    load(production, target(artifact("manifest", {"project_name": "b"}, nodes=sources), seen))
    assert names(production.get("people.copy")["tags"]) == ["PII.Sensitive"]


def reports(schema="prod"):
    stub = manifest(schema, compiled=())["nodes"][key("people")]
    stub |= {"raw_code": "", "original_file_path": "", "config": {"materialized": "view"}}
    own = {"resource_type": "model", "package_name": "reports", "name": "summary"}
    own |= {"database": "db", "schema": "bi", "depends_on": {"nodes": [key("people")]}}
    own["compiled_code"] = f"select email from db.{schema}.people"
    ephemeral = stub | {"name": "paid", "alias": "paid", "relation_name": None}
    nodes = {key("people"): stub, key("paid"): ephemeral, "model.reports.summary": own}
    return artifact("manifest", {"project_name": "reports"}, nodes=nodes)


def test_a_stub_states_only_that_its_table_exists(production, target):
    before = production.get("people")
    assert load(production, target(reports())).warnings == []
    assert (production.get("people"), "summary" in tagged(production)) == (before, True)
    assert live(production)[2:] == TABLES
    load(production, target(reports("old")))
    assert production.get(key("people"))["id"] == before["id"]


@pytest.mark.parametrize("stub_first", [True, False])
def test_a_stub_keeps_no_table_alive(catalog, target, stub_first):
    for each in (reports(), manifest())[:: 1 if stub_first else -1]:
        load(catalog, target(each))
    assert "placeholder" not in catalog.get("people")
    gone = {"people": None, "mails": None, "sales": "select id from {staged}"}
    load(catalog, target(manifest(models=gone)))
    assert "postgres.db.prod.people" not in live(catalog)


def deferring(*built):
    """Up to dbt 1.5, `--defer` copies production's nodes into the manifest."""
    data = manifest()
    for each in data["nodes"].values():
        each["deferred"] = True
    for name in built:
        data["nodes"][key(name)] = manifest("alice")["nodes"][key(name)]
    return data


def prefixed():
    data = manifest()
    for name in MODELS:
        data["nodes"][key(name)]["alias"] = f"alice_{name}"
    return data


def in_another_database():
    data = manifest()
    for name in MODELS:
        data["nodes"][key(name)]["database"] = "dev"
    return data


@pytest.mark.parametrize("options", [{}, {"force": True}, {"source": "dev", "sync": True}])
@pytest.mark.parametrize(
    "data",
    [manifest("alice", ()), deferring("mails"), deferring(), prefixed(), in_another_database()],
)
def test_another_target_stores_nothing(production, target, data, options):
    failed = run(test_shop_raw={"status": "fail"})
    folder = target(data, warehouse({"raw": "id"}, days_ago=0), failed)
    for given in (folder, folder / "run_results.json"):
        report = production.ingest(given, **options)
        [refusal] = report.refused
        assert counts(report) == (0, 0, 0, 0)
        assert "--service" in refusal.message and "--moved" in refusal.message
        assert "--force" not in refusal.message
    assert (live(production)[1:], statuses(production)) == (TABLES, ["Success"] * 2)


def test_another_target_is_detected_though_most_models_have_a_fixed_schema(catalog, target):
    def built(schema):
        data = manifest(schema)
        for name in ("staged", "people", "sales"):
            data["nodes"][key(name)] |= {"schema": "marts", "config": {"schema": "marts"}}
        return target(data)

    load(catalog, built("prod"))
    assert len(catalog.ingest(built("alice")).refused) == 1


def test_two_targets_in_one_write_are_not_mixed(catalog, target):
    assert len(catalog.ingest(target(manifest()), target(manifest("alice"))).refused) == 1
    assert live(catalog)[1:] == TABLES


@pytest.mark.parametrize("dev_first", [True, False])
def test_a_service_keeps_a_target_apart(catalog, target, dev_first):
    writes = [(manifest("alice"), "dev"), (manifest(), None)]
    for data, service in writes[:: 1 if dev_first else -1]:
        assert load(catalog, target(data), service=service).deleted == 0
    assert [name.split(".")[0] for name in live(catalog)] == ["dev"] * 5 + ["postgres"] * 5


def test_the_wrong_target_can_be_removed_as_the_refusal_says(catalog, target):
    load(catalog, target(manifest("alice")))
    [refusal] = catalog.ingest(target(manifest())).refused
    assert catalog.remove_source(refusal.message.rpartition("sources remove ")[2])
    load(catalog, target(manifest()))
    assert live(catalog)[1:] == TABLES


def test_a_production_that_has_moved_keeps_its_tables(production, target):
    production.edit("people", description="Ours.")
    before = production.get("people")["id"]
    assert load(production, target(manifest("main", ())), moved=True).deleted == 0
    people = production.get("postgres.db.main.people")
    assert (people["id"], people["description"]) == (before, "Ours.")
    assert (tagged(production), statuses(production)) == (ALL, ["Success"] * 2)
    assert load(production, target(manifest("main", ()))).updated == 0
    assert len(production.ingest(target(manifest())).refused) == 1


def test_a_schema_that_a_person_renamed_is_no_other_target(production, target):
    production.rename("postgres.db.prod", "main")
    for schema in ("prod", "main"):
        assert load(production, target(manifest(schema))).deleted == 0


def test_a_few_models_may_move_and_that_is_not_a_rename(production, target):
    before = production.get("people")["id"]
    load(production, target(manifest(people={"schema": "crm"}, mails={"schema": "crm"})))
    assert production.get("postgres.db.prod_crm.people")["id"] != before
    load(production, target(manifest()))
    assert live(production)[1:] == TABLES


def test_another_targets_files_beside_productions_manifest_are_left_out(production, target):
    row = {"status": "fail", "compiled_code": 'select * from "db"."alice"."sales"'}
    beside = warehouse({"people": "id"}, "alice", days_ago=0), run(test_shop_sales=row)
    report = load(production, target(manifest(compiled=()), *beside))
    assert (report.updated, statuses(production)) == (0, ["Success"] * 2)
    assert warning_text(report).count("another target") == 2


@pytest.mark.parametrize("compiled", [(), (*MODELS, "letters")])
@pytest.mark.parametrize(
    "change",
    [{"mails": {"alias": "letters"}}, {"models": {"mails": None, "letters": MODELS["mails"]}}],
)
def test_a_checksum_shows_a_rename(production, target, change, compiled):
    production.edit("mails", description="Ours.")
    before = production.get("mails")["id"]
    load(production, target(manifest(compiled=compiled, **change)))
    letters = production.get("letters")
    assert (letters["id"], letters["description"]) == (before, "Ours.")
    assert ("letters" in tagged(production), possible(production)) == (True, [])
