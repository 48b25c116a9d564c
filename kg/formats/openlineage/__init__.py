"""OpenLineage's events. They add up in states, and the records are made from those."""
