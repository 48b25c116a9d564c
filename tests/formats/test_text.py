"""Every encoding and syntax gives the same records, and a broken file gets a clear error."""

import gzip
import io
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from kg import CatagraphError, UnreadableError
from kg.formats import text
from kg.formats.inputs import Reader
from kg.model import limits
from tests.builders import EVERYTHING, SHOP, counts, entity, exported, load, table

RECORDS = [
    table("订单", {"name": "id", "dataType": "BIGINT"}, description="Été\nà Noël"),
    entity("team", "core"),
]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
ARRAY = json.dumps(RECORDS, indent=2, ensure_ascii=False)
YAML = yaml.safe_dump(RECORDS, allow_unicode=True)
TEXTS = {
    "a.jsonl": LINES,
    "blank lines.jsonl": "\n \n" + LINES.replace("\n", "\n\n"),
    "lines.json": LINES,
    "a.json": ARRAY,
    "array.jsonl": ARRAY,
    "objects.json": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "nulls.json": json.dumps(
        [record | {"displayName": None, "owners": None} for record in RECORDS]
    ),
    "lower.json": ARRAY.replace("BIGINT", "bigint"),
    "a.yaml": YAML,
    "documents.yml": yaml.safe_dump_all(RECORDS, explicit_start=True) + "---\n",
    "json": ARRAY,
    "yaml": "# A comment\n" + YAML,
}
ENCODINGS = {
    "utf-8": lambda t: t.encode(),
    "bom": lambda t: t.encode("utf-8-sig"),
    "utf-16": lambda t: t.encode("utf-16"),
    "utf-16-be": lambda t: ("\ufeff" + t).encode("utf-16-be"),
    "crlf": lambda t: t.replace("\n", "\r\n").encode(),
    "gzip": lambda t: gzip.compress(t.encode("utf-16")),
}


@pytest.mark.parametrize("name", TEXTS)
def test_every_form_gives_the_same_result_as_a_clean_file(catalog, tmp_path, name):
    load(catalog, RECORDS)
    for encoding, encode in ENCODINGS.items():
        path = tmp_path / (f"{name}.gz" if encoding == "gzip" else name)
        path.write_bytes(encode(TEXTS[name]))
        assert counts(load(catalog, path)) == (0, 0, 2, 0), encoding
        assert counts(load(catalog, io.BytesIO(path.read_bytes()))) == (0, 0, 2, 0), encoding


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "lines.json", "objects.json"])
@pytest.mark.parametrize("window", [4, 7, 50])
def test_where_the_read_buffer_ends_does_not_matter(tmp_path, monkeypatch, name, window):
    (tmp_path / name).write_text(TEXTS[name])
    expected = list(Reader().read(tmp_path / name))
    monkeypatch.setattr(text, "_CHUNK_BYTES", window)
    assert list(Reader().read(tmp_path / name)) == expected
    assert [record.body for record in expected] == RECORDS


@pytest.mark.parametrize(
    ("name", "lines"), [("blank lines.jsonl", [3, 5]), ("a.json", [2, 13]), ("a.yaml", [1, 9])]
)
def test_a_record_knows_its_line(tmp_path, name, lines):
    (tmp_path / name).write_text(TEXTS[name])
    assert [record.origin.line for record in Reader().read(tmp_path / name)] == lines


def decoded(content):
    return text.Text(io.BytesIO(content), "a").whole()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "words", ["Año", "Años", "€", "½", "name: „groß“ für 5 €", "x" * 50 + " CAFÉ à la"]
)
@pytest.mark.parametrize("window", [16, 1000])
def test_windows_1252_reads_as_well_as_unicode(monkeypatch, encoding, words, window):
    monkeypatch.setattr(text, "_CHUNK_BYTES", window)
    assert decoded(words.encode(encoding)) == words


@given(
    words=st.text(st.characters(codec="utf-8", exclude_characters="\r\ufeff")),
    start=st.sampled_from(["ab", "x: ✅", "# coding: cp1252\n", "Ã©Ã¨ ☃☃☃ §§§ ¤¤¤ \x01"]),
    window=st.sampled_from([4, 7, 1000]),
    encoding=st.sampled_from(["utf-8", "utf-16"]),
)
def test_unicode_is_never_misread_however_odd_it_looks(words, start, window, encoding):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "_CHUNK_BYTES", 2 * window)
        assert decoded((start + words).encode(encoding)) == start + words


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_a_large_file_may_have_its_only_accent_at_the_end(encoding):
    words = "name: a\n" * 400_000 + "é"
    assert decoded(words.encode(encoding)) == words


def test_a_file_that_starts_as_utf_8_has_to_stay_so(monkeypatch):
    monkeypatch.setattr(text, "_CHUNK_BYTES", 8)
    with pytest.raises(UnreadableError, match=r"a:21: this is not UTF-8.* throughout"):
        decoded("Año".encode() + b"\n" * 20 + "Año".encode("cp1252"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_lines_are_read_without_holding_the_file(monkeypatch, encoding):
    monkeypatch.setattr(text, "_CHUNK_BYTES", 64)
    expected = ["Año\n", "\n", "x" * 200 + "\n"] * 50 + ["end"]
    stream = io.BytesIO("".join(expected).replace("\n", "\r\n").encode(encoding))
    lines = text.Text(stream, "a").lines()
    assert next(lines) == expected[0] and stream.tell() < 200
    assert [*lines] == expected[1:]


LAUGHS = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
ENTITIES = '<?xml version="1.0"?><!DOCTYPE r [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><r>&b;</r>'


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        (
            "a.json",
            ARRAY.replace('"id"', "id"),
            r"a\.json:8: broken JSON at column 17: expecting value",
        ),
        ("a.json", ARRAY[:-30], r"a\.json:15: broken JSON"),
        ("a.json", ARRAY.replace("},\n  {", "}\n  {"), r"a\.json:13: broken JSON: expecting ','"),
        ("a.json", '{"a": 1,\n}', r"a\.json:[12]: broken JSON"),
        ("a.json", "[" * 100_000, "nested more than 128"),
        ("a.json", '{"a": ' + "9" * 5000 + "}", "too many digits"),
        ("a.json", b'[\n{"name": "caf\x81"}]', r"a\.json:2: this is not UTF-8"),
        ("a.json", "[{}]".encode("utf-16-le"), "UTF-16 without a byte-order mark"),
        ("a.yaml", "name: año".encode("utf-16-be"), "UTF-16 without a byte-order mark"),
        ("a.json.gz", gzip.compress(ARRAY.encode())[:-20], "damaged or cut short"),
        ("a.json.gz", gzip.compress(b" " * (40 << 20), 1), "larger than 32 MiB"),
        ("a.jsonl.gz", gzip.compress(b'{"a": "' + b"x" * (40 << 20), 1), "larger than 32 MiB"),
        ("a.yaml", "- name: a\n  b: [\n", r"a\.yaml:3: broken YAML"),
        ("a.yaml", "[" * 100_000, "nested more than 128"),
        ("a.yaml", LAUGHS, "aliases expand to more than"),
        ("a.yaml", "&a {a: *a}", "before the end of its anchor"),
        ("a.yaml", "name: !env NAME", "unknown YAML tag"),
        ("a.ttl", "<urn:a> <urn:b>\n<urn:c> <urn:d> .", r"a\.ttl:2: broken Turtle"),
        ("a.ttl", "<urn:a> <urn:b> <urn:c> .", "nothing here is in the catalog's vocabulary"),
        ("a.rdf", ENTITIES, "XML entities"),
        ("a.jsonld", '{"@context": "https://context.invalid/"}', "never fetched"),
        ("a.jsonld", '{"@context": "missing.jsonld"}', "No such file"),
        ("a.jsonld", '{"@context": 7, "@id": 1}', "broken JSON-LD"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named_and_nothing_is_stored(catalog, tmp_path, name, content, says):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(UnreadableError, match=says):
        catalog.ingest(table("first"), tmp_path / name)
    assert catalog.sources() == []


def test_a_document_past_its_limit_is_not_read_to_its_end(monkeypatch, catalog):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 2 << 20)
    stream = io.BytesIO(b'{\n"a": "' + b"x" * (20 << 20))
    with pytest.raises(UnreadableError, match="one document is larger than 2 MiB"):
        catalog.ingest(stream)
    assert stream.tell() < 5 << 20


@pytest.mark.parametrize(
    ("name", "bad", "says"),
    [
        ("a.jsonl", '{"name": "a", "name": "b"}', 'duplicate key "name"'),
        ("a.jsonl", '{"name": ', "broken JSON at column 9"),
        ("a.jsonl", '{"size": NaN}', "NaN is not a number"),
        ("a.jsonl", '{"size": 1e999}', "1e999 is not a number"),
        ("a.jsonl", '{"a": ' + "[" * 200 + "]" * 200 + "}", "nested more than 128"),
        ("a.jsonl", '{"entityType": "team", "name": "\\ud800"}', "valid Unicode"),
        ("a.yaml", "- {name: a, name: b}", 'duplicate key "name"'),
    ],
)
def test_one_bad_record_is_refused_by_its_line(catalog, tmp_path, name, bad, says):
    dash = "- " if name == "a.yaml" else ""
    good = [dash + json.dumps(entity("team", team)) for team in "ab"]
    (tmp_path / name).write_text("\n".join([good[0], bad, good[1]]))
    report = catalog.ingest(tmp_path / name)
    [finding] = report.refused
    assert (report.created, finding.origin.line) == (2, 2)
    assert says in finding.message


def test_yaml_keeps_words_and_dates_as_text_and_merges_anchors(catalog):
    source = b"""- &base {entityType: table, fullyQualifiedName: wh.db.public.a, description: 2024-01-31, columns: [{name: no}, {name: 007}]}
- {<<: *base, fullyQualifiedName: wh.db.public.b}"""
    load(catalog, io.BytesIO(source))
    document = catalog.get("b")
    assert (document["description"], [c["name"] for c in document["columns"]]) == (
        "2024-01-31",
        ["no", "007"],
    )


def test_a_folder_is_read_recursively_and_skipped_files_are_named(catalog, tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "loop").symlink_to(tmp_path)
    files = {"inner/a.json": ARRAY, "notes.txt": "x", "empty.json": "", ".hidden.json": "{"}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    report = load(catalog, tmp_path)
    assert report.created == 2
    assert [w.origin.file for w in report.warnings] == [
        str(tmp_path / n) for n in ("empty.json", "notes.txt")
    ]


@pytest.fixture(scope="module")
def samples():
    from kg import Catalog

    with Catalog.open(None) as catalog:
        load(catalog, EVERYTHING)
        made = [exported(catalog, each) for each in ("jsonl", "jsonld", "turtle")]
    with Catalog.open(None) as empty:
        yield empty, [*made, EVERYTHING.read_bytes(), (SHOP / "warehouse.json").read_bytes()]


@settings(max_examples=120)
@given(rng=st.randoms(use_true_random=True))
def test_no_damaged_file_ends_in_a_traceback(samples, rng):
    catalog, files = samples
    words = rng.choice(files).replace(b'"', b' " ').split(b" ")
    for _ in range(rng.randint(1, 3)):
        words[rng.randrange(len(words))] = rng.choice(
            [*rng.sample(words, 6), b"", b"null", b"[]", b"\x00"]
        )
    try:
        report = catalog.ingest(io.BytesIO(b" ".join(words).replace(b' " ', b'"')), dry_run=True)
    except CatagraphError as error:
        assert str(error).startswith("<stdin>")
    else:
        assert json.dumps(report.as_json(), ensure_ascii=False).encode()
