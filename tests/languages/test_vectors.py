"""The public compatibility vectors. Their expected results do not come from Confluent."""

import json
from functools import cache

import pytest

from kg.languages import SchemaSource, conflicts, parse
from tests.builders import shared

FILES = {"AVRO": "avro", "JSON": "json", "PROTOBUF": "protobuf"}

# The result that each DISPUTED vector should have, according to its note.
DISPUTED = {
    ("AVRO", "record-renamed-with-relative-alias"): {"backward": True},
    ("AVRO", "logical-decimal-scale-changed"): {"backward": False, "forward": False},
    ("AVRO", "logical-decimal-precision-changed"): {"backward": False, "forward": False},
    ("JSON", "apicurio-118-complex-oneof-1"): {"backward": False},
    ("JSON", "apicurio-120-complex-oneof-3"): {"backward": False},
}

# Vectors that we disagree with, each with the reason.
NO_DOCUMENT = (
    "Each schema wants a string that equals an array, so neither has a document to misread."
)
MISREAD = "The same number would stand for another time."
MERGED = "A single field keeps one value of many."
EXCEPTIONS = {
    ("AVRO", "logical-timestamp-millis-to-micros", "backward"): MISREAD,
    ("AVRO", "logical-timestamp-millis-to-micros", "forward"): MISREAD,
    ("AVRO", "logical-date-to-timestamp", "backward"): MISREAD,
    ("PROTOBUF", "string-to-repeated", "forward"): MERGED,
    ("PROTOBUF", "message-to-repeated", "forward"): MERGED,
    (
        "PROTOBUF",
        "field-moved-into-existing-oneof",
        "forward",
    ): "A field may leave a oneof: it keeps its value, and Confluent allows it.",
    (
        "JSON",
        "apicurio-118-complex-oneof-1",
        "forward",
    ): "Only a string too long for the second branch matches just one, and a string longer than 10 is longer than 5.",
    ("JSON", "apicurio-097-const", "backward"): NO_DOCUMENT,
    ("JSON", "apicurio-097-const", "forward"): NO_DOCUMENT,
    (
        "JSON",
        "apicurio-109-complex-anyof-1",
        "forward",
    ): "Both accept every document: a string passes the first branch, and anything else the second.",
}


def vectors(language):
    lines = shared(f"compatibility/{FILES[language]}.jsonl").read_text().splitlines()
    assert lines
    return [json.loads(line) for line in lines]


@cache
def parsed(language, text):
    return parse(SchemaSource(language, text))


@pytest.mark.parametrize("language", FILES)
def test_every_vector_agrees_or_is_a_listed_exception(language):
    differing = set()
    for case in vectors(language):
        assert ("DISPUTED" in case["source"]) == ((language, case["id"]) in DISPUTED)
        expected = case | DISPUTED.get((language, case["id"]), {})
        old, new = (parsed(language, case[side]) for side in ("old", "new"))
        for direction, found in (
            ("backward", conflicts(new, old)),
            ("forward", conflicts(old, new)),
        ):
            if expected[direction] not in (None, not found):
                differing.add((language, case["id"], direction))
    assert differing == {key for key in EXCEPTIONS if key[0] == language}
