"""The catalog behind a server."""
