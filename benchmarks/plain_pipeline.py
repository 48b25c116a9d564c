"""The baseline: the same schemas, contexts and shapes through the usual libraries, one at a time.

It is spared what Catagraph does besides: merging, resolving names, versions and a synced commit.
"""

import json
import uuid
from pathlib import Path

import jsonschema
import pyoxigraph
import pyshacl
import rdflib
import referencing
from pyld import jsonld

from kg.model import files, identity, names
from kg.model.entities import Entity, encode
from kg.model.expansion import nodes
from kg.model.types import entity_types, schemas


def ingest(path: Path, folder: Path) -> int:
    """Takes a file of tables, and returns how many triples it stored."""
    table = entity_types()["table"]
    registry = referencing.Registry().with_contents(schemas().items())
    validator = jsonschema.Draft202012Validator(schemas()["table.json"], registry=registry)
    shapes = rdflib.Graph().parse(data=files.turtle(files.SHAPES), format="turtle")
    store = pyoxigraph.Store(folder)
    for line in path.read_text("utf-8").splitlines():
        record = json.loads(line)
        validator.validate(record)
        name = names.split(record.pop("fullyQualifiedName"))
        record |= {"name": name[-1], "databaseSchema": identity.iri(identity.fixed_id(*name[:-1]))}
        entity = Entity(str(uuid.uuid4()), table, names.join(name), encoded=encode(record))
        document = json.loads(json.dumps({"@context": table.context, "@graph": nodes(entity)}))
        triples = jsonld.to_rdf(document, {"format": "application/n-quads"})
        data = rdflib.Graph().parse(data=triples, format="nt")
        conforms, _, report = pyshacl.validate(data, shacl_graph=shapes)
        if not conforms:
            raise ValueError(report)
        store.load(triples, pyoxigraph.RdfFormat.N_TRIPLES)
    store.flush()
    return len(store)
