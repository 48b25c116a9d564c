"""Reads other systems, in the caller's process, and hands what it finds to a catalog."""
