"""Spreadsheets, written by `export` and read by `ingest`."""

import csv
import gzip
import io
import json
import zipfile
from datetime import date, datetime

import pytest
from python_calamine import CalamineWorkbook
from xlsxwriter import Workbook

from kg import UnreadableError, UsageError
from tests.builders import SHOP, counts, edge, entity, full, load, names, table

TEXTS = [
    *("=1+1", "'quoted", "''", "'=1", "007", "1e5", "-5", "@x", "3/4", "TRUE", "[clear]", "#N/A"),
    *('a;b, "c"', "two\nlines", "<r>x</r>", "Größe ✅", "_x000D_", "http://a.example"),
]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small(catalog):
    email = {"name": "email", "description": "Old.", "tags": ["PII.Sensitive"]}
    load(
        catalog,
        *(entity("team", name) for name in ("ops", "bi", "a;b")),
        entity("user", "bi"),
        entity("domain", "Sales"),
        entity("glossaryTerm", "Words.Order", synonyms=["sale"]),
        table("orders", "id", email, description="Old.", owners=["ops"], tags=["Tier.Tier2"]),
        table("copy", "email", {"name": "at", "children": [{"name": "zip"}]}, owners=["team:bi"]),
        edge("orders", "copy", {"email": ["email"]}),
    )
    return catalog


def ingest(catalog, content, name="s.csv", **options):
    with open(name, "wb") as file:  # noqa: PTH123
        file.write(content.encode() if isinstance(content, str) else content)
    return catalog.ingest(name, **options)


def stored(catalog, content, name="s.csv"):
    report = ingest(catalog, content, name)
    assert report.refused == []
    return report


def exported(catalog, form="csv", **options):
    """The rows by the last two parts of their names."""
    catalog.export(output := io.BytesIO(), format=form, **options)
    if form == "csv":
        rows = [*csv.reader(io.StringIO(output.getvalue().decode("utf-8-sig"), newline=""))]
    else:
        output.seek(0)
        book = CalamineWorkbook.from_filelike(output)
        rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    return {".".join(r[0].split(".")[-2:]): dict(zip(rows[0], r, strict=True)) for r in rows[1:]}


def as_csv(rows):
    rows = [*rows]
    writer = csv.DictWriter(text := io.StringIO(), rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def workbook(**worksheets):
    with Workbook(output := io.BytesIO(), {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in worksheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return output.getvalue()


def tags(found):
    return sorted(each["tagFQN"] for each in found.get("tags", ()))


ORDERS, COPY = (".".join(full(each).split(".")[-2:]) for each in ("orders", "copy"))


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "csv.gz"])
@pytest.mark.parametrize("types", [(), ("glossaryTerm",), ("table", "glossary")])
def test_an_export_that_is_read_back_makes_no_version(small, suffix, types):
    own = {"n": 1.5, "on": True, "list": [1], "name": "x", "query": "y", "Foo": "a", "foo": "b"}
    columns = [{"name": f"c.{n}", "description": text} for n, text in enumerate(TEXTS)]
    columns += [
        {"name": "long", "description": "x" * 40_000},
        {"name": "w", "description": " a\r\n"},
    ]
    load(small, SHOP, table("odd", *columns, extension=own, owners=["a;b"]))
    before = small.events().cursor
    small.export(f"out.{suffix}", types=types)
    report = load(small, f"out.{suffix}")
    assert report.unchanged > 1 and report.warnings == [] and small.events().cursor == before


def test_an_export_without_its_fingerprints_makes_no_version_either(small):
    load(small, SHOP, table("odd", "a", extension={"n": 1.5, "on": True}, owners=["a;b"]))
    rows = [row | {"exported": ""} for row in exported(small).values()]
    assert stored(small, as_csv(rows)).updated == 0


def test_what_is_derived_or_inherited_is_only_shown(small):
    load(small, entity("databaseSchema", "x.y.z", owners=["ops"]), table("x.y.z.t"))
    rows = exported(small)
    assert (rows["copy.email"]["tags"], rows["copy.email"]["derived tags"]) == ("", "PII.Sensitive")
    assert (rows["z.t"]["owners"], rows["z.t"]["inherited owners"]) == ("", "ops")
    small.edit("copy", description="a\r\nb")
    assert exported(small, "xlsx")[COPY]["description"] == "a\nb"
    assert rows[COPY]["owners"] == "team:bi" and rows["at.zip"]["type"] == "column"


@pytest.mark.parametrize("form", ["csv", "xlsx"])
def test_text_stays_text_on_its_way_to_another_catalog(small, form):
    described = [{"name": f"c{n}", "description": text} for n, text in enumerate(TEXTS)]
    load(small, table("from", *described), table("to", *(each["name"] for each in described)))
    rows = [row for name, row in exported(small, form).items() if name.startswith("from.")]
    cells = [[r["name"].replace(".from.", ".to."), r["description"]] for r in rows]
    if form == "csv":
        assert [text for _, text in cells[:6]] == [
            "'=1+1",
            "''quoted",
            "'''",
            "''=1",
            "'007",
            "'1e5",
        ]
        stored(small, as_csv({"name": name, "description": text} for name, text in cells))
        assert [each["description"] for each in small.get("to")["columns"]] == TEXTS
    else:
        assert [text for _, text in cells] == TEXTS


def test_a_hand_made_sheet_is_an_edit_that_outlives_ingestion(small):
    report = stored(
        small,
        "Description,COLUMN,Table,Tags,Terms,Owners,Domain,Cost centre\n"
        'New.,,orders,Tier1,Order,"team:bi, ops",sales,007\n'
        "'tis,EMAIL,orders,,Words.Order,,,\n"
        "Zip.,at.zip,copy,,,,,\n",
    )
    load(small, table("orders", "id", "email", description="Newer.", tags=["Tier.Tier2"]))
    orders, email = small.get("orders"), small.get("orders.email")
    assert counts(report) == (0, 2, 0, 0) and report.removed.tags.count == 1
    assert (orders["description"], tags(orders)) == ("New.", ["Tier.Tier1", "Words.Order"])
    assert (names(orders["domains"]), orders["extension"]) == (["Sales"], {"Cost centre": "007"})
    assert "bi" in names(orders["owners"]) and email["description"] == "'tis"
    assert small.get("copy.at.zip")["description"] == "Zip."


def test_an_empty_cell_leaves_its_value_and_the_marker_clears_it(small):
    load(small, table("t", "a", extension={"k": 1, "m": 2}, domains=["Sales"]))
    head = "name,description,owners,tags,domain,K\n"
    assert stored(small, f"{head}orders,,,,,\norders.email,,,,,\n").updated == 0
    stored(small, head + "".join(f"{n}{',[Clear]' * 5}\n" for n in ("orders", "t", "copy.email")))
    assert small.get("orders").keys().isdisjoint({"description", "owners", "tags"})
    assert small.get("t")["extension"] == {"m": 2} and "domains" not in small.get("t")
    assert len(small.get("orders")["columns"]) == 2
    assert tags(small.get("copy.email")) == ["PII.Sensitive"]


def _resorted(rows):
    return rows[::-1]


def _sorted_without_fingerprints(rows):
    return [row | {"exported": o["exported"]} for row, o in zip(rows, rows[::-1], strict=True)]


def _with_fewer_columns(rows):
    return [{key: row[key] for key in ("exported", "description", "name")} for row in rows]


@pytest.mark.parametrize("saved", [_resorted, _sorted_without_fingerprints, _with_fewer_columns])
@pytest.mark.parametrize("is_workbook", [False, True])
def test_a_cell_that_both_sides_changed_is_a_conflict(small, saved, is_workbook):
    rows = exported(small)
    for name in (ORDERS, "orders.email", "orders.id", "copy.at"):
        rows[name]["description"] = "Mine."
    small.edit("orders", description="Theirs.")
    small.edit("orders.id", description="Theirs.")
    small.edit("orders.email", tags=["Words.Order"])
    small.edit("copy.at", description="Mine.")
    small.edit("copy", description="Theirs.")
    rows = saved([*rows.values()])
    cells = [[*rows[0]], *([*row.values()] for row in rows)]
    report = ingest(small, workbook(One=cells) if is_workbook else as_csv(rows))
    assert sorted(each.entity for each in report.refused) == [
        full("orders"),
        full("orders") + ".id",
    ]
    assert all(
        '"description": conflict' in e.message and "Theirs." in e.message for e in report.refused
    )
    found = [small.get(each)["description"] for each in ("orders", "orders.id", "orders.email")]
    assert found == ["Theirs.", "Theirs.", "Mine."] and "Words.Order" in tags(
        small.get("orders.email")
    )


@pytest.mark.parametrize(
    "heading, theirs, mine",
    [
        ("tier", "Tier1", "Tier3"),
        ("deprecation note", "Use sales.", "Use copy."),
        ("source url", "https://a.example", "https://b.example"),
        ("expires at", "2131-01-01", "2132-01-01"),
    ],
)
def test_a_column_that_is_added_to_an_export_has_conflicts_too(small, heading, theirs, mine):
    old = exported(small)[ORDERS]
    stored(small, f"name,{heading}\norders,{theirs}\n")
    [refused] = ingest(small, as_csv([old | {heading: mine}])).refused
    assert f'"{heading}": conflict' in refused.message
    assert stored(small, as_csv([exported(small)[ORDERS] | {heading: mine}])).updated == 1


def test_an_old_export_undoes_nothing(small):
    rows = exported(small)
    rows["orders.id"]["description"] = "Key."
    small.edit("orders", description="Theirs.")
    small.rename("orders", "sales")
    small.delete("copy")
    report = stored(small, as_csv(rows.values()))
    assert [small.get(n)["description"] for n in ("sales", "sales.id")] == ["Theirs.", "Key."]
    assert "changed in the catalog after the export" in report.warnings[0].message
    assert stored(small, as_csv(rows.values())).updated == 0


def test_saving_as_windows_1252_does_not_spoil_other_characters(small):
    small.edit("orders", description="Größe ✅")
    assert stored(small, as_csv(exported(small).values()).encode("cp1252", "replace")).updated == 0


def test_a_line_separator_that_is_saved_as_a_line_break_is_no_edit(small):
    small.edit("orders", description="a\u2028b")
    assert stored(small, as_csv([exported(small)[ORDERS] | {"description": "a\nb"}])).updated == 0


def test_a_workbook_keeps_every_character_so_its_question_mark_is_an_edit(small):
    small.edit("orders", description="Checked ✅")
    stored(small, workbook(S=[["name", "description"], ["orders", "Checked ?"]]))
    assert small.get("orders")["description"] == "Checked ?"


CLEAN = 'name,description,tags\norders,"Größe, netto; €",Tier.Tier1\n'


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        gzip.compress(CLEAN.encode()),
        'sep=;\nname;description;tags\norders;"Größe, netto; €";Tier.Tier1',
        "tags\t NAME \tDescription\t\n Tier.Tier1 \torders\tGröße, netto; €\t\n",
        "Table,orders,\nAs of: today\n,,\n" + CLEAN.replace("\n", "\n\n,,\n"),
        '[Draft]\n,name , description, tags\n, orders , "Größe, netto; €" , Tier.Tier1\n',
        CLEAN + CLEAN,
        workbook(Notes=[["Hi"]], S=[["Title"], [], *csv.reader(io.StringIO(CLEAN))]),
    ],
    ids=range(9),
)
def test_a_sheet_as_people_save_it(small, content):
    stored(small, content)
    orders = small.get("orders")
    assert (orders["description"], tags(orders)) == ("Größe, netto; €", ["Tier.Tier1"])


@pytest.mark.parametrize(
    "content",
    [CLEAN.encode(), b"name\tcost centre\norders\t7", workbook(S=csv.reader(io.StringIO(CLEAN)))],
    ids=len,
)
def test_a_sheet_is_known_without_its_suffix(small, content):
    assert load(small, io.BytesIO(content)).updated == 1


def test_a_merged_cell_counts_for_each_of_its_rows(small):
    with Workbook(output := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B3:B4", "orders")
        sheet.write_row("B2", ["table", "column", "description"])
        sheet.write_row("C3", ["id", "One."])
        sheet.write_row("C4", ["email", "Two."])
    stored(small, output.getvalue())
    assert [each["description"] for each in small.get("orders")["columns"]] == ["One.", "Two."]


def test_terms_without_a_glossary_are_refused(small):
    report = ingest(small, "name,parent\nPallet,\nEuro,Pallet\n")
    assert ["name its glossary" in each.message for each in report.refused] == [True, True]


@pytest.fixture
def typed(small, tmp_path):
    properties = {
        "due": {"type": "string", "format": "date"},
        "seenAt": {"type": "string", "format": "date-time"},
        "rows": {"type": "integer"},
        "cost": {"type": "number"},
        "audited": {"type": "boolean"},
        "grade": {"enum": ["Gold", "Silver"]},
        "paidBy": {"$ref": "common.json#/$defs/reference", "x-refers": ["team"]},
    }
    terms = {name: f"https://x.example/{name}" for name in properties}
    terms["paidBy"] = {"@id": terms["paidBy"], "@type": "@id"}
    (tmp_path / "own" / "ontology").mkdir(parents=True)
    (tmp_path / "own" / "ontology" / "own.ttl").write_text(
        "".join(
            f"<https://x.example/{name}> a <http://www.w3.org/2002/07/owl#{kind}Property> ."
            for name in properties
            for kind in ["Object" if name == "paidBy" else "Datatype"]
        )
    )
    for name, content in {
        "schemas/types.json": [{"extends": ["table"], "model": "own"}],
        "schemas/own.json": {"properties": properties},
        "contexts/own.jsonld": {"@context": terms},
    }.items():
        (tmp_path / "own" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "own" / name).write_text(json.dumps(content))
    small.add_model(tmp_path / "own")
    return small


def test_values_in_other_spellings(typed):
    days = (
        "2031/3/4",
        "4.3.2031",
        "4 Mar 2031",
        "March 4th, 2031",
        "04-MAR-2031",
        "2031-03-04 0:00",
    )
    for key, text, value in [
        *(("due", each, "2031-03-04") for each in days),
        *(("due", each, "2031-03-25") for each in ("25/03/2031", "3/25/2031")),
        ("seenAt", "3/25/2031 1:05 PM", "2031-03-25T13:05:00Z"),
        ("seenAt", "2031-03-04 10:00+0100", "2031-03-04T10:00:00+01:00"),
        *(("rows", each, 1234) for each in ("1,234", "1 234", "1234.0", "'1234")),
        *(("cost", each, 1234.5) for each in ("1,234.50", "1.234,5", "1234,5", "1.2345E+3")),
        ("cost", "0.125", 0.125),
        ("audited", "Yes", True),
        ("grade", " gold ", "Gold"),
    ]:
        stored(typed, f"name,{key.upper()}\norders,[clear]\n")
        stored(typed, f'name,{key.upper()}\norders,"{text}"\n')
        assert typed.get("orders")["extension"][key] == value, text
    cells = ["copy", date(2031, 1, 2), datetime(2031, 1, 2, 10), 7, 42, "ops"]
    stored(typed, workbook(S=[["name", "due", "seen at", "rows", "code", "Paid by"], cells]))
    own = typed.get("copy")["extension"]
    assert own.pop("paidBy")["name"] == "ops"
    assert own == {"due": "2031-01-02", "seenAt": "2031-01-02T10:00:00Z", "rows": 7, "code": "42"}
    assert (
        stored(typed, as_csv(r | {"exported": ""} for r in exported(typed).values())).updated == 0
    )


@pytest.mark.parametrize(
    "others, due",
    [
        (["25/03/2031"], "2031-05-04"),
        (["3/25/2031 1:05 PM"], "2031-04-05"),
        (["25/03/2031", "3/25/2031"], None),
        (["25.3.2031", "99/99/2031"], None),
    ],
)
def test_the_other_dates_of_a_column_tell_if_the_day_comes_first(typed, others, due):
    ingest(typed, "name,due\norders,4/5/2031\n" + "".join(f"copy,{each}\n" for each in others))
    assert typed.get("orders").get("extension", {}).get("due") == due


def test_control_characters_are_not_stored(small):
    stored(small, "name,description\norders,Padded.\0\n")
    assert small.get("orders")["description"] == "Padded."


def test_rows_are_refused_one_by_one_with_their_place(typed):
    for name, heading, text, cause in [
        ("orders", "due", "01/02/2031", "ambiguous: the day or the month"),
        ("orders", "due", "31/02/2031", "not a day of the calendar"),
        ("orders", "due", "4/13/31", "no year of four digits"),
        ("orders", "cost", "1,234", "ambiguous"),
        ("orders", "rows", "1.5", "must be a whole number"),
        ("orders", "grade", "Tin", "Use one of: Gold, Silver"),
        ("orders", "owners", "opps", 'Did you mean "ops"?'),
        ("orders", "owners", "bi", "team:bi"),
        ("orders", "tags", "Tier1;Tier2", "Tier"),
        ("orders", "descripton", "x", 'Did you mean "description"?'),
        ("orders", "description", "#REF!", "a spreadsheet's error"),
        ("orders", "expiresAt", "2001-01-01", "a sheet deletes nothing"),
        ("orders.id", "owners", "ops", "a column has no owners"),
    ]:
        rows = [["Title"], ["name", "display name", heading], [], [name, "No", text]]
        report = ingest(typed, workbook(Mine=[*rows, ["orders.email", heading + text]]), "s.xlsx")
        [refused] = report.refused
        assert (refused.file, refused.line) == ("s.xlsx[Mine]", 4)
        assert refused.message.startswith(f'column C "{heading}"') and cause in refused.message
        assert "displayName" not in typed.get(name)
        assert typed.get("orders.email")["displayName"] == heading + text


@pytest.mark.parametrize(
    "row, cause",
    [
        ("ordrs,,x", 'column A "table", column B "column": No table named "ordrs". Did you mean'),
        ("orders,emial,x", 'orders has no column "emial". Did you mean "email"?'),
        ("orders,weight,x", "a sheet adds no column"),
        (",id,x", 'Fill in column A "table"'),
        ("orders,id,x, y", "column D has no heading"),
    ],
)
def test_a_row_that_cannot_be_placed(small, row, cause):
    report = ingest(small, f"table,column,description\ncopy,,Good.\n{row}\n")
    assert [(each.line, cause in each.message) for each in report.refused] == [(3, True)]
    assert counts(report) == (0, 1, 0, 0)


def test_neither_of_two_rows_that_contradict_each_other_is_stored(small):
    report = ingest(small, "table,column,description\ncopy,,Good.\ncopy,,Other.\n")
    assert [(each.line, each.message.split(": ", 1)[1]) for each in report.refused] == [
        (2, "s.csv:3 says otherwise. Keep one row."),
        (3, "s.csv:2 says otherwise. Keep one row."),
    ]
    assert counts(report) == (0, 0, 0, 0)


@pytest.mark.parametrize(
    "sheet, of_table, of_column",
    [
        ("table,column,table description,column description,tags\nt,a,T,A,PII.None", "T", "A"),
        ("table,column,table description,tags\nt,a,T,PII.None", "T", None),
        ("table,field,description,tags\nt,a,A,PII.None", None, "A"),
    ],
)
def test_each_cell_goes_to_the_table_or_to_the_column(catalog, sheet, of_table, of_column):
    load(catalog, table("t", "a", tags=["Tier.Tier1"]))
    assert not ingest(catalog, sheet).refused
    found = catalog.get("table:t")
    assert [
        (each.get("description"), [tag["tagFQN"] for tag in each["tags"]])
        for each in (found, *found["columns"])
    ] == [(of_table, ["Tier.Tier1"]), (of_column, ["PII.None"])]


def test_no_source_can_retire_what_a_sheet_has_created(catalog):
    ingest(catalog, "glossary,term,description\nFinance,Revenue,Money.\n")
    catalog.ingest(table("t"), source="web", sync=True)
    assert not catalog.get("Finance.Revenue").get("deleted")
    assert [each.name for each in catalog.sources()] == ["web"]
    with pytest.raises(UsageError, match="the catalog's own"):
        catalog.ingest(table("t"), source="catagraph:web", sync=True)


def test_each_column_of_a_missing_table_is_refused(small):
    report = ingest(small, "name,description\ngone.a,A\ngone.b,B\norders.x,C\norders.id,D\n")
    assert [each.line for each in report.refused] == [2, 3, 4] and report.updated == 1


def test_a_policy_refuses_only_its_row_and_atomic_refuses_all(small):
    load(small, table("orders2", owners=["ops"]))
    small.add_policy("ownership")
    content = "name,owners,description\norders,[clear],\norders2,,Fine.\n"
    assert not ingest(small, content, atomic=True).stored
    assert ingest(small, content, dry_run=True).updated == 1
    assert not small.validate("s.csv").conforms and "description" not in small.get("orders2")
    report = ingest(small, content)
    assert {(each.line, each.policy) for each in report.refused} == {(2, "ownership")}
    assert small.get("orders2")["description"] == "Fine." and small.get("orders")["owners"]


def _with_a_stray_cell():
    with Workbook(output := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "name")
        sheet.write("XFD1048576", "x")
    return output.getvalue()


def _other_archive():
    with zipfile.ZipFile(output := io.BytesIO(), "w") as archive:
        archive.writestr("a", "b")
    return output.getvalue()


@pytest.mark.parametrize(
    "content, cause",
    [
        ("id,amount\n1,2\n", "none of the first 30 rows has headings"),
        ("", "none of the first 30 rows has headings"),
        ('name,description\norders,"open\ncopy,"b"\n', "s.csv:2: a quotation mark"),
        ("name,owner,Owners\n", "mean the same"),
        ("name*,testDefinition*\nx,y\n", "of test cases and of lineage are not read"),
        (_with_a_stray_cell(), "reaches to XFD1048576"),
        (_other_archive(), "Save it as .xlsx"),
        (workbook(S=[])[:-30], "Save it as .xlsx"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "Save it as .xlsx"),
    ],
    ids=range(9),
)
def test_a_file_that_is_no_sheet(small, content, cause):
    with pytest.raises(UnreadableError, match=cause):
        ingest(small, content)


def test_a_sheet_never_syncs_and_a_folders_csv_files_are_not_read(small, tmp_path):
    with pytest.raises(UsageError, match="Leave out --sync"):
        ingest(small, CLEAN, source="files", sync=True)
    [warning] = load(small, tmp_path).warnings
    assert "only if it is given by name" in warning.message
    assert small.get("orders")["description"] == "Old."


def test_a_glossary_sheet_creates_terms_in_any_order(small):
    report = ingest(
        small,
        "Glossary,Parent,Term,Definition,Synonyms,Related terms\n"
        "Depot,Pallet,Euro v1.2,Small.,EPAL; EUR,Crate\n"
        "Depot,,Pallet,A stack.,,Words.Order\n"
        "Depot,,Crate,A box.,,\n"
        "words,,order,A sale.,,\n"
        "Depot,Palet,Orphan,,,\n"
        "Other,,Bad,,,Nothing\n",
    )
    assert [each.line for each in report.refused] == [6, 7] and counts(report) == (3, 1, 0, 0)
    euro = small.get('Depot.Pallet."Euro v1.2"')
    assert (euro["synonyms"], names(euro["relatedTerms"])) == (["EPAL", "EUR"], ["Crate"])
    rows = exported(small, types=["glossaryTerm"])
    assert rows["Words.Order"]["description"] == "A sale." and "Other" not in rows
    new = rows["Depot.Crate"] | {"name": "Depot.Box"}
    assert counts(stored(small, as_csv([*rows.values(), new])))[:2] == (1, 0)
    assert small.get("Depot.Box")["description"] == "A box."


def test_a_sheet_sets_any_field_as_people_do(small):
    stored(small, "term,synonyms\nWords.Order,purchase\n")
    load(small, entity("glossaryTerm", "Words.Order", synonyms=["newer"]))
    assert small.get("Words.Order")["synonyms"] == ["purchase"]
    small.edit("Words.Order", reset=["synonyms"])
    assert small.get("Words.Order")["synonyms"] == ["newer"]


def test_a_deleted_term_is_not_brought_back(small):
    small.delete("Words", recursive=True)
    report = ingest(small, "term,description\nWords.Order,A.\nWords.New,B.\n")
    assert ["is deleted" in each.message for each in report.refused] == [True, True]


def test_openmetadatas_glossary(small):
    report = stored(
        small,
        "parent,name*,displayName,description,synonyms,relatedTerms,references,tags,reviewers,"
        "owner,glossaryStatus,extension\n"
        ',Pallet,,A stack.,skid,,wiki;https://w.example/p,PII.None,bi2,team;ops,Draft,"a:1;""b:x;y"""\n'.replace(
            "bi2", "user:bi"
        ),
        "Depot_2031-03-04.csv",
    )
    pallet = small.get("Depot.Pallet")
    assert pallet["references"] == [{"name": "wiki", "endpoint": "https://w.example/p"}]
    assert (names(pallet["owners"]), pallet["extension"]) == (["ops"], {"a": "1", "b": "x;y"})
    assert "glossaryStatus" in report.warnings[0].message


@pytest.mark.parametrize(
    "content",
    [
        "column.name*,column.displayName,column.description,column.dataType*,column.tags,"
        "column.glossaryTerms\nid,,Key.,INT,,Words.Order\n",
        "name*,description,owner,tags,tiers,column.fullyQualifiedName*,column.description,"
        "column.glossaryTerms\norders,Old.,team;ops,,Tier.Tier2,id,Key.,Words.Order\n,,,,,email,Old.,\n",
        "name*,description,owner,tags,glossaryTerms,tiers,certification,domains,extension,"
        "entityType*,fullyQualifiedName,column.dataType\n"
        f"orders,Old.,team:ops,,,Tier.Tier2,,,,table,{full('orders')},\n"
        f"id,Key.,,,Words.Order,,,,,column,{full('orders')}.id,INT\n",
    ],
    ids=["columns", "table", "service"],
)
def test_openmetadatas_assets(small, content):
    stored(small, content, f"{full('orders')}_2031-03-04.csv")
    key, orders = small.get("orders.id"), small.get("orders")
    assert (key["description"], tags(key)) == ("Key.", ["Words.Order"])
    assert (orders["description"], tags(orders)) == ("Old.", ["Tier.Tier2"])


def test_openmetadatas_file_of_a_schema_is_about_that_schemas_tables(small):
    load(small, table("wh.db.staging.orders"))
    report = ingest(
        small, "name*,description\norders,A.\ncopy,B.\n", "wh.db.staging_2031-03-04.csv"
    )
    assert [each.line for each in report.refused] == [3] and "description" not in small.get("copy")
    assert small.get("staging.orders")["description"] == "A."
    stored(small, "name*,description\ncopy,B.\n", "their.db.public.csv")


TEAMS = (
    "name*,displayName,description,teamType*,parents*,Owner,isJoinable,defaultRoles,policies\n"
    "Depot,,Crates.,Group,Supply,adam.smith,true,,\n"
    "Supply,,,Department,Organization,,,,\n"
)
USERS = (
    "name*,displayName,description,email*,timezone,isAdmin,teams*,Roles\n"
    "adam.smith,Adam,,adam@shop.example,Europe/Oslo,true,Depot;ops,\n"
    "BI,,,bi@shop.example,,,Organization,\n"
    "lost,,,lost@shop.example,,,Depto,\n"
)


def test_openmetadatas_teams_and_users(small, tmp_path):
    (tmp_path / "teams.csv").write_text(TEAMS)
    (tmp_path / "users.csv").write_text(USERS)
    report = small.ingest(["teams.csv", "users.csv"])
    assert counts(report) == (4, 1, 0, 0)
    assert [(each.line, 'Did you mean "Depot"?' in each.message) for each in report.refused] == [
        (4, True)
    ]
    assert [each.message.split('"')[1] for each in report.warnings] == ["isJoinable", "isAdmin"]
    adam, depot = small.get("user:adam.smith"), small.get("team:Depot")
    assert (adam["email"], adam["timezone"]) == ("adam@shop.example", "Europe/Oslo")
    assert sorted(names(adam["teams"])) == ["Depot", "ops"] and "extension" not in adam
    assert (names(depot["parents"]), names(depot["owners"])) == (["Supply"], ["adam.smith"])
    assert names(small.get("Supply")["parents"]) == ["Organization"]
    assert counts(small.ingest(["teams.csv", "users.csv"])) == (0, 0, 5, 0)
    small.export("people.csv", types=["team", "user"])
    assert load(small, "people.csv").updated == 0


def test_email_is_a_field_of_a_team_and_a_property_of_a_table(small):
    stored(small, "name,type,Email\nops,,a@x.example\norders,,b@x.example\nnew,Team,c@x.example\n")
    assert [small.get(each)["email"] for each in ("ops", "new")] == ["a@x.example", "c@x.example"]
    assert small.get("orders")["extension"] == {"Email": "b@x.example"}


def test_the_suffix_picks_the_format(small, tmp_path):
    small.export("a.TTL")
    assert (tmp_path / "a.TTL").read_text().startswith("@prefix")
    with pytest.raises(UsageError, match=r"\.xls names no format"):
        small.export("a.xls")
    assert not (tmp_path / "a.xls").exists()


@pytest.mark.parametrize(
    "written, stored_as",
    [
        ("2131-03-04", "2131-03-04T00:00:00Z"),
        ("2131-03-04 10:00Z", "2131-03-04T10:00:00Z"),
        (" 2131-03-04T10:00:00+0100", "2131-03-04T10:00:00+01:00"),
    ],
)
def test_records_take_other_times_and_padded_choices(catalog, written, stored_as):
    record = table("t", {"name": "a", "dataType": " int "}, expiresAt=written, tableType="view ")
    load(catalog, record | {"entityType": " table"})
    found = catalog.get("t")
    assert (found["expiresAt"], found["tableType"]) == (stored_as, "View")
