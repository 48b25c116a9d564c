"""DCAT catalogs, in and out."""
