"""Entities as OpenMetadata has them."""
