"""A user's model or policy, read from their disk as the texts that the ledger keeps."""

from pathlib import Path

from pyoxigraph import RdfFormat, serialize

from kg.findings import Origin
from kg.formats import inputs
from kg.formats.file_system import DISK, printable
from kg.formats.text import unreadable
from kg.model import names
from kg.model.model import SUFFIXES, ready_made_policies


def _whole(path: Path) -> str:
    with DISK.text(path) as text:
        return text.whole()


def model_in(folder: Path) -> tuple[str, dict[str, str]]:
    """A model's name and files. Hidden files, and all outside its four folders, are skipped."""
    if not folder.is_dir():
        raise unreadable(Origin(printable(folder)), "this is no folder. Give the model's folder.")
    paths = (path for inner in SUFFIXES for path in sorted(folder.glob(f"{inner}/[!.]*")))
    texts = {printable(path.relative_to(folder)).replace("\\", "/"): _whole(path) for path in paths}
    return printable(Path(folder.resolve().name)), texts


def policy_in(path: Path) -> tuple[str, str]:
    """A policy's name, and its shapes as Turtle. A bare name may be a ready-made policy's."""
    if not path.is_file() and len(path.parts) == 1:
        ready = ready_made_policies()
        if path.stem not in ready:
            cure = names.did_you_mean(path.stem, ready) or f" Ready-made are: {', '.join(ready)}."
            raise unreadable(Origin(printable(path)), f"there is no such file or policy.{cure}")
        path = ready[path.stem] if not path.suffix else path
    name = printable(Path(Path(path.name.removesuffix(".gz")).stem))
    if inputs.installed_formats().known_suffix(path) in (None, ".ttl", ".nt"):
        return name, _whole(path)
    triples = (quad.triple for quad in inputs.shapes(path))
    return name, (serialize(triples, format=RdfFormat.TURTLE) or b"").decode()
