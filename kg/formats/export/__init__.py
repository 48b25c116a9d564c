"""Writes the catalog, or a part of it, out."""
