"""The one gate that every write passes: JSON Schema, merging, JSON-LD, SHACL."""
