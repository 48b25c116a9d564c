"""Backups: their file, making one, and making a catalog of one."""
