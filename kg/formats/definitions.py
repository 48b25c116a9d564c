"""A user's model or policy, read from their disk as the texts that the ledger keeps."""

import re
from pathlib import Path

from pyoxigraph import RdfFormat, serialize

from kg.findings import Origin
from kg.formats import inputs, json_text
from kg.formats.file_system import DISK, FileLocation, printable
from kg.formats.rdf import parsing
from kg.formats.text import unreadable
from kg.model import names, owl
from kg.model.contexts import Contexts
from kg.model.model import SUFFIXES, ready_made_policies


def _whole(path: Path) -> str:
    with DISK.text(path) as text:
        return text.whole()


def _as_turtle(path: Path, stored: Contexts) -> str:
    """A file in RDF/XML, JSON-LD or Turtle. Protégé calls a file `.owl` in any syntax."""
    with DISK.text(path) as text:
        document, name = text.whole(), text.name
    start = document.lstrip()
    if re.match(r"<\?xml|<!|<(rdf:RDF|Ontology)\s", start):
        if "RDF" not in document:
            raise unreadable(Origin(name), "this is not RDF/XML. Save it as that, or as Turtle.")
        with DISK.text(path) as text:
            quads = parsing.from_text(text, RdfFormat.RDF_XML, None)
        declared = re.findall(r'xmlns:([A-Za-z][\w-]*)="([^"&]+)"', document)
    elif re.match(r"\{|\[\s*\{", start):
        with DISK.text(path) as text:
            values = [*json_text.values(text)]
        if broken := next((each for each in values if each.fault), None):
            raise unreadable(broken.origin, str(broken.fault))
        nodes = [each.data for each in values if isinstance(each.data, dict)]
        quads, declared = parsing.from_json_ld(nodes, name, FileLocation(path), stored), []
    else:
        return document
    prefixes = {prefix: iri for prefix, iri in declared if parsing.is_iri(iri)}
    triples = (quad.triple for quad in owl.with_stable_labels(quads, "o"))
    return (serialize(triples, format=RdfFormat.TURTLE, prefixes=prefixes) or b"").decode()


def model_in(folder: Path, stored: Contexts) -> tuple[str, dict[str, str]]:
    """A model's name and files. Hidden files, and all outside its four folders, are skipped.

    One file is taken to be an ontology.
    """
    if folder.is_file():
        name = printable(Path(folder.name.partition(".")[0]))
        if not (turtle := _as_turtle(folder, stored)).strip():
            raise unreadable(Origin(printable(folder)), "the file is empty. Export it again.")
        return name, {"ontology/ontology.ttl": turtle}
    if not folder.is_dir():
        cause = "there is no such folder or file. Give a model's folder, or an ontology."
        raise unreadable(Origin(printable(folder)), cause)
    paths = (path for inner in SUFFIXES for path in sorted(folder.glob(f"{inner}/[!.]*")))
    texts = {printable(path.relative_to(folder)).replace("\\", "/"): _whole(path) for path in paths}
    return printable(Path(folder.resolve().name)), texts


def policy_in(path: Path, stored: Contexts) -> tuple[str, str]:
    """A policy's name, and its shapes as Turtle. A bare name may be a ready-made policy's."""
    if not path.is_file() and len(path.parts) == 1:
        ready = ready_made_policies()
        if path.stem not in ready:
            cure = names.did_you_mean(path.stem, ready) or f" Ready-made are: {', '.join(ready)}."
            raise unreadable(Origin(printable(path)), f"there is no such file or policy.{cure}")
        path = ready[path.stem] if not path.suffix else path
    name = printable(Path(Path(path.name.removesuffix(".gz")).stem))
    if (suffix := inputs.installed_formats().known_suffix(path)) in (None, ".ttl", ".nt"):
        return name, _whole(path)
    if suffix in (".json", ".jsonld"):
        return name, _as_turtle(path, stored)
    triples = (quad.triple for quad in inputs.shapes(path))
    return name, (serialize(triples, format=RdfFormat.TURTLE) or b"").decode()
