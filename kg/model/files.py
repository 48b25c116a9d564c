"""Where the model's own files are: inside the wheel, or at the top of a checkout."""

import hashlib
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent

SCHEMAS = ROOT / "schemas"
CONTEXTS = ROOT / "contexts"
ONTOLOGY = ROOT / "ontology"
SHAPES = ROOT / "shapes"
EXAMPLES = ROOT / "examples"


def turtle(folder: Path) -> str:
    """A folder's Turtle files as one document."""
    return "\n".join(path.read_text("utf-8") for path in sorted(folder.glob("*.ttl")))


@cache
def fingerprint() -> str:
    """Changes whenever the same documents could give another graph."""
    digest = hashlib.sha256()
    for folder in (SCHEMAS, CONTEXTS, ONTOLOGY):
        for path in sorted(folder.glob("*.*")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
