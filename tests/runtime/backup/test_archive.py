"""The format of a backup file, and each way in which one can be damaged."""

import gzip
import hashlib
import io
import json
import random
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kg import Catalog, UnreadableError
from kg.ledger.dump import tables
from kg.ledger.migrations import FORMAT_VERSION
from kg.runtime import archive
from kg.runtime.backups import check
from tests.builders import SHOP
from tests.stores.recording import TODAYS

pytestmark = pytest.mark.sqlite  # No database is reached.

WHOLE = (TODAYS / "catalog.backup").read_bytes()
LINES = gzip.decompress(WHOLE).splitlines(keepends=True)
[STATEMENTS] = [table for table in tables(FORMAT_VERSION) if table.name == "statements"]


def written(rows, stream):
    archive.write(stream, 1, 2, lambda table: rows if table is STATEMENTS else ())
    return stream


def packed(lines):
    return gzip.compress(b"".join(lines), 1)


def resealed(old, new):
    """Changes a backup's content, and gives it a matching checksum."""
    content = b"".join(LINES[:-1]).replace(old, new, 1)
    ending = json.loads(LINES[-1]) | {"sha256": hashlib.sha256(content).hexdigest()}
    return packed([content, json.dumps(ending, separators=(",", ":")).encode(), b"\n"])


def test_the_last_line_has_the_checksum_of_all_before_it():
    assert json.loads(LINES[-1]) == {
        "rows": sum(line.startswith(b"[") for line in LINES),
        "sha256": hashlib.sha256(b"".join(LINES[:-1])).hexdigest(),
    }


@given(st.text(), st.binary(), st.integers(-(2**63), 2**63 - 1), st.booleans())
def test_any_value_comes_back_as_it_was(text, blob, number, flag):
    values = {str: text, bytes: blob, int: number, bool: flag}
    row = [values[column.kind] for column in STATEMENTS.columns]
    assert [*archive.BackupReader(written([row], io.BytesIO()), "it")] == [(STATEMENTS, row)]


CASES = {
    "empty": (b"", "is not a backup"),
    "an entity file": ((SHOP / "warehouse.json").read_bytes(), "is not a backup"),
    "a packed export": (packed([b'{"@context": {}}\n']), "is not a backup"),
    "a ledger": ((TODAYS / "ledger.sqlite").read_bytes(), "is not a backup"),
    "unpacked": (b"".join(LINES), "as `catagraph backup` wrote it"),
    "newer": (packed([b'{"catagraph":"backup","format":999}\n']), "format 999.*Upgrade"),
    "of no format": (resealed(b'"format":', b'"format":-'), "line 1 is not"),
    "cut": (WHOLE[: len(WHOLE) // 2], "cut short"),
    "cut by a byte": (WHOLE[:-1], "cut short"),
    "cut at a line": (packed(LINES[:-1]), "cut short"),
    "without a row": (packed(LINES[:2] + LINES[3:]), "checksum does not match"),
    "edited": (packed(line.replace(b"Orders", b"orders") for line in LINES), "checksum"),
    "twice": (WHOLE * 2, "goes on after its checksum"),
    "with a tail": (WHOLE + b"\r\n", "cannot be unpacked"),
    "of other tables": (resealed(b'"table":"facts"', b'"table":"turn"'), "line 2 is not"),
    "with text for a number": (resealed(b"\n[1,", b'\n["1",'), r"line \d+ is not"),
    "with a missing value": (resealed(b"\n[1,", b"\n[null,"), r"line \d+ is not"),
    "with a value too many": (resealed(b"\n[1,", b"\n[1,1,"), r"line \d+ is not"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_bad_file_is_refused_before_anything_is_made(case, tmp_path):
    content, message = CASES[case]
    (file := tmp_path / "given").write_bytes(content)
    with pytest.raises(UnreadableError, match=message):
        Catalog.restore(file, tmp_path / "new" / "data")
    assert [*tmp_path.iterdir()] == [file]


@pytest.mark.parametrize("times", [150, pytest.param(5000, marks=pytest.mark.full)])
def test_no_flipped_bit_and_no_cut_changes_what_is_read(times):
    chance, rows = random.Random(1), [*archive.BackupReader(io.BytesIO(WHOLE), "it")]
    ends = [*range(24), *range(len(WHOLE) - 24, len(WHOLE))]
    accepted = 0
    for place in ends + chance.sample(range(len(WHOLE)), times):
        with pytest.raises(UnreadableError):
            check(io.BytesIO(WHOLE[:place]), "it")
        flipped = bytearray(WHOLE)
        flipped[place] ^= 1 << chance.randrange(8)
        try:
            # Some bits carry no content, such as those of gzip's timestamp.
            assert [*archive.BackupReader(io.BytesIO(flipped), "it")] == rows
            accepted += 1
        except UnreadableError:
            pass
    assert accepted < 10 + times / 50


def test_memory_does_not_grow_with_the_ledger(tmp_path):
    chance = random.Random(1)
    values = {str: "text", int: 0, bool: False}
    rows = (
        [
            values.get(c.kind) if c.kind in values else chance.randbytes(4000)
            for c in STATEMENTS.columns
        ]
        for _ in range(1000)
    )
    tracemalloc.start()
    try:
        with (tmp_path / "large").open("w+b") as file:
            assert check(written(rows, file), "it").rows == 1000
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < (tmp_path / "large").stat().st_size / 8
