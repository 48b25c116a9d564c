"""OpenMetadata's REST API, as its Python client uses it."""
