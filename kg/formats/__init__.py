"""Readers, which yield records and know no storage, and writers."""
