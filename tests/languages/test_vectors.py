"""The public compatibility vectors. Their verdicts are not Confluent's own."""

import json

import pytest

from kg.languages import Source, conflicts, parse
from tests.builders import shared

FILES = {"AVRO": "avro"}

# What the note of each DISPUTED vector says that the verdict should be.
DISPUTED = {
    ("AVRO", "record-renamed-with-relative-alias"): {"backward": True},
    ("AVRO", "logical-decimal-scale-changed"): {"backward": False, "forward": False},
    ("AVRO", "logical-decimal-precision-changed"): {"backward": False, "forward": False},
}

# Verdicts that we do not share, each with the reason.
EXCEPTIONS = {}


def vectors(language):
    lines = shared(f"compatibility/{FILES[language]}.jsonl").read_text().splitlines()
    assert lines
    return [json.loads(line) for line in lines]


@pytest.mark.parametrize("language", FILES)
def test_every_vector_agrees_or_is_a_listed_exception(language):
    differing = set()
    for case in vectors(language):
        assert ("DISPUTED" in case["source"]) == ((language, case["id"]) in DISPUTED)
        expected = case | DISPUTED.get((language, case["id"]), {})
        old, new = (parse(Source(language, case[side])) for side in ("old", "new"))
        for direction, found in (
            ("backward", conflicts(new, old)),
            ("forward", conflicts(old, new)),
        ):
            if expected[direction] not in (None, not found):
                differing.add((language, case["id"], direction))
    assert differing == {key for key in EXCEPTIONS if key[0] == language}
