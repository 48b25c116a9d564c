"""OpenLineage's events. They add up in dossiers, and the records are made from those."""
