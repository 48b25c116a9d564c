"""Delivers a push to another catalog. `pushing.py` has the steps, and each tool has a module."""
