"""The types for drives and AI applications, and how optional types give way to a user's."""

import io
import json

import pytest

from kg import Catalog, RefusedError
from kg.model.model import EXAMPLES, Model
from tests.builders import entity, exported, load, refusals, table

REPORTING = EXAMPLES / "reporting" / "reporting"
DRIVE = [
    entity("file", "drive.top"),
    entity("file", "drive.a.b.deep", columns=[{"name": "x"}]),
    entity("worksheet", "drive.book.sheet"),
    entity("worksheet", "drive.a.book.sheet"),
]


def parents(catalog, ref):
    found = catalog.get(ref)
    fields = ("service", "directory", "spreadsheet")
    return {key: found[key]["fullyQualifiedName"] for key in fields if key in found}


def test_a_file_or_a_spreadsheet_lies_at_any_depth(catalog):
    load(catalog, DRIVE)
    assert parents(catalog, "drive.top") == {"service": "drive"}
    assert parents(catalog, "deep") == {"service": "drive", "directory": "drive.a.b"}
    assert parents(catalog, "drive.book.sheet") == {"spreadsheet": "drive.book"}
    assert parents(catalog, "drive.a.book") == {"service": "drive", "directory": "drive.a"}


def test_a_renamed_directory_takes_its_contents_along(catalog):
    load(catalog, DRIVE)
    catalog.rename("directory:drive.a", "z")
    assert parents(catalog, "drive.z.book.sheet") == {"spreadsheet": "drive.z.book"}
    assert load(catalog, DRIVE).created == 0


def test_a_directory_has_to_agree_with_the_full_name(catalog):
    load(catalog, DRIVE)
    [said] = refusals(catalog, entity("file", "drive.a.b.f", directory="drive.a"))
    assert '/directory: "drive.a" does not hold' in said


@pytest.mark.parametrize("export_format", ["jsonl", "turtle"])
def test_a_drive_survives_an_export(catalog, export_format):
    load(catalog, DRIVE)
    with Catalog.open(None) as other:
        assert load(other, io.BytesIO(exported(catalog, export_format))).warnings == []
        for name in ("drive.top", "deep", "drive.a.book.sheet", "drive.a.book"):
            assert parents(other, name) == parents(catalog, name)


def test_an_ai_application_depends_on_its_model_prompt_and_data(catalog):
    uses = {"modelConfigurations": [{"model": "llm.m"}], "promptTemplates": ["p"]}
    used = [entity("llmModel", "llm.m"), entity("promptTemplate", "p"), table("t")]
    load(catalog, used, entity("aiApplication", "bot", dataSources=["wh.db.public.t"], **uses))
    for name in ("llm.m", "promptTemplate:p", "t"):
        assert [node.full_name for node in catalog.impact(name).nodes] == ["bot"]


def test_a_users_type_replaces_an_optional_one_that_has_no_entities(catalog):
    load(catalog, entity("report", "bi.r"))
    with pytest.raises(RefusedError, match=r"delete --hard report:bi\.r"):
        catalog.add_model(REPORTING)
    catalog.delete("report:bi.r", hard=True)
    catalog.add_model(REPORTING)
    load(catalog, entity("report", "bi.r", frequency="Yearly"))
    assert "report" not in json.loads(exported(catalog, "openmetadata"))


def test_optional_types_give_way_as_a_group():
    types = Model({"own": {"schemas/directory.json": "{}"}}).types
    assert types.keys().isdisjoint(["directory", "file", "worksheet"]) and "report" in types


def test_a_worksheet_can_name_its_spreadsheet_by_id(catalog):
    catalog.ingest({"entityType": "spreadsheet", "fullyQualifiedName": "drive.plans.budget"})
    sheet = {"entityType": "worksheet", "name": "q1"}
    catalog.ingest(sheet | {"spreadsheet": {"id": catalog.get("budget")["id"]}})
    assert catalog.get("q1")["fullyQualifiedName"] == "drive.plans.budget.q1"
    unknown = {"id": "00000000-0000-4000-8000-000000000000"}
    [finding] = catalog.ingest(sheet | {"spreadsheet": unknown}).refused
    assert finding.path == "/spreadsheet"
