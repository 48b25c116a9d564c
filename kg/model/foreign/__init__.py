"""Other tools' names for assets, and how they resolve to the catalog's entities."""
