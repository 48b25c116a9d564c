"""Where the model's own files are: inside the wheel, or at the top of a checkout."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent

EXAMPLES = ROOT / "examples"

SUFFIXES = {"schemas": ".json", "contexts": ".jsonld", "ontology": ".ttl", "shapes": ".ttl"}
"""The four folders of a model."""
TYPES = "schemas/types.json"

Files = Mapping[str, str]
"""The texts of one model, by paths such as `schemas/table.json`."""


@cache
def built_in() -> Files:
    return {
        f"{folder}/{path.name}": path.read_text("utf-8")
        for folder, suffix in SUFFIXES.items()
        for path in sorted((ROOT / folder).glob(f"*{suffix}"))
    }


def ready_made_policies() -> dict[str, Path]:
    return {path.stem: path for path in sorted((ROOT / "shapes" / "policies").glob("*.ttl"))}


def inside(files: Files, folder: str) -> dict[str, str]:
    """One folder's texts, by file name."""
    start = f"{folder}/"
    return {
        path.removeprefix(start): text
        for path, text in files.items()
        if path.startswith(start) and path != TYPES
    }
