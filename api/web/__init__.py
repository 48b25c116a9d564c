"""The web catalog: pages that are rendered on the server."""
