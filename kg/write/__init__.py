"""The path of every change to the catalog's content. Start at `pipeline.py`."""
