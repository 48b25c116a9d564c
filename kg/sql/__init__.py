"""Lineage from the text of SQL. It knows no catalog."""
