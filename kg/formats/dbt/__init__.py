"""dbt's `manifest.json`, with the `catalog.json` beside it."""
