"""Other tools' names for assets, and how they come to mean the catalog's entities."""
