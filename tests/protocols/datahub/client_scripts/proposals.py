"""Checks each proposal of a push by the client's own models, and prints the aspects' names."""

import json
import sys
from pathlib import Path

from datahub.emitter.aspect import ASPECT_MAP
from datahub.emitter.serialization_helper import post_json_transform, pre_json_transform
from datahub.metadata import schema_classes
from datahub.metadata.schema_classes import MetadataChangeProposalClass
from datahub.utilities.urns.urn import Urn


def within(sent, read):
    """The models skip a key that they do not know, so each one has to come back."""
    if isinstance(sent, dict):
        return all(key in read and within(held, read[key]) for key, held in sent.items())
    if isinstance(sent, list):
        return len(sent) == len(read) and all(map(within, sent, read))
    return sent == read


allowed = {
    each.ASPECT_INFO["keyForEntity"]: each.ASPECT_INFO["entityAspects"]
    for each in schema_classes.KEY_ASPECTS.values()
}
names, faults = set(), []
for sent in json.loads(Path(sys.argv[1]).read_text("utf-8")):
    name, value = sent["aspectName"], json.loads(sent["aspect"]["value"])
    encoded = sent["aspect"] | {"value": sent["aspect"]["value"].encode("ascii")}
    aspect = ASPECT_MAP[name].from_obj(post_json_transform(value))
    checks = {
        "proposal": MetadataChangeProposalClass.from_obj(sent | {"aspect": encoded}).validate(),
        "urn": Urn.from_string(sent["entityUrn"]).entity_type == sent["entityType"],
        "aspect": aspect.validate() and within(value, pre_json_transform(aspect.to_obj())),
        "type": name in allowed[sent["entityType"]],
    }
    faults += [f"{sent['entityType']} {name}: {what}" for what, ok in checks.items() if not ok]
    names.add(name)
print(json.dumps({"aspects": sorted(names), "faults": sorted(set(faults))}))
