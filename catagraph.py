"""Gives the folder `api/` the import name `catagraph` in a checkout, as the wheel does."""

from pathlib import Path

__path__ = [str(Path(__file__).with_name("api"))]
